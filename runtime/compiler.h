#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace sdfuse::core {

struct SourceFile {
  std::string name;  ///< A relative path.
  std::string text;
};

/// One run of a compiler: `compiler flags... -I<folder of the files> source -o OUTPUT libraries...`
struct CompileJob {
  std::string compiler;
  std::vector<std::string> flags;
  SourceFile source;
  std::vector<SourceFile> headers;
  std::vector<std::string> libraries;
};

/// $SDFUSE_CXX, else the first of g++, clang++ and c++ in PATH. Throws Error if there is none.
std::string host_compiler();
/// $SDFUSE_CACHE, else sdfuse/ in $XDG_CACHE_HOME or ~/.cache, else a private folder for temporary files.
std::filesystem::path default_cache_folder();

/// A loaded shared library.
class Library {
 public:
  explicit Library(const std::filesystem::path& file);

  /// Throws Error if the library has no such function.
  template <typename Function>
  Function* function(const std::string& name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }
  /// Null if neither the library nor one that it needs has such a function.
  template <typename Function>
  Function* find(const std::string& name) const {
    return reinterpret_cast<Function*>(find_symbol(name));
  }

 private:
  void* symbol(const std::string& name) const;
  void* find_symbol(const std::string& name) const;

  std::shared_ptr<void> handle_;
};

/// The job's output file, from the cache if that holds an intact one for this job, compiler and CPU.
/// Any number of processes and threads may share a cache. Throws Error with the compiler's messages if it fails.
std::filesystem::path compile(const CompileJob& job, const std::filesystem::path& cache = default_cache_folder());
/// The same for a shared library, which it loads. The cache keeps only what loads, and an entry that no longer does is
/// built again. If the cache is read-only, full or being deleted, it builds among the temporary files.
Library load_compiled(const CompileJob& job, const std::filesystem::path& cache = default_cache_folder());

}  // namespace sdfuse::core
