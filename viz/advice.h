#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/program.h"

// Wording that the text report and the page share.
namespace sdfuse::core::viz {

struct Advice {
  std::string why;
  std::string remedy;
};

/// Explains a refusal's reason. A `remedy` that the optimizer found takes the place of the general one.
Advice advice_on(std::string_view reason, const std::string& remedy);

/// `message`, with each mention of `file` cut down to its last part.
std::string without_folder(std::string message, const std::string& file);

/// Such as `K = 90, N = 1024`, in a line at most. Those that are not `guessed` come first.
std::string sizes_text(const Sizes& sizes, const std::vector<std::string>& guessed);

}  // namespace sdfuse::core::viz
