#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "sdfuse/error.h"
#include "sdfuse/options.h"

namespace sdfuse {

enum class Type : std::uint8_t { Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64 };

struct Parameter {
  std::string name;
  Type type = Type::F64;
  std::vector<std::string> shape;  ///< Expressions in the program's symbols. Empty for a scalar.
  bool written = false;
};

/// A valid, immutable graph. Copies are cheap, and threads may share one.
class Program {
 public:
  /// Reads sdfuse text, sdfuse JSON or a DaCe SDFG, plain or gzipped, recognised by content. `-` is standard input.
  static Program load(const std::filesystem::path& file);
  /// The same for such a file's bytes. `name` stands for the file in messages.
  static Program parse(std::string bytes, const std::string& name = "<memory>");

  const std::string& name() const;
  const std::vector<std::string>& symbols() const;
  std::vector<Parameter> parameters() const;

  std::string to_text() const;
  std::string to_json() const;
  /// In the format that the extension names: `.sfg` or `.json`. The file is replaced whole or left as it was.
  void save(const std::filesystem::path& file) const;

 private:
  friend struct Internals;
  struct Data;
  explicit Program(std::shared_ptr<const Data> data);

  std::shared_ptr<const Data> data_;
};

/// The program after fusion and storage shrinking, not yet mapped to threads.
Program optimize(const Program& program, const Options& options = {});

}  // namespace sdfuse
