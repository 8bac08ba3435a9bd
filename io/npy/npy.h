#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "graph/type.h"
#include "io/file.h"

// NumPy's .npy files.
namespace sdfuse::core {

struct NpyArray {
  Type type = Type::F64;
  std::vector<std::int64_t> shape;  ///< Empty for a scalar.
  std::string bytes;                ///< The elements in row-major order and this machine's byte order.
  bool is_complex = false;          ///< Then `shape` ends in a further 2, for the real and the imaginary part.
};

/// Takes format versions 1 to 3, either byte order, and Fortran order.
NpyArray read_npy(const std::filesystem::path& path);
/// The same for a file's bytes. `name` stands for the file in messages.
NpyArray parse_npy(std::string bytes, const std::string& name);

/// `elements` are laid out as in NpyArray.
void add_npy(FileBatch& batch, const std::filesystem::path& path, Type type, const std::vector<std::int64_t>& shape,
             std::span<const std::byte> elements, bool is_complex = false);
/// A batch of one.
void write_npy(const std::filesystem::path& path, Type type, const std::vector<std::int64_t>& shape,
               std::span<const std::byte> elements, bool is_complex = false);

}  // namespace sdfuse::core
