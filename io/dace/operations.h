#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/dace/frame.h"

// The nodes of a state that compute or move data. Each function appends to `body`.
namespace sdfuse::core::dace {

/// An edge at a node, resolved to storage.
struct Port {
  std::string connector;
  Section section;
  std::string resolution;
  bool dynamic = false;
};

struct Ports {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

/// Reads all of `source` before it writes, and in row-major order if the shapes differ.
void convert_copy(Context& context, const SourceLocation& location, const Section& source, const Section& target,
                  const std::string& resolution, Body& body);
void convert_tasklet(Frame& frame, const DataNode& node, const SourceLocation& location, const Ports& ports,
                     Body& body);
void convert_library_node(Frame& frame, const DataNode& node, const SourceLocation& location, const Ports& ports,
                          Body& body);

}  // namespace sdfuse::core::dace
