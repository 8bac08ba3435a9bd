#include "io/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <system_error>
#include <utility>

#include "graph/error.h"

namespace sdfuse::core {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kChunkBytes = std::size_t{1} << 16;

/// Owns a file descriptor, and turns the failure of a call on it into an Error.
class File {
 public:
  File(int descriptor, std::string action) : descriptor_(descriptor), action_(std::move(action)) {
    check(descriptor >= 0);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  int descriptor() const { return descriptor_; }
  void check(bool succeeded) const {
    if (!succeeded) throw Error(fmt::format("{}: {}", action_, std::generic_category().message(errno)));
  }

  /// Returns 0 at the end.
  std::size_t read(std::span<char> buffer) const {
    while (true) {
      const ssize_t count = ::read(descriptor_, buffer.data(), buffer.size());
      if (count >= 0) return static_cast<std::size_t>(count);
      check(errno == EINTR);
    }
  }

  /// Some file systems report a full disk only on closing.
  void write_and_close(std::span<const std::string_view> pieces) {
    for (std::string_view rest : pieces) {
      while (!rest.empty()) {
        const ssize_t count = ::write(descriptor_, rest.data(), rest.size());
        check(count >= 0 || errno == EINTR);
        rest.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
      }
    }
    check(::close(std::exchange(descriptor_, -1)) == 0);
  }

 private:
  int descriptor_;
  std::string action_;
};

[[noreturn]] void refuse_size(const std::string& name, std::size_t limit) {
  throw Error(fmt::format("{}: the content is larger than the limit of {} bytes", name, limit));
}

bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

std::string gunzip(std::string_view packed, const std::string& name, std::size_t limit) {
  constexpr int kGzipWindow = MAX_WBITS + 16;
  z_stream stream{};
  if (inflateInit2(&stream, kGzipWindow) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);
  std::string text;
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
    const std::size_t produced = chunk.size() - stream.avail_out;
    if (produced > limit - text.size()) refuse_size(name, limit);
    text.append(chunk.data(), produced);
    if (status != Z_STREAM_END) continue;
    // Another member may follow, or the padding of a tape or an archive.
    if (packed.find_first_not_of('\0') == std::string_view::npos) return text;
    inflateReset(&stream);
  }
}

void append_utf8(std::string& text, char32_t code) {
  static constexpr std::array<unsigned, 4> kLeads = {0x00, 0xc0, 0xe0, 0xf0};
  const int trailing = int{code >= 0x80} + int{code >= 0x800} + int{code >= 0x10000};
  text += static_cast<char>(kLeads[trailing] | (code >> (6 * trailing)));
  for (int rest = trailing - 1; rest >= 0; --rest) text += static_cast<char>(0x80 | ((code >> (6 * rest)) & 0x3f));
}

std::string from_utf16(std::string_view bytes, bool big_endian, const std::string& name) {
  const auto next_unit = [&]() -> char32_t {
    if (bytes.size() < 2) throw Error(name + ": the UTF-16 text is cut off");
    const auto high = static_cast<unsigned char>(bytes[big_endian ? 0 : 1]);
    const auto low = static_cast<unsigned char>(bytes[big_endian ? 1 : 0]);
    bytes.remove_prefix(2);
    return high << 8U | low;
  };
  std::string text;
  while (!bytes.empty()) {
    char32_t code = next_unit();
    if (code >= 0xd800 && code < 0xe000) {
      const char32_t second = code < 0xdc00 ? next_unit() : 0;
      if (second < 0xdc00 || second >= 0xe000) throw Error(name + ": the UTF-16 text has an unpaired surrogate");
      code = 0x10000 + ((code - 0xd800) << 10U) + (second - 0xdc00);
    }
    append_utf8(text, code);
  }
  return text;
}

/// The file that writing to `path` reaches, even if the last link dangles.
fs::path behind_links(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  for (int hops = 0; hops < kMostLinks && fs::is_symlink(path, error); ++hops) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path;
}

/// Creates a file of a new name beside `target`. Unlike mkstemp, this leaves the permissions to the umask.
int create_beside(const fs::path& target, fs::path& created) {
  for (int attempt = 0;; ++attempt) {
    created = target.parent_path() / fmt::format(".sdfuse-{}-{}.tmp", ::getpid(), attempt);
    const int descriptor = ::open(created.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
    if (descriptor >= 0 || errno != EEXIST) return descriptor;
  }
}

}  // namespace

std::string display_name(const fs::path& path) { return path == "-" ? "<stdin>" : path.string(); }

std::string read_file(const fs::path& path, std::size_t limit) {
  const std::string name = display_name(path);
  std::string action = name + ": cannot read";
  const File file(path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC),
                  std::move(action));
  std::string bytes;
  if (struct stat facts{}; ::fstat(file.descriptor(), &facts) == 0 && S_ISREG(facts.st_mode)) {
    if (std::cmp_greater(facts.st_size, limit)) refuse_size(name, limit);
    bytes.reserve(static_cast<std::size_t>(facts.st_size));
  }
  std::array<char, kChunkBytes> chunk{};
  while (const std::size_t count = file.read(chunk)) {
    if (count > limit - bytes.size()) refuse_size(name, limit);
    bytes.append(chunk.data(), count);
  }
  return bytes;
}

std::string decode_document(std::string bytes, const std::string& name, std::size_t limit) {
  if (bytes.size() > limit) refuse_size(name, limit);
  if (is_gzip(bytes)) bytes = gunzip(bytes, name, limit);
  // Without a mark, UTF-16 shows in the zero half of the first character, which is ASCII in every format.
  const bool has_zero_half = bytes.size() >= 2 && (bytes[0] == '\0') != (bytes[1] == '\0');
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff") || has_zero_half) {
    bytes = from_utf16(bytes, bytes[0] == '\xfe' || bytes[0] == '\0', name);
  }
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  if (bytes.starts_with(kMark)) bytes.erase(0, kMark.size());
  return bytes;
}

std::string read_document(const fs::path& path, std::size_t limit) {
  return decode_document(read_file(path, limit), display_name(path), limit);
}

void replace_file(const fs::path& path, std::string_view content) { replace_file(path, std::span(&content, 1)); }

void replace_file(const fs::path& path, std::span<const std::string_view> pieces) {
  std::string action = path.string() + ": cannot write";
  struct stat old{};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists && (!S_ISREG(old.st_mode) || ::access(path.c_str(), W_OK) != 0)) {
    // A device or a pipe takes the bytes. For a folder or a write-protected file, opening says what is wrong.
    File(::open(path.c_str(), O_WRONLY | O_CLOEXEC), std::move(action)).write_and_close(pieces);
    return;
  }
  const fs::path target = behind_links(path);
  fs::path temporary;
  File file(create_beside(target, temporary), std::move(action));
  try {
    if (exists) ::fchmod(file.descriptor(), old.st_mode & ACCESSPERMS);  // Some file systems keep no permissions.
    file.write_and_close(pieces);
    file.check(::rename(temporary.c_str(), target.c_str()) == 0);
  } catch (...) {
    ::unlink(temporary.c_str());
    throw;
  }
}

}  // namespace sdfuse::core
