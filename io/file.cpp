#include "io/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <system_error>
#include <utility>

#include "graph/error.h"
#include "io/encoding.h"

namespace sdfuse::core {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kReadBytes = std::size_t{1} << 16;
constexpr std::size_t kBytesBetweenInterrupts = std::size_t{1} << 24;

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

  void write(std::string_view rest) const {
    while (!rest.empty()) {
      const ssize_t count = ::write(descriptor_, rest.data(), rest.size());
      check(count >= 0 || errno == EINTR);
      rest.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    }
  }

  /// Some file systems report a full disk only now.
  void close() { check(::close(std::exchange(descriptor_, -1)) == 0); }

 private:
  int descriptor_;
  std::string action_;
};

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
  static std::atomic<unsigned> attempts;
  while (true) {
    created = target.parent_path() / fmt::format(".sdfuse-{}-{}.tmp", ::getpid(), attempts++);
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
  std::array<char, kReadBytes> chunk{};
  while (const std::size_t count = file.read(chunk)) {
    if (count > limit - bytes.size()) refuse_size(name, limit);
    bytes.append(chunk.data(), count);
  }
  return bytes;
}

std::string read_document(const fs::path& path, std::size_t limit) {
  return decode_document(read_file(path, limit), display_name(path), limit);
}

FileBatch::~FileBatch() {
  for (const Staged& file : staged_) ::unlink(file.temporary.c_str());
}

void FileBatch::add(const fs::path& path, std::span<const std::string_view> pieces) {
  std::string action = path.string() + ": cannot write";
  struct stat old{};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists ? !S_ISREG(old.st_mode) || ::access(path.c_str(), W_OK) != 0 : errno != ENOENT) {
    // A device or a pipe takes the bytes. For a folder, a protected file or a bad name, opening says what is wrong.
    File file(::open(path.c_str(), O_WRONLY | O_CLOEXEC), std::move(action));
    for (const std::string_view piece : pieces) file.write(piece);
    file.close();
    return;
  }
  const HeldInterrupts& interrupts = interrupts_ ? *interrupts_ : interrupts_.emplace();
  Staged staged{.target = behind_links(path)};
  File file(create_beside(staged.target, staged.temporary), std::move(action));
  staged_.push_back(std::move(staged));
  if (exists) ::fchmod(file.descriptor(), old.st_mode & ACCESSPERMS);  // Some file systems keep no permissions.
  for (const std::string_view piece : pieces) {
    for (std::size_t done = 0; done < piece.size(); done += kBytesBetweenInterrupts) {
      interrupts.throw_if_waiting();
      file.write(piece.substr(done, kBytesBetweenInterrupts));
    }
  }
  file.close();
}

void FileBatch::add(const fs::path& path, std::string_view content) { add(path, std::span(&content, 1)); }

void FileBatch::commit() {
  for (; !staged_.empty(); staged_.pop_front()) {
    std::error_code error;
    fs::rename(staged_.front().temporary, staged_.front().target, error);
    if (error) throw Error(fmt::format("{}: cannot write: {}", staged_.front().target.string(), error.message()));
  }
}

void replace_file(const fs::path& path, std::string_view content) {
  FileBatch batch;
  batch.add(path, content);
  batch.commit();
}

}  // namespace sdfuse::core
