#pragma once

#include <cstddef>
#include <deque>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "graph/interrupts.h"
#include "graph/limits.h"

// Whole files. Every failure is an Error that names the file and the cause.
namespace sdfuse::core {

/// How messages name `path`: `-` is `<stdin>`.
std::string display_name(const std::filesystem::path& path);

/// The bytes as they are. `-` is standard input.
std::string read_file(const std::filesystem::path& path, std::size_t limit = std::string::npos);

/// read_file, then decode_document.
std::string read_document(const std::filesystem::path& path, std::size_t limit = kMaxDocumentBytes);

/// Replaces several files whole, or leaves them all as they were. A symbolic link and a file's permissions are kept.
/// A device or a pipe, which cannot be replaced, is written to at once.
class FileBatch {
 public:
  FileBatch() = default;
  FileBatch(const FileBatch&) = delete;
  FileBatch& operator=(const FileBatch&) = delete;
  ~FileBatch();

  /// Writes the content beside the file.
  void add(const std::filesystem::path& path, std::string_view content);
  void add(const std::filesystem::path& path, std::span<const std::string_view> pieces);
  /// Gives each its name.
  void commit();

 private:
  struct Staged {
    std::filesystem::path temporary;
    std::filesystem::path target;
  };

  std::optional<HeldInterrupts> interrupts_;  // Not held while a pipe waits for its reader.
  std::deque<Staged> staged_;
};

/// A batch of one.
void replace_file(const std::filesystem::path& path, std::string_view content);

}  // namespace sdfuse::core
