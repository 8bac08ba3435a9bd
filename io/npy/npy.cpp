#include "io/npy/npy.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

#include "graph/error.h"

namespace sdfuse::core {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';
constexpr char kForeignOrder = kNativeOrder == '<' ? '>' : '<';

/// NumPy's code without the byte order, such as `f8`.
std::string code_of(Type type, bool is_complex) {
  return is_complex ? fmt::format("c{}", 2 * size_of(type)) : fmt::format("{}{}", name_of(type).front(), size_of(type));
}

std::optional<Type> type_coded(std::string_view code) {
  for (const Type part : {Type::F32, Type::F64}) {
    if (code_of(part, true) == code) return part;
  }
  for (int number = 0; number <= static_cast<int>(Type::F64); ++number) {
    if (code_of(static_cast<Type>(number), false) == code) return static_cast<Type>(number);
  }
  return std::nullopt;
}

std::optional<std::size_t> byte_count(Type type, const std::vector<std::int64_t>& shape) {
  if (std::ranges::find(shape, 0) != shape.end()) return 0;
  auto bytes = static_cast<std::size_t>(size_of(type));
  for (const std::int64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes)) return std::nullopt;
  }
  return bytes;
}

struct Header {
  std::string_view descr;
  bool fortran_order = false;
  std::vector<std::int64_t> shape;
};

