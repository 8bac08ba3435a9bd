#include <fmt/core.h>

#include <algorithm>

#include "graph/algebra.h"
#include "graph/traverse.h"
#include "io/dace/operations.h"
#include "io/dace/statements.h"

namespace sdfuse::core::dace {
namespace {

bool is_single(const Port& port) { return port.section.axes().empty(); }

/// As C promotes, so that sums of small integers do not wrap early.
Expr at_least_int(const Expr& value) {
  return is_integer(value.type()) && size_of(value.type()) < size_of(Type::I32) ? converted(Type::I32, value) : value;
}

class TaskletConverter {
 public:
  TaskletConverter(Frame& frame, const SourceLocation& location, const Ports& ports, Body& body)
      : frame_(frame), context_(frame.context()), location_(location), ports_(ports), body_(body) {
    const auto would_widen = [](const Port& port) {
      return port.section.type() == Type::F32 || port.section.type() == Type::U64;
    };
    symbols_are_weak_ = std::ranges::any_of(ports.inputs, would_widen);
  }

  void convert(const std::vector<Statement>& statements) {
    const bool is_one_assignment = statements.size() == 1 && !statements[0].is_branch() && ports_.outputs.size() == 1;
    for (const Port& input : ports_.inputs) {
      if (!is_one_assignment && is_single(input) && is_overwritten(input)) {
        const Expr copy = local(input.connector, input.section.type());
        body_.nodes.push_back(context_.write(location_, copy, input.section.at({})));
      }
    }
    std::vector<const Port*> buffered;
    for (const Port& output : ports_.outputs) {
      if (is_one_assignment || !needs_buffer(output)) continue;
      buffered.push_back(&output);
      if (!locals_.contains(output.connector)) local(output.connector, output.section.type());
    }
    append(body_, block(statements));
    for (const Port* output : buffered) {
      body_.nodes.push_back(
          context_.write(location_, output->section.at({}), locals_.at(output->connector), output->resolution));
    }
  }

 private:
  bool is_overwritten(const Port& input) const {
    return std::ranges::any_of(ports_.outputs, [&](const Port& output) {
      return output.section.window.storage == input.section.window.storage;
    });
  }

  /// An output that is not dynamic is a variable, which each of its edges stores once at the end.
  bool needs_buffer(const Port& output) const {
    const bool fans_out = std::ranges::count(ports_.outputs, output.connector, &Port::connector) > 1;
    if (fans_out && (output.dynamic || !is_single(output))) refuse("a dynamic or array output with several edges");
    return is_single(output) && !output.dynamic && (fans_out || !output.resolution.empty());
  }

  static const Port* find(const std::vector<Port>& ports, const std::string& connector) {
    const auto found = std::ranges::find(ports, connector, &Port::connector);
    return found == ports.end() ? nullptr : &*found;
  }

  Expr local(const std::string& name, Type type) {
    return locals_[name] = context_.scratch(body_, name, type, {}).at({});
  }

  static Expr element(const Port& port, const std::vector<Expr>& subscripts) {
    const bool is_first = is_single(port) && subscripts.size() == 1 && subscripts[0].as_int() == 0;
    return port.section.at(is_first ? Indices{} : subscripts);
  }

  std::optional<Operand> read(const std::string& name, const std::vector<Expr>& subscripts) {
    if (const auto found = locals_.find(name); found != locals_.end()) return Operand{at_least_int(found->second)};
    if (const Port* input = find(ports_.inputs, name)) return Operand{at_least_int(element(*input, subscripts))};
    if (const Port* output = find(ports_.outputs, name)) {
      if (!output->resolution.empty()) refuse(fmt::format("reading the output '{}', which resolves conflicts,", name));
      return Operand{at_least_int(element(*output, subscripts))};
    }
    std::optional<Operand> symbol = frame_.read(name, subscripts);
    if (symbol && is_integer(symbol->expr.type())) symbol->weak = symbols_are_weak_;
    return symbol;
  }

  Lookup lookup() {
    return [this](const std::string& name, const std::vector<Expr>& subscripts) { return read(name, subscripts); };
  }

  std::vector<NodePtr> block(const std::vector<Statement>& statements) {
    std::vector<NodePtr> nodes;
    for (const Statement& statement : statements) {
      if (statement.is_branch()) {
        const Origin origin = context_.origin(location_);
        const Expr condition = parse_python(statement.value, lookup(), Type::Bool);
        nodes.push_back(
            make_node(origin, Branch{condition, {{}, block(statement.then)}, {{}, block(statement.otherwise)}}));
      } else {
        if (!statement.annotation.empty()) declare(statement);
        if (statement.annotation.empty() || !statement.value.empty()) nodes.push_back(assignment(statement));
      }
    }
    return nodes;
  }

  /// A connector has its data's type whatever the annotation says.
  void declare(const Statement& statement) {
    const std::string& name = statement.target;
    if (find(ports_.inputs, name) != nullptr || find(ports_.outputs, name) != nullptr) return;
    const std::optional<Type> type = dace_type(statement.annotation.substr(statement.annotation.rfind('.') + 1));
    if (!type) refuse(fmt::format("the type '{}' of the variable '{}'", statement.annotation, name));
    if (annotated_.insert(name).second && !locals_.contains(name)) local(name, *type);
  }

  NodePtr assignment(const Statement& statement) {
    const std::string name = statement.target.substr(0, statement.target.find('['));
    const Port* output = find(ports_.outputs, name);
    if (output != nullptr && !locals_.contains(name)) {
      // The parser finds the subscripts; the first complete use of the name is the last that it asks for.
      Expr target;
      parse_python(statement.target, [&](const std::string& part, const std::vector<Expr>& subscripts) {
        return part == name ? Operand{target = element(*output, subscripts)} : read(part, subscripts);
      });
      const Expr value = parse_python(statement.full_value(), lookup(), target.type());
      return context_.write(location_, simplify(target), value, output->resolution);
    }
    if (name != statement.target) refuse(fmt::format("assigning to '{}', which is no output,", statement.target));
    const Expr value = parse_python(statement.full_value(), lookup());
    const Expr target = locals_.contains(name) ? locals_.at(name) : local(name, value.type());
    if (output == nullptr && !annotated_.contains(name) && is_float(value.type()) && !is_float(target.type())) {
      refuse(fmt::format("a change of type of the variable '{}'", name));
    }
    return context_.write(location_, target, value);
  }

  Frame& frame_;
  Context& context_;
  const SourceLocation& location_;
  const Ports& ports_;
  Body& body_;
  bool symbols_are_weak_ = false;
  std::map<std::string, Expr> locals_;
  std::set<std::string> annotated_;
};

/// The Python code of `np.arange` casts with C++'s `decltype(__out)(x)`.
std::string with_plain_casts(std::string code, const Ports& ports) {
  for (const Port& output : ports.outputs) {
    const std::string cast = "decltype(" + output.connector + ")";
    for (auto at = code.find(cast); at != std::string::npos; at = code.find(cast, at)) {
      code.replace(at, cast.size(), name_of(output.section.type()));
    }
  }
  return code;
}

}  // namespace

void convert_tasklet(Frame& frame, const DataNode& node, const SourceLocation& location, const Ports& ports,
                     Body& body) {
  TaskletConverter(frame, location, ports, body).convert(parse_statements(with_plain_casts(node.text, ports)));
}

}  // namespace sdfuse::core::dace
