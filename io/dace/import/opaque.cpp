#include <fmt/core.h>

#include <algorithm>

#include "graph/algebra.h"
#include "io/dace/format/python_text.h"
#include "io/dace/import/operations.h"
#include "io/lower/complex.h"

// Nodes that the import cannot see into. They become calls, which touch only what their edges name.
namespace sdfuse::core::dace {
namespace {

using Mode = CallArgument::Mode;

// What DaCe's own headers give a tasklet, as far as plain C++ has it.
constexpr std::string_view kPrelude = R"(#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>
#include <complex>
#include <limits>
#include <type_traits>

namespace dace {
using bool_ = bool;
using int8 = int8_t;
using int16 = int16_t;
using int32 = int32_t;
using int64 = int64_t;
using uint8 = uint8_t;
using uint16 = uint16_t;
using uint32 = uint32_t;
using uint64 = uint64_t;
using float32 = float;
using float64 = double;
using complex64 = std::complex<float>;
using complex128 = std::complex<double>;
namespace math = std;
}  // namespace dace
template <typename A, typename B>
static std::common_type_t<A, B> min(A a, B b) { return a < b ? a : b; }
template <typename A, typename B>
static std::common_type_t<A, B> max(A a, B b) { return a > b ? a : b; }
)";

std::string cpp_type(Type type, bool is_complex = false) {
  return type == Type::Bool ? "bool" : "dace::" + (is_complex ? complex_name(type) : dace_name(type));
}

std::string as_identifier(std::string name) {
  std::ranges::replace_if(name, [](char letter) { return !is_name_letter(letter); }, '_');
  return name.empty() || name.front() <= '9' ? "_" + name : name;
}

Expr first_element(const ContainerPtr& storage) {
  return Expr::load(storage, Indices(storage->rank(), Expr::integer(0)));
}

/// In elements from the start of its container, of which a complex number is one.
Expr address_of(const Expr& element) {
  Container layout = *element.container();
  if (layout.is_complex && layout.strides.empty()) layout.shape.pop_back();
  const std::vector<Expr> strides = strides_of(layout);
  Expr address = Expr::integer(0);
  for (std::size_t d = 0; d < strides.size(); ++d) address = address + element.operand(d) * strides[d];
  return layout.is_complex && !layout.strides.empty() ? floor_div(address, 2) : address;
}

/// C++ does its own arithmetic on a pointer, with the strides that the file declares.
bool keeps_its_strides(const Context& context, const Section& section) {
  const Container& storage = *section.window.storage;
  if (context.open_sized.contains(storage.name)) return false;
  const Indices first(section.spans.size(), Expr::integer(0));
  Indices moved = first;
  Expr distance = Expr::integer(0);
  for (const std::size_t d : section.axes()) {
    moved[d] = Expr::variable(fmt::format("#{}", d));
    distance = distance + moved[d] * section.spans[d].step * section.window.layout.strides[d];
  }
  return address_of(section.at(moved)) - address_of(section.at(first)) == distance;
}

/// Writes one C++ function around a piece of code, and the call of it.
class Wrapper {
 public:
  Wrapper(Frame& frame, const SourceLocation& location, Body& body)
      : frame_(frame), context_(frame.context()), location_(location), body_(body) {}

  void add_port(const Port& port, bool is_output, bool is_pointer) {
    const Section& section = port.section;
    const std::string type = cpp_type(section.type(), section.is_complex());
    const bool is_array = is_pointer || !section.axes().empty();
    if (!port.resolution.empty() && (is_array || port.dynamic)) {
      refuse(fmt::format("conflict resolution on an array or a dynamic output ('{}') of C++ code", port.connector));
    }
    const bool is_new = declared_.insert(port.connector).second;
    if (!is_new && (is_array || !is_output || port.dynamic || !results_.contains(port.connector))) {
      refuse(fmt::format("a connector of C++ code with several edges ('{}')", port.connector));
    }
    if (is_array) {
      if (!keeps_its_strides(context_, section)) {
        refuse(
            fmt::format("a pointer for C++ code ('{}') into an array whose layout the import changes", port.connector));
      }
      const std::string start =
          parameter(is_output ? Mode::ReadWrite : Mode::Read, first_element(section.window.storage));
      const std::string offset =
          parameter(Mode::Value, address_of(section.at(Indices(section.spans.size(), Expr::integer(0)))));
      text_ +=
          fmt::format("  auto* {} = ({}{}*){} + {};\n", port.connector, is_output ? "" : "const ", type, start, offset);
      return;
    }
    if (is_new) {
      const Expr value = context_.scratch_like(section, body_, port.connector, {}).at({});
      const bool reads = !is_output || port.dynamic;
      context_.store(location_, value, reads ? value_at(section.at({})) : Operand{Expr::integer(0), true}, "", body_);
      text_ += fmt::format("  {0}{1} {2} = *({0}*){3};\n", type, is_output ? "&" : "", port.connector,
                           parameter(is_output ? Mode::ReadWrite : Mode::Read, value));
      if (is_output) results_[port.connector] = value;
    }
    if (is_output) stores_.push_back(&port);
  }

