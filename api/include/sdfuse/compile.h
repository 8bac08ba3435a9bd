#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "sdfuse/arguments.h"

namespace sdfuse {

/// Generated code. It needs no sdfuse library.
struct Code {
  std::string source_name;  ///< Such as `column.cpp` or `column.cu`.
  std::string source;
  std::string header_name;
  std::string header;
  std::vector<std::string> compile_flags;  ///< What the source needs to keep its promises and its speed.
  std::vector<std::string> link_flags;
};

/// Optimizes the program and prints it for the target.
Code emit(const Program& program, const Options& options = {});
/// Writes both files, making the folder if need be.
void save(const Code& code, const std::filesystem::path& folder);
/// The names and flags, without the code.
std::string to_json(const Code& code);

/// A program that is ready to run. One thread at a time may use it.
class Executable {
 public:
  /// Optimizes and compiles the program, or finds it in the cache on disk.
  explicit Executable(const Program& program, const Options& options = {});

  Executable(Executable&& other) noexcept;
  Executable& operator=(Executable&& other) noexcept;
  ~Executable();

  /// Updates the arguments in place. They are checked first, so an Error about them leaves them as they were.
  void run(Arguments& arguments);
  /// Like run(), but `repeats` times, each from the same inputs. Returns the seconds of each call.
  std::vector<double> time(Arguments& arguments, int repeats);

 private:
  struct Data;

  std::unique_ptr<Data> data_;
};

}  // namespace sdfuse
