#pragma once

#include <string>
#include <string_view>

namespace sdfuse::core {

/// 32 hexadecimal digits that stand for the text, the same on every machine.
std::string digest_of(std::string_view text);

}  // namespace sdfuse::core
