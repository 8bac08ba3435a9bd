#pragma once

#include <functional>
#include <string>

#include "io/dace/format/sdfg.h"
#include "io/lower/window.h"

namespace sdfuse::core::dace {

/// `declare` makes each member when it is first used.
Window record_window(const Descriptor& data, Layout layout,
                     const std::function<Window(const std::string& name, const Descriptor& member)>& declare);
/// Whether the data can be a view of the section: both have one type, or are records of one kind.
bool can_show(const Descriptor& data, const Section& section);

}  // namespace sdfuse::core::dace