/// Reads the Python dictionary that describes the array.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<std::vector<std::int64_t>> shape;
    expect("{");
    for (bool more = true; more && !at("}"); more = accept(",")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        if (at("[")) throw Error("arrays of records are not supported");
        descr = quoted();
      } else if (key == "fortran_order") {
        fortran_order = accept("True");
        if (!*fortran_order) expect("False");
      } else if (key == "shape") {
        shape = extents();
      } else {
        fail("'descr', 'fortran_order' or 'shape'");
      }
    }
    expect("}");
    if (!descr || !fortran_order || !shape) fail("all of 'descr', 'fortran_order' and 'shape'");
    return {*descr, *fortran_order, *shape};
  }

 private:
  [[noreturn]] static void fail(std::string_view wanted) {
    throw Error(fmt::format("the header is damaged: expected {}", wanted));
  }

  bool at(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.starts_with(token);
  }

  bool accept(std::string_view token) {
    if (!at(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(fmt::format("'{}'", token));
  }

  std::string_view quoted() {
    const std::size_t end = at("'") || at("\"") ? rest_.find(rest_.front(), 1) : std::string_view::npos;
    if (end == std::string_view::npos) fail("a string");
    const std::string_view text = rest_.substr(1, end - 1);
    if (!std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) fail("printable text");
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::vector<std::int64_t> extents() {
    std::vector<std::int64_t> shape;
    expect("(");
    for (bool more = true; more && !at(")"); more = accept(",")) {
      std::int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc{} || extent < 0) fail("an extent");
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      accept("L");  // Python 2 wrote long integers so.
      shape.push_back(extent);
      if (shape.size() > kMaxRank) fail(fmt::format("at most {} dimensions", kMaxRank));
    }
    expect(")");
    return shape;
  }

  std::string_view rest_;
};

/// The dictionary's text, as a part of `file`. The elements follow it.
std::string_view header_text(std::string_view file) {
  if (file.starts_with("PK")) throw Error("this is a .npz archive; save each array with numpy.save");
  if (!file.starts_with(kMagic)) throw Error("this is not a .npy file");
  const auto byte_at = [&](std::size_t position) -> std::size_t {
    if (position >= file.size()) throw Error("the header is cut off");
    return static_cast<unsigned char>(file[position]);
  };
  const std::size_t version = byte_at(kMagic.size());
  if (version < 1 || version > 3) {
    throw Error(fmt::format(".npy format version {} is not supported; versions 1 to 3 are", version));
  }
  const std::size_t length_at = kMagic.size() + 2;
  const std::size_t start = length_at + (version == 1 ? 2 : 4);
  std::size_t length = 0;
  for (std::size_t position = start; position > length_at; --position) length = length << 8U | byte_at(position - 1);
  if (length > file.size() - start) throw Error("the header is cut off");
  return file.substr(start, length);
}

std::string to_row_major(const NpyArray& array) {
  const auto width = static_cast<std::size_t>(size_of(array.type)) * (array.is_complex ? 2 : 1);
  const std::size_t rank = array.shape.size() - (array.is_complex ? 1 : 0);
  std::vector<std::size_t> strides(rank, width);
  for (std::size_t dim = 1; dim < rank; ++dim) strides[dim] = strides[dim - 1] * array.shape[dim - 1];

  std::string result(array.bytes.size(), '\0');
  std::vector<std::int64_t> index(rank, 0);
  for (std::size_t to = 0, from = 0; to < result.size(); to += width) {
    std::memcpy(&result[to], &array.bytes[from], width);
    for (std::size_t dim = rank; dim-- > 0;) {
      from += strides[dim];
      if (++index[dim] < array.shape[dim]) break;
      from -= strides[dim] * index[dim];
      index[dim] = 0;
    }
  }
  return result;
}

NpyArray decode(std::string file) {
  const std::string_view text = header_text(file);
  Header header = HeaderParser(text).parse();
  const std::optional<Type> type = type_coded(header.descr.substr(header.descr.find_first_of("<>|=") == 0 ? 1 : 0));
  if (!type) {
    throw Error(fmt::format(
        "the element type '{}' is not supported; use bool, an integer type, float32, float64, complex64 or complex128",
        header.descr));
  }
  const bool is_swapped = header.descr.front() == kForeignOrder;
  const bool is_complex = header.descr.find('c') != std::string_view::npos;
  if (is_complex) header.shape.push_back(2);
  const std::optional<std::size_t> size = byte_count(*type, header.shape);
  if (!size) throw Error("the shape's size overflows");
  file.erase(0, static_cast<std::size_t>(text.data() - file.data()) + text.size());
  if (file.size() != *size) {
    throw Error(fmt::format("the shape needs {} bytes of data, but the file has {}", *size, file.size()));
  }

  NpyArray array{*type, header.shape, std::move(file), is_complex};
  const int width = size_of(*type);
  if (is_swapped) {
    for (auto first = array.bytes.begin(); first != array.bytes.end(); first += width) {
      std::reverse(first, first + width);
    }
  }
  if (*type == Type::Bool) {
    for (char& byte : array.bytes) byte = byte == 0 ? 0 : 1;  // C++ allows a bool no other bits.
  }
  if (header.fortran_order && array.shape.size() > 1) array.bytes = to_row_major(array);
  return array;
}

std::string encode_header(Type type, std::vector<std::int64_t> shape, bool is_complex) {
  if (is_complex) shape.pop_back();
  std::string extents;
  for (const std::int64_t extent : shape) extents += fmt::format("{}{}", extents.empty() ? "" : ", ", extent);
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 size_of(type) == 1 ? '|' : kNativeOrder, code_of(type, is_complex), extents,
                                 shape.size() == 1 ? "," : "");
  // The elements start at a multiple of 64 bytes, so that the file can be mapped.
  constexpr std::size_t kAlignment = 64;
  const std::size_t unpadded = kMagic.size() + 4 + text.size() + 1;
  text.append((kAlignment - unpadded % kAlignment) % kAlignment, ' ');
  text += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8U)};
  return std::string(kMagic) + version_and_length + text;
}

}  // namespace

NpyArray read_npy(const std::filesystem::path& path) { return parse_npy(read_file(path), display_name(path)); }

NpyArray parse_npy(std::string bytes, const std::string& name) {
  try {
    return decode(std::move(bytes));
  } catch (const Error& error) {
    throw Error(name + ": " + error.what());
  }
}

void add_npy(FileBatch& batch, const std::filesystem::path& path, Type type, const std::vector<std::int64_t>& shape,
             std::span<const std::byte> elements, bool is_complex) {
  if (shape.size() > kMaxRank) {
    throw Error(fmt::format("{}: a .npy file holds at most {} dimensions", path.string(), kMaxRank));
  }
  if (byte_count(type, shape) != elements.size()) throw InternalError("an array's bytes do not match its shape");
  const std::string header = encode_header(type, shape, is_complex);
  const std::string_view data(reinterpret_cast<const char*>(elements.data()), elements.size());
  batch.add(path, std::to_array<std::string_view>({header, data}));
}

void write_npy(const std::filesystem::path& path, Type type, const std::vector<std::int64_t>& shape,
               std::span<const std::byte> elements, bool is_complex) {
  FileBatch batch;
  add_npy(batch, path, type, shape, elements, is_complex);
  batch.commit();
}

}  // namespace sdfuse::core
