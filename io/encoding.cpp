#include "io/encoding.h"

#include <fmt/core.h>

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "graph/error.h"

namespace sdfuse::core {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{1} << 16;
// A .sdfgz that was gzipped again.
constexpr int kMostGzipLayers = 2;

void inflate_all(std::string_view packed, const std::string& name, const std::function<void(std::string_view)>& take) {
  constexpr int kGzipWindow = MAX_WBITS + 16;
  z_stream stream{};
  if (inflateInit2(&stream, kGzipWindow) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);
  std::array<char, kChunkBytes> chunk{};
  while (true) {
    const auto offered = static_cast<uInt>(std::min(packed.size(), kChunkBytes));
    stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = chunk.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR) throw Error(name + ": the gzip data is cut off");
    if (status != Z_OK && status != Z_STREAM_END) {
      throw Error(fmt::format("{}: the gzip data is damaged ({})", name, stream.msg ? stream.msg : zError(status)));
    }
    packed.remove_prefix(offered - stream.avail_in);
    take({chunk.data(), chunk.size() - stream.avail_out});
    if (status != Z_STREAM_END) continue;
    // Another member may follow, or the padding of a tape or an archive.
    if (packed.find_first_not_of('\0') == std::string_view::npos) return;
    inflateReset(&stream);
  }
}

// Measures first, so that too much costs no memory, and the rest no more than its size.
std::string gunzip(std::string_view packed, const std::string& name, std::size_t limit) {
  std::size_t size = 0;
  inflate_all(packed, name, [&](std::string_view chunk) {
    if (chunk.size() > limit - size) refuse_size(name, limit);
    size += chunk.size();
  });
  std::string text;
  text.reserve(size);
  inflate_all(packed, name, [&](std::string_view chunk) { text += chunk; });
  return text;
}

struct WideEncoding {
  std::size_t unit_bytes;
  bool big_endian;

  /// `bytes` must hold one.
  char32_t first_unit(std::string_view bytes) const {
    char32_t unit = 0;
    for (std::size_t i = 0; i < unit_bytes; ++i) {
      unit = unit << 8U | static_cast<unsigned char>(bytes[big_endian ? i : unit_bytes - 1 - i]);
    }
    return unit;
  }
};

// Without a mark it shows in the zero bytes of the first character, which is ASCII in every format.
std::optional<WideEncoding> wide_encoding_of(std::string_view bytes) {
  for (const WideEncoding encoding : {WideEncoding{4, false}, {4, true}, {2, false}, {2, true}}) {
    const char32_t first = bytes.size() >= encoding.unit_bytes ? encoding.first_unit(bytes) : 0;
    if (first == 0xfeff || (first > 0 && first < 0x80)) return encoding;
  }
  return std::nullopt;
}

void append_utf8(std::string& text, char32_t code) {
  static constexpr std::array<unsigned, 4> kLeads = {0x00, 0xc0, 0xe0, 0xf0};
  const int trailing = int{code >= 0x80} + int{code >= 0x800} + int{code >= 0x10000};
  text += static_cast<char>(kLeads[trailing] | (code >> (6 * trailing)));
  for (int rest = trailing - 1; rest >= 0; --rest) text += static_cast<char>(0x80 | ((code >> (6 * rest)) & 0x3f));
}

std::string to_utf8(std::string_view bytes, WideEncoding encoding, const std::string& name) {
  const auto fail = [&](std::string_view fault) {
    throw Error(fmt::format("{}: the UTF-{} text {}", name, 8 * encoding.unit_bytes, fault));
  };
  const auto next_unit = [&] {
    if (bytes.size() < encoding.unit_bytes) fail("is cut off");
    const char32_t unit = encoding.first_unit(bytes);
    bytes.remove_prefix(encoding.unit_bytes);
    return unit;
  };
  std::string text;
  text.reserve(bytes.size() / encoding.unit_bytes);
  while (!bytes.empty()) {
    char32_t code = next_unit();
    if (code > 0x10ffff) fail("has a character beyond Unicode");
    if (code >= 0xd800 && code < 0xe000) {
      const char32_t second = code < 0xdc00 ? next_unit() : 0;
      if (second < 0xdc00 || second >= 0xe000) fail("has an unpaired surrogate");
      code = 0x10000 + ((code - 0xd800) << 10U) + (second - 0xdc00);
    }
    append_utf8(text, code);
  }
  return text;
}

}  // namespace

void refuse_size(const std::string& name, std::size_t limit) {
  throw Error(fmt::format("{}: the content is larger than the limit of {} bytes", name, limit));
}

std::string decode_document(std::string bytes, const std::string& name, std::size_t limit) {
  if (bytes.size() > limit) refuse_size(name, limit);
  for (int layer = 0; layer < kMostGzipLayers && bytes.starts_with("\x1f\x8b"); ++layer) {
    bytes = gunzip(bytes, name, limit);
  }
  if (const std::optional<WideEncoding> encoding = wide_encoding_of(bytes)) bytes = to_utf8(bytes, *encoding, name);
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  if (bytes.starts_with(kMark)) bytes.erase(0, kMark.size());
  return bytes;
}

}  // namespace sdfuse::core
