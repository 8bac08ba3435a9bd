#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/dace/import/frame.h"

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
void convert_python(Frame& frame, const std::string& code, const SourceLocation& location, const Ports& ports,
                    Body& body);
/// Gives one element of an array of records the value of a Python expression.
void assign_record(Context& context, const SourceLocation& location, const Port& output, const Indices& subscripts,
                   const std::string& text, const Lookup& lookup, Body& body);
void convert_library_node(Frame& frame, const DataNode& node, const SourceLocation& location, const Ports& ports,
                          Body& body);

/// A call of a function that the context's foreign text then defines.
void convert_cpp(Frame& frame, const DataNode& node, const SourceLocation& location, const Ports& ports, Body& body);
/// The same for the `init_code` or `exit_code` of the outermost graph.
void convert_setup_code(Frame& frame, const std::string& name, const std::string& code, Body& body);
/// All the C++ that those calls need. Global code alone does nothing, and is dropped.
ForeignSource foreign_source_of(const Context& context, const Graph& graph);
/// A call of a function that the host defines. It gets a dense copy of each operand, followed by its extents.
void convert_opaque_library_node(Frame& frame, const DataNode& node, const SourceLocation& location, const Ports& ports,
                                 Body& body);

}  // namespace sdfuse::core::dace
