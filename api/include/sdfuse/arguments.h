#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "sdfuse/program.h"

namespace sdfuse {

/// An array in host memory that someone else owns.
struct ArrayView {
  void* data = nullptr;
  Type type = Type::F64;
  std::vector<std::int64_t> shape;    ///< Empty for a scalar.
  std::vector<std::int64_t> strides;  ///< In elements. Empty means dense and row-major.
};

/// The arrays, scalars and sizes of a call, by name. Sizes that the arrays' shapes determine need not be set.
class Arguments {
 public:
  Arguments();
  /// Reads `<name>.npy` for each argument; a missing output starts as zeros. A symbol may have such a file too.
  static Arguments load(const Program& program, const std::filesystem::path& folder, const Options& options = {});
  /// Random values: floats between 0 and 1, and small integers. Symbols without a size get a small one.
  /// Throws Error if a trial finds that they lead the program out of bounds.
  static Arguments generate(const Program& program, const Options& options = {}, std::uint64_t seed = 1);

  Arguments(Arguments&& other) noexcept;
  Arguments& operator=(Arguments&& other) noexcept;
  ~Arguments();

  /// Uses the caller's memory in place, so it must outlive every use of these arguments.
  void bind(const std::string& name, const ArrayView& array);
  void set_size(const std::string& symbol, std::int64_t value);
  /// Good until the name is bound again.
  ArrayView view(const std::string& name);

  /// Writes `<name>.npy` for each argument that `program` may write, making the folder if need be.
  void save(const Program& program, const std::filesystem::path& folder) const;

 private:
  friend struct Internals;
  struct Data;

  std::unique_ptr<Data> data_;
};

}  // namespace sdfuse
