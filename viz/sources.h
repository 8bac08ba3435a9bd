#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "graph/error.h"

namespace sdfuse::core::viz {

/// The lines of source that a graph names. A graph may come from anyone and name any path, so only regular files with
/// the extension of a source file are read.
class Sources {
 public:
  /// Looks in `folders`, then where the path leads, then from the graph's folder and the one above it.
  Sources(const std::filesystem::path& graph_file, std::vector<std::filesystem::path> folders = {});

  /// Without its indentation. Empty if it is not at hand.
  std::string line(const SourceLocation& location);

 private:
  std::vector<std::filesystem::path> candidates(const std::filesystem::path& file) const;

  std::filesystem::path graph_folder_;
  std::vector<std::filesystem::path> folders_;
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace sdfuse::core::viz