  void add_symbols(const std::string& code) {
    for (const std::string& word : words_in(code)) {
      if (word == "__state" || word == "__dace_current_stream") refuse("C++ code that uses DaCe's " + word);
      if (declared_.contains(word)) continue;
      const Graph& graph = frame_.graph();
      if (graph.constants.contains(word) && graph.constants.at(word).size() > 1) {
        add_port({word, whole(frame_.window(word))}, false, true);
      } else if (const auto value = frame_.is_symbol(word) ? frame_.read(word, {}) : std::nullopt) {
        const auto symbol = graph.symbols.find(word);
        const Type type = symbol == graph.symbols.end() ? value->expr.type() : symbol->second.value_or(Type::I64);
        text_ += fmt::format("  const auto {} = {};\n", word, parameter(Mode::Value, coerced(type, *value)));
      }
    }
  }

  void finish(const std::string& name, const std::string& code) {
    const std::string function = context_.names.fresh(as_identifier(frame_.graph().name + "_" + name));
    context_.foreign_functions.push_back(function);
    context_.foreign_text +=
        fmt::format("\nextern \"C\" void {}({}) {{\n{}  {{\n{}\n  }}\n}}\n", function, signature_, text_, code);
    context_.require_order_for("C++ code", location_);
    body_.nodes.push_back(make_node(context_.origin(location_), Call{function, arguments_}));
    for (const Port* port : stores_) {
      context_.store(location_, port->section.at({}), value_at(results_.at(port->connector)), port->resolution, body_);
    }
  }

 private:
  std::string parameter(Mode mode, const Expr& value) {
    std::string name = fmt::format("sdf_{}", arguments_.size());
    signature_ += fmt::format("{}{}{}{} {}", arguments_.empty() ? "" : ", ", mode == Mode::Read ? "const " : "",
                              cpp_type(value.type()), mode == Mode::Value ? "" : "*", name);
    arguments_.push_back({mode, value});
    return name;
  }

  Frame& frame_;
  Context& context_;
  const SourceLocation& location_;
  Body& body_;
  std::vector<CallArgument> arguments_;
  std::string signature_;
  std::string text_;
  std::set<std::string> declared_;
  std::map<std::string, Expr> results_;
  std::vector<const Port*> stores_;
};

std::vector<Port> by_connector(std::vector<Port> ports) {
  std::ranges::stable_sort(ports, {}, &Port::connector);
  return ports;
}

}  // namespace

void convert_cpp(Frame& frame, const DataNode& node, const SourceLocation& location, const Ports& ports, Body& body) {
  Wrapper wrapper(frame, location, body);
  for (const Port& port : ports.inputs) wrapper.add_port(port, false, node.pointers.contains(port.connector));
  for (const Port& port : ports.outputs) wrapper.add_port(port, true, node.pointers.contains(port.connector));
  wrapper.add_symbols(node.text);
  wrapper.finish("tasklet", node.text);
}

void convert_setup_code(Frame& frame, const std::string& name, const std::string& code, Body& body) {
  if (code.empty()) return;
  try {
    for (const std::string& word : words_in(code)) {
      const auto data = frame.graph().data.find(word);
      if (data != frame.graph().data.end()) refuse(fmt::format("code that names the data '{}' without a memlet", word));
    }
    const SourceLocation nowhere;
    Wrapper wrapper(frame, nowhere, body);
    wrapper.add_symbols(code);
    wrapper.finish(name, code);
  } catch (const Error& error) {
    throw PlacedError(fmt::format("graph '{}', {}", frame.graph().name, name), {}, error.what());
  }
}

ForeignSource foreign_source_of(const Context& context, const Graph& graph) {
  if (context.foreign_functions.empty()) return {};
  std::string text(kPrelude);
  for (const std::string& code : graph.global_code) text += code + '\n';
  text += context.foreign_text;
  ForeignSource source{.functions = context.foreign_functions};
  for (std::size_t start = 0, end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1) {
    source.lines.push_back(text.substr(start, end - start));
  }
  return source;
}

void convert_opaque_library_node(Frame& frame, const DataNode& node, const SourceLocation& location, const Ports& ports,
                                 Body& body) {
  Context& context = frame.context();
  Call call{context.names.fresh(as_identifier(node.text.substr(node.text.rfind('.') + 1)))};
  const auto pass = [&](const Port& port, Mode mode) {
    const std::vector<Expr> extents = port.section.extents();
    if (!std::ranges::all_of(extents, [&](const Expr& extent) { return context.is_symbolic(extent); })) {
      refuse(fmt::format("an operand of varying size ('{}') for the library node {}", port.connector, node.text));
    }
    Section buffer =
        context.scratch_like(port.section, body, port.connector.empty() ? "operand" : port.connector, extents);
    if (port.resolution.empty()) convert_copy(context, location, port.section, buffer, "", body);
    call.arguments.push_back({mode, first_element(buffer.window.storage)});
    for (const Expr& extent : extents) call.arguments.push_back({Mode::Value, extent});
    return buffer;
  };
  for (const Port& input : by_connector(ports.inputs)) pass(input, Mode::Read);
  const std::vector<Port> outputs = by_connector(ports.outputs);
  std::vector<Section> results;
  results.reserve(outputs.size());
  for (const Port& output : outputs) results.push_back(pass(output, Mode::ReadWrite));
  context.require_order_for(fmt::format("the library node '{}'", node.text), location);
  body.nodes.push_back(make_node(context.origin(location), std::move(call)));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    convert_copy(context, location, results[i], outputs[i].section, outputs[i].resolution, body);
  }
}

}  // namespace sdfuse::core::dace
