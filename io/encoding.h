#pragma once

#include <cstddef>
#include <string>

#include "graph/limits.h"

namespace sdfuse::core {

/// Turns a file's bytes into UTF-8 text: undoes gzip, UTF-16 and UTF-32, and drops a byte-order mark. All go by
/// content. An Error starts with `name`.
std::string decode_document(std::string bytes, const std::string& name, std::size_t limit = kMaxDocumentBytes);

/// Throws the Error for content of more than `limit` bytes.
[[noreturn]] void refuse_size(const std::string& name, std::size_t limit);

}  // namespace sdfuse::core
