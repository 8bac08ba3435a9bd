#pragma once

#include <string>

#include "passes/options.h"

namespace sdfuse {

/// With the hints that they were made for, which decide all the rest.
std::string choices_to_json(const core::Choices& choices, const core::Sizes& hints);
/// Sets the choices and the hints. Throws Error for any other text.
void read_choices(const std::string& json, core::Options& options);

}  // namespace sdfuse
