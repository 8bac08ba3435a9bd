#include "runtime/compiler.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "graph/error.h"
#include "runtime/process.h"

// An entry is two files: DIGEST.bin, the compiler's output, and DIGEST.key, which holds the output's checksum and the
// whole key. Both appear by renaming, and count only if they agree with each other and with the job.
namespace sdfuse::core {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestCompilerMessage = 4000;

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// FNV-1a. It only names entries and detects damage: keys are compared whole.
std::string digest(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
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

std::string compiler_identity(const std::string& compiler) {
  const auto found = find_program(compiler);
  if (!found) throw Error("cannot find the compiler '" + compiler + "'");
  const fs::path path = fs::canonical(*found);
  return fmt::format("{} {} {} {}", compiler, path.string(), fs::file_size(path),
                     fs::last_write_time(path).time_since_epoch().count());
}

std::string key_of(const CompileJob& job) {
  std::string key;
  const auto add = [&](std::string_view label, std::string_view text) {
    key += fmt::format("{} {}\n{}\n", label, text.size(), text);
  };
  add("compiler", compiler_identity(job.compiler));
  add("cpu", cpu_identity());
  for (const std::string& flag : job.flags) add("flag", flag);
  for (const std::string& library : job.libraries) add("library", library);
  for (const SourceFile& header : job.headers) add(header.name, header.text);
  add(job.source.name, job.source.text);
  return key;
}

/// Lets one process compile while the others wait for its result. Entries are sound without it, so a file system that
/// cannot lock only costs time.
class EntryLock {
 public:
  explicit EntryLock(const fs::path& path)
      : descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)) {
    while (descriptor_ >= 0 && flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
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
  throw Error(fmt::format("{} failed on the generated {} ({}){}{}", job.compiler, job.source.name,
                          result.status == 0 ? "it wrote no output" : describe_status(result.status),
                          messages.empty() ? "" : ":\n", messages.substr(0, messages.find_last_not_of('\n') + 1)));
}

fs::path compile_into(const CompileJob& job, const fs::path& cache) {
  const std::string key = key_of(job);
  const auto file = [stem = digest(key), &cache](const char* suffix) { return cache / (stem + suffix); };
  const auto record = [&](const fs::path& output) { return digest(contents(output)) + "\n" + key; };
  const auto is_intact = [&] { return contents(file(".key")) == record(file(".bin")); };
  if (is_intact()) return file(".bin");

  fs::create_directories(cache);
  const EntryLock lock(file(".lock"));
  if (is_intact()) return file(".bin");
  const ScratchFolder scratch(cache / "build-");
  run_compiler(job, scratch.path() / "source", scratch.path() / "output");
  write_file(scratch.path() / "key", record(scratch.path() / "output"));
  fs::rename(scratch.path() / "output", file(".bin"));
  fs::rename(scratch.path() / "key", file(".key"));
  return file(".bin");
}

bool is_usable_folder(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories(folder, ignored);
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
  try {
    return compile_into(job, fs::absolute(cache));
  } catch (const fs::filesystem_error& error) {
    throw Error(fmt::format("cannot use the cache folder {}: {} (SDFUSE_CACHE names another)", cache.string(),
                            error.code().message()));
  }
}

// Never unloaded: OpenMP's threads outlive a call, and would lose their code with the last library that needs it.
Library::Library(const fs::path& file) {
  void* handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (handle == nullptr) throw Error(fmt::format("cannot load the compiled program: {}", dlerror()));
  handle_.reset(handle, dlclose);
}

void* Library::symbol(const std::string& name) const {
  void* address = dlsym(handle_.get(), name.c_str());
  if (address == nullptr) throw Error("the compiled program has no function '" + name + "'");
  return address;
}

}  // namespace sdfuse::core
