#include "api/graphviz.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "graph/error.h"
#include "io/file.h"
#include "runtime/process.h"
#include "sdfuse/error.h"

namespace sdfuse {
namespace {

namespace fs = std::filesystem;

core::ScratchFolder temporary_folder() {
  try {
    return core::ScratchFolder(fs::temp_directory_path() / "sdfuse-layout-");
  } catch (const fs::filesystem_error& error) {
    throw core::Error("cannot make a temporary folder for Graphviz: " + error.code().message());
  }
}

}  // namespace

void require_graphviz() {
  if (core::find_program("dot")) return;
  throw Error(
      "an .svg or .html picture needs Graphviz, and there is no 'dot' in PATH. Install the package 'graphviz' with "
      "apt, "
      "dnf, brew or conda, or write a .dot file, which needs nothing");
}

std::string run_graphviz(const std::string& graphs) {
  const core::ScratchFolder folder = temporary_folder();
  const fs::path input = folder.path() / "sheets.dot";
  core::replace_file(input, graphs);
  // With -o it would keep only the first graph.
  core::ProcessResult result = core::run_process({"dot", "-q", "-Tplain", input});
  if (result.status != 0) {
    const std::string complaint = result.output.substr(std::min(result.output.size(), result.output.find("Error")));
    throw core::Error(
        fmt::format("Graphviz failed with status {}. {}", result.status, complaint.substr(0, complaint.find('\n'))));
  }
  return std::move(result.output);
}

}  // namespace sdfuse
