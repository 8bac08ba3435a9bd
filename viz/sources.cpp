#include "viz/sources.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <sstream>

#include "io/file.h"

namespace sdfuse::core::viz {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostFileBytes = std::size_t{16} << 20;
constexpr std::size_t kMostLineBytes = 400;

bool has_source_extension(const fs::path& file) {
  constexpr auto kExtensions = std::to_array<std::string_view>(
      {".sfg", ".py", ".f", ".f90", ".f95", ".f03", ".f08", ".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".cu", ".cuh"});
  std::string extension = file.extension();
  std::ranges::transform(extension, extension.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return std::ranges::count(kExtensions, extension) > 0;
}

std::optional<std::vector<std::string>> lines_of(const fs::path& path) {
  // What counts is the file that links lead to.
  std::error_code failure;
  const fs::path file = fs::canonical(path, failure);
  if (failure || !has_source_extension(file) || !fs::is_regular_file(file, failure)) return std::nullopt;
  try {
    std::istringstream text(read_document(file, kMostFileBytes));
    std::vector<std::string> lines;
    for (std::string line; std::getline(text, line);) lines.push_back(std::move(line));
    return lines;
  } catch (const Error&) {
    return std::nullopt;  // A report does not depend on its quotations.
  }
}

}  // namespace

Sources::Sources(const fs::path& graph_file, std::vector<fs::path> folders)
    : graph_folder_(graph_file.parent_path()), folders_(std::move(folders)) {}

std::vector<fs::path> Sources::candidates(const fs::path& file) const {
  std::vector<fs::path> paths;
  for (const fs::path& folder : folders_)
    paths.insert(paths.end(), {folder / file.relative_path(), folder / file.filename()});
  paths.insert(paths.end(), {file, graph_folder_ / file, graph_folder_ / ".." / file});
  return paths;
}

std::string Sources::line(const SourceLocation& location) {
  if (!location.known() || !location.file) return "";
  const auto [entry, is_new] = files_.try_emplace(*location.file);
  std::vector<std::string>& lines = entry->second;
  for (const fs::path& path : is_new ? candidates(*location.file) : std::vector<fs::path>()) {
    if (auto found = lines_of(path)) {
      lines = std::move(*found);
      break;
    }
  }
  if (location.line > std::ssize(lines)) return "";
  const std::string& line = lines[static_cast<std::size_t>(location.line - 1)];
  const std::size_t first = line.find_first_not_of(" \t\r");
  if (first == std::string::npos) return "";
  return line.substr(first, std::min(kMostLineBytes, line.find_last_not_of(" \t\r") + 1 - first));
}

}  // namespace sdfuse::core::viz
