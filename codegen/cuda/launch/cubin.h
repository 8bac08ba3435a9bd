#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sdfuse::core {

/// A stretch of the cubin, or of a kernel's parameters.
struct ByteRange {
  std::int64_t offset = 0;
  std::int64_t size = 0;

  bool operator==(const ByteRange&) const = default;
};

struct ConstantBank {
  int index = 0;
  ByteRange contents;  ///< In the file.
};

/// What the compiler has recorded of one kernel. Sizes are in bytes.
struct CubinKernel {
  std::string name;
  std::int64_t registers = 0;
  std::int64_t static_shared = 0;  ///< Without the bytes that the system reserves.
  std::int64_t stack = 0;          ///< Private arrays and spills. It is no bound for a recursive kernel.
  int barriers = 0;
  std::optional<std::int64_t> launch_bound;  ///< Threads per block, from `__launch_bounds__`.
  ByteRange code;                            ///< In the file.
  std::vector<ConstantBank> banks;           ///< By rising index.
  ByteRange parameter_area;                  ///< In bank 0.
  std::vector<ByteRange> parameters;         ///< In the parameter area.
};

struct Cubin {
  int sm = 0;                        ///< 90 for sm_90.
  std::vector<CubinKernel> kernels;  ///< By name.
};

/// Throws Error for a file that is cut off, damaged or no cubin.
Cubin read_cubin(std::string_view file);

/// Where CUDA puts scalars and pointers of these sizes, each naturally aligned, in a kernel's parameter area.
std::vector<ByteRange> lay_out_parameters(const std::vector<int>& sizes);

}  // namespace sdfuse::core
