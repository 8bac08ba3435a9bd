#include "runtime/compiler.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <sstream>
#include <thread>

#include "codegen/digest.h"
#include "graph/error.h"
#include "runtime/process.h"

// An entry is two files: DIGEST.bin, the compiler's output, and DIGEST.key, which holds the output's checksum and the
// whole key. Both appear by renaming, and count only if they agree with each other and with the job.
namespace sdfuse::core {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestCompilerMessage = 4000;
constexpr std::chrono::seconds kLongestWaitForLock{60};
constexpr std::chrono::milliseconds kLockInterval{10};

/// A failure that another folder may not have.
class FolderFailure : public Error {
 public:
  using Error::Error;
};

/// Puts a compiler's output to use. Throws Error if it will not do.
using OutputUser = std::function<void(const fs::path&)>;

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string contents(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(text).str();
}

void write_file(const fs::path& path, const std::string& text) {
  fs::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  file << text;
  file.close();
  if (!file) throw fs::filesystem_error("", {errno, std::generic_category()});
}

// What -march=native depends on.
std::string cpu_identity() {
  std::ifstream file("/proc/cpuinfo");
  std::string identity;
  for (std::string line; std::getline(file, line) && !line.empty();) {
    for (const char* field : {"vendor_id", "cpu family", "model", "flags", "Features", "CPU part", "cpu\t", "isa"}) {
      if (line.starts_with(field)) identity += line;
    }
  }
  return identity;
}

std::string file_identity(const fs::path& file) {
  const fs::path path = fs::canonical(file);
  return fmt::format("{} {} {}", path.string(), fs::file_size(path),
                     fs::last_write_time(path).time_since_epoch().count());
}

std::string compiler_identity(const std::string& compiler) {
  const auto found = find_program(compiler);
  if (!found) throw Error("cannot find the compiler '" + compiler + "'");
  return compiler + " " + file_identity(*found);
}

std::string key_of(const CompileJob& job) {
  std::string key;
  const auto add = [&](std::string_view label, std::string_view text) {
    key += fmt::format("{} {}\n{}\n", label, text.size(), text);
  };
  add("compiler", compiler_identity(job.compiler));
  // Code for a named CPU may be built on one machine and found by another.
  if (std::ranges::any_of(job.flags, [](const std::string& flag) { return flag.ends_with("=native"); })) {
    add("cpu", cpu_identity());
  }
  // Environment modules choose among headers and libraries through these.
  for (const char* variable : {"CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"}) add(variable, environment(variable));
  for (const std::string& flag : job.flags) add("flag", flag);
  for (const std::string& library : job.libraries) {
    std::error_code ignored;
    add("library", fs::is_regular_file(library, ignored) ? file_identity(library) : library);
  }
  for (const SourceFile& header : job.headers) add(header.name, header.text);
  add(job.source.name, job.source.text);
  return key;
}

/// Lets one process compile while the others wait for its result. Entries are sound without it, so a file system that
/// cannot lock only costs time, and so does a holder that is stopped or has left the lock to a forked child.
class EntryLock {
 public:
  explicit EntryLock(const fs::path& path)
      : descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)) {
    const auto deadline = std::chrono::steady_clock::now() + kLongestWaitForLock;
    while (descriptor_ >= 0 && flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(kLockInterval);
    }
  }
  EntryLock(const EntryLock&) = delete;
  EntryLock& operator=(const EntryLock&) = delete;
  ~EntryLock() {
    if (descriptor_ < 0) return;
    flock(descriptor_, LOCK_UN);
    close(descriptor_);
  }

 private:
  int descriptor_;
};

bool is_lack_of_room(const std::string& messages) {
  return std::ranges::any_of(std::array{ENOSPC, EDQUOT}, [&](int error) {
    return messages.find(std::generic_category().message(error)) != std::string::npos;
  });
}

std::string missing_library_advice(const CompileJob& job, const std::string& messages) {
  const bool lacks_blas = std::ranges::any_of(job.libraries, [&](const std::string& library) {
    return library.starts_with("-l") && library.ends_with("blas") && messages.find(library) != std::string::npos;
  });
  return lacks_blas ? "\nA matrix product needs BLAS: install libopenblas-dev or openblas-devel, or name yours in the "
                      "option blas"
                    : "";
}

void run_compiler(const CompileJob& job, const fs::path& folder, const fs::path& output) {
  write_file(folder / job.source.name, job.source.text);
  for (const SourceFile& header : job.headers) write_file(folder / header.name, header.text);
  std::vector<std::string> command{job.compiler};
  command.insert(command.end(), job.flags.begin(), job.flags.end());
  command.insert(command.end(), {"-I" + folder.string(), (folder / job.source.name).string(), "-o", output.string()});
  command.insert(command.end(), job.libraries.begin(), job.libraries.end());
  const ProcessResult result = run_process(command);
  std::error_code missing;
  const bool has_output = fs::file_size(output, missing) > 0 && !missing;
  if (result.status == 0 && has_output) return;
  const std::string_view messages = std::string_view(result.output).substr(0, kLongestCompilerMessage);
  const std::string message =
      fmt::format("{} failed on the generated {} ({}){}{}", job.compiler, job.source.name,
                  result.status == 0 ? "it wrote no output" : describe_status(result.status),
                  messages.empty() ? "" : ":\n", messages.substr(0, messages.find_last_not_of('\n') + 1));
  const auto is_lost = [&](const SourceFile& file) { return !fs::exists(folder / file.name, missing); };
  if (result.status == 0 || is_lost(job.source) || std::ranges::any_of(job.headers, is_lost) ||
      is_lack_of_room(result.output)) {
    throw FolderFailure(message);
  }
  throw Error(message + missing_library_advice(job, result.output));
}

