#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "graph/limits.h"

// Whole files. Every failure is an Error that names the file and the cause.
namespace sdfuse::core {

/// How messages name `path`: `-` is `<stdin>`.
std::string display_name(const std::filesystem::path& path);

/// The bytes as they are. `-` is standard input.
std::string read_file(const std::filesystem::path& path, std::size_t limit = std::string::npos);

/// Turns a file's bytes into UTF-8 text: undoes gzip and UTF-16, and drops a byte-order mark. All go by content.
std::string decode_document(std::string bytes, const std::string& name, std::size_t limit = kMaxDocumentBytes);

/// read_file, then decode_document.
std::string read_document(const std::filesystem::path& path, std::size_t limit = kMaxDocumentBytes);

/// Replaces the file whole, or leaves it as it was. A symbolic link and the file's permissions are kept.
/// A device or a pipe, which cannot be replaced, is written to.
void replace_file(const std::filesystem::path& path, std::string_view content);
/// The same, for content that lies in several pieces.
void replace_file(const std::filesystem::path& path, std::span<const std::string_view> pieces);

}  // namespace sdfuse::core
