#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "sdfuse/program.h"

#pragma GCC visibility push(default)
namespace sdfuse {

/// An array that someone else owns.
struct ArrayView {
  void* data = nullptr;
  Type type = Type::F64;
  std::vector<std::int64_t> shape;    ///< Empty for a scalar.
  std::vector<std::int64_t> strides;  ///< In elements. Empty means dense and row-major.
  bool on_device = false;             ///< Whether `data` points into a GPU's memory.
  bool read_only = false;             ///< Nothing may write through `data`, so it may stem from a pointer to const.
  int device = -1;                    ///< With `on_device`, the GPU's number. If it is negative, the driver is asked.
};

/// What a `call` node runs, on the thread that runs the program. Values arrive as scalars. It may throw, and may run
/// other programs, but cannot change or reuse the Arguments of the call that it is in.
using Function = std::function<void(const std::vector<ArrayView>& arguments)>;

/// The arrays, scalars and sizes of a call, by name. Sizes that the arrays determine need not be set, and
/// a name that the program lacks is an error.
/// One thread at a time may use them. Keep them between calls: only what has changed is checked again.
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
  /// For a symbol or a scalar input. An integer type takes only the values that it holds exactly.
  void set(const std::string& name, Number value);
  void set_function(const std::string& name, Function function);
  /// Memory for the temporaries, aligned to 16 bytes and on the arrays' side. With null, sdfuse finds its own.
  void set_workspace(void* memory, std::size_t bytes);
  /// For arrays on a device: a cudaStream_t, and for matrix products a cublasHandle_t instead of sdfuse's own.
  void set_stream(void* stream, void* blas = nullptr);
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
#pragma GCC visibility pop