fs::path find_or_build(const CompileJob& job, const fs::path& cache, const OutputUser& use) {
  const std::string key = key_of(job);
  const auto file = [stem = digest_of(key), &cache](const char* suffix) { return cache / (stem + suffix); };
  const auto record = [&](const fs::path& output) { return digest_of(contents(output)) + "\n" + key; };
  const auto use_entry = [&] {
    if (contents(file(".key")) != record(file(".bin"))) return false;
    try {
      use(file(".bin"));
      return true;
    } catch (const Error&) {
      return false;  // It has just been deleted, or a library that it needs has.
    }
  };
  if (use_entry()) return file(".bin");

  fs::create_directories(cache);
  const EntryLock lock(file(".lock"));
  if (use_entry()) return file(".bin");
  const ScratchFolder scratch(cache / "build-");
  const fs::path output = scratch.path() / "output";
  run_compiler(job, scratch.path() / "source", output);
  try {
    use(output);
  } catch (const Error& error) {
    // The folder may be gone by now, or on a file system that forbids running code.
    throw FolderFailure(error.what());
  }
  write_file(scratch.path() / "key", record(output));
  fs::rename(output, file(".bin"));
  fs::rename(scratch.path() / "key", file(".key"));
  return file(".bin");
}

fs::path compile_into(const CompileJob& job, const fs::path& cache, const OutputUser& use) {
  try {
    return find_or_build(job, fs::absolute(cache), use);
  } catch (const fs::filesystem_error& error) {
    const std::string message = fmt::format("cannot use the cache folder {}: {} (SDFUSE_CACHE names another)",
                                            cache.string(), error.code().message());
    if (error.code() == std::errc::not_a_directory) throw Error(message);
    throw FolderFailure(message);
  }
}

bool is_usable_folder(const fs::path& folder) {
  std::error_code ignored;
  // Its files are loaded as code, so it is private whatever the umask.
  if (fs::create_directories(folder, ignored)) fs::permissions(folder, fs::perms::owner_all, ignored);
  return fs::is_directory(folder, ignored) && access(folder.c_str(), W_OK) == 0;
}

// Code from this folder gets loaded, so nobody else may be able to write to it.
fs::path private_temporary_folder() {
  std::error_code ignored;
  const fs::path folder = fs::temp_directory_path(ignored) / fmt::format("sdfuse-{}", geteuid());
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  if (lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
      (status.st_mode & static_cast<mode_t>(S_IWGRP | S_IWOTH)) != 0) {
    throw Error("no folder for compiled programs: set SDFUSE_CACHE to one that you can write to");
  }
  return folder;
}

}  // namespace

std::string host_compiler() {
  if (std::string chosen = environment("SDFUSE_CXX"); !chosen.empty()) {
    if (find_program(chosen)) return chosen;
    throw Error("cannot find the compiler '" + chosen + "': SDFUSE_CXX must name one program, without options");
  }
  for (const char* name : {"g++", "clang++", "c++"}) {
    if (find_program(name)) return name;
  }
  throw Error("no C++ compiler found: install g++, or name one in SDFUSE_CXX");
}

fs::path default_cache_folder() {
  if (const std::string chosen = environment("SDFUSE_CACHE"); !chosen.empty()) return chosen;
  for (const auto& [variable, below] : {std::pair{"XDG_CACHE_HOME", "sdfuse"}, std::pair{"HOME", ".cache/sdfuse"}}) {
    const fs::path root = environment(variable);
    if (root.is_absolute() && is_usable_folder(root / below)) return root / below;
  }
  return private_temporary_folder();
}

fs::path compile(const CompileJob& job, const fs::path& cache) {
  return compile_into(job, cache, [](const fs::path& /*output*/) {});
}

Library load_compiled(const CompileJob& job, const fs::path& cache) {
  std::optional<Library> library;
  const OutputUser load = [&](const fs::path& file) { library = Library(file); };
  try {
    compile_into(job, cache, load);
  } catch (const FolderFailure& failure) {
    try {
      if (!library) find_or_build(job, ScratchFolder(fs::temp_directory_path() / "sdfuse-build-").path(), load);
    } catch (const fs::filesystem_error&) {
      throw Error(failure.what());
    }
  }
  return *library;
}

// Never unloaded: OpenMP's threads outlive a call, and would lose their code with the last library that needs it.
Library::Library(const fs::path& file) {
  void* handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (handle == nullptr) throw Error(fmt::format("cannot load the compiled program: {}", dlerror()));
  handle_.reset(handle, dlclose);
}

void* Library::find_symbol(const std::string& name) const { return dlsym(handle_.get(), name.c_str()); }

void* Library::symbol(const std::string& name) const {
  void* address = find_symbol(name);
  if (address == nullptr) throw Error("the compiled program has no function '" + name + "'");
  return address;
}

}  // namespace sdfuse::core
