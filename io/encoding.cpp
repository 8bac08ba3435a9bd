#include "io/encoding.h"

#include <fmt/core.h>
#include <iconv.h>

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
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

// Without a mark it shows in the zero bytes of the first character, which is ASCII in every format.
const char* wide_encoding_of(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.size() < 2) return nullptr;
  if (bytes.starts_with("\xff\xfe\0\0"sv) || bytes.substr(1).starts_with("\0\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\0\0"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xff\xfe") || bytes[1] == '\0') return "UTF-16LE";
  return bytes.starts_with("\xfe\xff") || bytes[0] == '\0' ? "UTF-16BE" : nullptr;
}

std::string to_utf8(std::string bytes, const char* encoding, const std::string& name) {
  const std::string family(encoding, std::strlen("UTF-16"));
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    throw Error(fmt::format("{}: this system cannot read {}", name, family));
  std::string text(bytes.size() / 2 * 3, '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  const bool is_cut_off = errno == EINVAL;
  iconv_close(converter);
  if (unread > 0) {
    throw Error(fmt::format("{}: the {} text {} at byte {}", name, family,
                            is_cut_off ? "is cut off" : "has no valid character", bytes.size() - unread));
  }
  text.resize(text.size() - room);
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
  if (const char* encoding = wide_encoding_of(bytes)) bytes = to_utf8(std::move(bytes), encoding, name);
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  if (bytes.starts_with(kMark)) bytes.erase(0, kMark.size());
  return bytes;
}

}  // namespace sdfuse::core
