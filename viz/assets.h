#pragma once

#include <string>
#include <string_view>

// The files in page/, which the build embeds.
namespace sdfuse::core::viz {

/// The look of boxes and edges, in light colours.
std::string_view picture_styles();
/// All styles of the page.
std::string page_styles();
/// The page's modules as one.
std::string page_script();
/// The page, with a comment such as `<!--script-->` where each part goes.
std::string_view page_markup();

}  // namespace sdfuse::core::viz
