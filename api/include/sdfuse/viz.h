#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "sdfuse/program.h"

#pragma GCC visibility push(default)
namespace sdfuse {

enum class PictureFormat : std::uint8_t {
  Dot,   ///< Graphviz source. Svg and Html need Graphviz's `dot` in PATH.
  Svg,   ///< One `<svg>` element, which may also stand inside a web page.
  Html,  ///< An interactive page that needs no other file and no network.
  Json,  ///< The stage's dataflow() as data.
};

enum class Stage : std::uint8_t {
  Input,      ///< As with Options::optimize off.
  Optimized,  ///< What optimize() returns.
  Scheduled,  ///< Mapped onto the target's threads.
};

/// Set fields by name: later releases add to them.
struct PictureOptions {
  Stage stage = Stage::Optimized;
  /// Stops the optimizer after this many rewrites.
  std::optional<int> rewrites;
  /// Draws the input beside the stage. A page always does.
  bool compare = false;
  /// Opens every scope, however large the graph is.
  bool unfold = false;
  /// Whether a page quotes the source lines that the graph's nodes name.
  bool quote_source = true;
  /// Where to look for source files first.
  std::vector<std::filesystem::path> source_folders;
};

/// Optimizes the program and draws it as a dataflow graph, in UTF-8.
std::string draw(const Program& program, PictureFormat format, const Options& options = {},
                 const PictureOptions& picture = {});

/// In the format that the extension names: `.dot`, `.svg`, `.html` or `.json`. The file is replaced whole or left as it
/// was.
void save_picture(const Program& program, const std::filesystem::path& file, const Options& options = {},
                  const PictureOptions& picture = {});

}  // namespace sdfuse
#pragma GCC visibility pop
