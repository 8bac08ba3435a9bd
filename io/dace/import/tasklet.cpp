#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "graph/algebra.h"
#include "graph/traverse.h"
#include "io/dace/format/statements.h"
#include "io/dace/import/operations.h"
#include "io/lower/complex.h"
#include "io/lower/flow.h"

namespace sdfuse::core::dace {
namespace {

bool is_single(const Port& port) { return port.section.axes().empty() && port.section.window.storage; }

/// As C promotes, so that sums of small integers do not wrap early.
Operand promoted_value(const Expr& element) {
  const bool is_small = is_integer(element.type()) && size_of(element.type()) < size_of(Type::I32);
  return is_small ? Operand{converted(Type::I32, element)} : value_at(element);
}

const Port* find(const std::vector<Port>& ports, const std::string& connector) {
  const auto found = std::ranges::find(ports, connector, &Port::connector);
  return found == ports.end() ? nullptr : &*found;
}

/// `x[0]` is also how code reads a single element.
Indices indices_in(const Section& section, const Indices& subscripts) {
  const bool is_first = section.axes().empty() && subscripts.size() == 1 && subscripts[0].as_int() == 0;
  return is_first ? Indices{} : subscripts;
}

Expr element(const Port& port, const std::string& member, const Indices& subscripts) {
  const Section section = member.empty() ? port.section : port.section.member(member);
  if (subscripts.empty() && !section.axes().empty())
    refuse(fmt::format("a vector type, or a range in place of a number ('{}'),", port.connector));
  return section.at(indices_in(section, subscripts));
}

bool assigns(const std::vector<Statement>& statements, const std::string& name) {
  return std::ranges::any_of(statements, [&](const Statement& statement) {
    return statement.target == name || assigns(statement.body, name) || assigns(statement.otherwise, name);
  });
}

class TaskletConverter {
 public:
  TaskletConverter(Frame& frame, const SourceLocation& location, const Ports& ports, Body& body)
      : frame_(frame),
        context_(frame.context()),
        location_(location),
        ports_(ports),
        body_(body),
        dialect_(context_.dialect) {
    const auto would_widen = [](const Port& port) {
      return port.section.window.storage && (port.section.type() == Type::F32 || port.section.type() == Type::U64);
    };
    symbols_are_weak_ = std::ranges::any_of(ports.inputs, would_widen);
  }

  void convert(const std::vector<Statement>& statements) {
    const bool is_one_assignment =
        statements.size() == 1 && statements[0].kind == Statement::Kind::Assignment && ports_.outputs.size() == 1;
    if (is_one_assignment && !ports_.inputs.empty() && is_remainder_of_name(statements[0].value))
      dialect_.percent = dialect_.update;
    for (const Port& input : ports_.inputs) {
      if (!is_one_assignment && is_single(input) && (is_overwritten(input) || assigns(statements, input.connector))) {
        context_.store(location_, local_for(input), value_at(input.section.at({})), "", body_);
      }
    }
    std::vector<const Port*> buffered;
    for (const Port& output : ports_.outputs) {
      if (is_one_assignment || !needs_buffer(output)) continue;
      buffered.push_back(&output);
      if (!locals_.contains(output.connector)) local_for(output);
    }
    append(body_, without_jumps(context_, block(statements)));
    for (const Port* output : buffered) {
      context_.store(location_, output->section.at({}), value_at(locals_.at(output->connector)), output->resolution,
                     body_);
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

  Expr local(const std::string& name, Type type, bool is_complex) {
    return locals_[name] = context_.scratch(body_, name, type, {}, is_complex).at({});
  }
  Expr local_for(const Port& port) { return local(port.connector, port.section.type(), port.section.is_complex()); }

  std::optional<Operand> read(const std::string& path, const std::vector<Expr>& subscripts) {
    if (const auto found = locals_.find(path); found != locals_.end()) return promoted_value(found->second);
    const auto [name, member] = split_path(path);
    const Port* input = find(ports_.inputs, name);
    if (const Port* port = input != nullptr ? input : find(ports_.outputs, name)) {
      if (!member.empty() && !port->section.window.record) return std::nullopt;
      if (!port->resolution.empty()) refuse(fmt::format("reading the output '{}', which resolves conflicts,", name));
      return promoted_value(element(*port, member, subscripts));
    }
    std::optional<Operand> symbol = frame_.read_typed(path, subscripts);
    if (symbol && is_integer(symbol->expr.type())) symbol->weak |= symbols_are_weak_;
    return symbol;
  }

  Names names() {
    return {[this](const std::string& name, const std::vector<Expr>& subscripts) { return read(name, subscripts); },
            dialect_};
  }

  Expr condition(const Statement& statement) { return parse_python(statement.value, names(), Type::Bool); }

  Flow block(const std::vector<Statement>& statements) {
    const Context::Level level(context_);
    Flow flow;
    for (const Statement& statement : statements) add(statement, flow);
    return flow;
  }

  void add(const Statement& statement, Flow& flow) {
    switch (statement.kind) {
      case Statement::Kind::Assignment: return add_assignment(statement, flow);
      case Statement::Kind::If: {
        Step branch = Step::branch(condition(statement), {});
        branch.body = block(statement.body);
        branch.otherwise = block(statement.otherwise);
        return flow.push_back(std::move(branch));
      }
      case Statement::Kind::While: return add_loop(condition(statement), statement.body, nullptr, flow);
      case Statement::Kind::For: return add_counted_loop(statement, flow);
      case Statement::Kind::Break:
      case Statement::Kind::Continue:
        if (loop_.exit == 0) throw Error("a break or continue is outside all loops");
        return flow.push_back(Step::jump(statement.kind == Statement::Kind::Break ? loop_.exit : loop_.next));
    }
  }

  void add_loop(const Expr& goes_on, const std::vector<Statement>& statements, const NodePtr& update, Flow& flow) {
    const LoopLabels outer = std::exchange(loop_, {context_.new_label(), context_.new_label()});
    Flow body = block(statements);
    body.insert(body.begin(), Step::branch(negation(goes_on), {Step::jump(loop_.exit)}));
    body.push_back(Step::place(loop_.next));
    if (update) body.push_back({.node = update});
    flow.push_back(Step::loop(std::move(body)));
    flow.push_back(Step::place(loop_.exit));
    loop_ = outer;
  }

  /// As in DaCe's generated code, the bound is tested anew each time and the variable ends with its loop.
  void add_counted_loop(const Statement& statement, Flow& flow) {
    const std::optional<CallText> range = as_call(statement.value);
    if (!range || range->function != "range" || range->arguments.empty() || range->arguments.size() > 3) {
      refuse(fmt::format("a loop over '{}'", trimmed(statement.value)));
    }
    std::vector<Expr> bounds;
    for (const std::string& text : range->arguments) bounds.push_back(parse_python(text, names(), Type::I64));
    if (bounds.size() == 1) bounds.insert(bounds.begin(), Expr::integer(0));
    const std::int64_t step = bounds.size() == 3 ? bounds[2].as_int().value_or(0) : 1;
    if (step == 0) refuse("a loop in a tasklet whose step is 0 or no constant");
    const Expr shadowed = locals_.contains(statement.target) ? locals_.at(statement.target) : Expr();
    const Expr counter = local(statement.target, Type::I64, false);
    context_.symbol_scalars.insert(counter.name());
    flow.push_back({.node = context_.write(location_, counter, bounds[0])});
    add_loop(step > 0 ? less(counter, bounds[1]) : greater(counter, bounds[1]), statement.body,
             context_.write(location_, counter, counter + step), flow);
    locals_.erase(statement.target);
    if (shadowed) locals_[statement.target] = shadowed;
  }

  void add_assignment(const Statement& statement, Flow& flow) {
    if (!statement.annotation.empty()) declare(statement);
    if (!statement.annotation.empty() && statement.value.empty()) return;
    Body code;
    const std::string path = statement.target.substr(0, statement.target.find('['));
    const Port* output = find(ports_.outputs, split_path(path).first);
    if (output != nullptr && !locals_.contains(output->connector)) {
      assign_output(*output, path, statement, code);
    } else {
      assign_local(statement, output != nullptr, code);
    }
    append(body_, Body{code.locals, {}});
    for (const NodePtr& node : code.nodes) flow.push_back({.node = node});
  }

  /// A connector has its data's type whatever the annotation says.
  void declare(const Statement& statement) {
    const std::string& name = statement.target;
    if (find(ports_.inputs, name) != nullptr || find(ports_.outputs, name) != nullptr) return;
    const std::string type_name = statement.annotation.substr(statement.annotation.rfind('.') + 1);
    const std::optional<Type> part = complex_part_type(type_name);
    const std::optional<Type> type = part ? part : dace_type(type_name);
    if (!type) refuse(fmt::format("the type '{}' of the variable '{}'", statement.annotation, name));
    if (annotated_.insert(name).second && !locals_.contains(name)) local(name, *type, part.has_value());
  }

  void assign_output(const Port& output, const std::string& path, const Statement& statement, Body& code) {
    Indices subscripts;
    if (const std::string list = statement.target.substr(path.size()); !list.empty()) {
      for (const std::string& text : tuple_items(list.substr(1, list.size() - 2))) {
        subscripts.push_back(as_index(parse_value(text, names())));
      }
    }
    const std::string member = split_path(path).second;
    if (member.empty() && output.section.window.record) {
      return assign_record(context_, location_, output, indices_in(output.section, subscripts), statement.full_value(),
                           names().lookup, code);
    }
    if (subscripts.empty() && member.empty() && !is_single(output)) return assign_all(output, statement, code);
    const Expr target = simplify(element(output, member, subscripts));
    context_.store(location_, target, parse_for(target, statement.full_value(), names()), output.resolution, code);
  }

  /// DaCe's simplification leaves this of `a -= x` where `x` is broadcast.
  void assign_all(const Port& output, const Statement& statement, Body& code) {
    const Section& all = output.section;
    const Expr value = context_.scratch_like(all, code, output.connector, {}).at({});
    context_.store(location_, value, parse_for(value, statement.full_value(), names()), "", code);
    context_.nest(location_, all.extents(), all.storage_order(), code, [&](const Indices& at, Body& inner) {
      context_.store(location_, all.at(at), value_at(value), output.resolution, inner);
    });
  }

  void assign_local(const Statement& statement, bool is_output, Body& code) {
    const std::string& name = statement.target;
    if (!std::ranges::all_of(name, is_name_letter)) refuse(fmt::format("assigning to '{}', which is no output,", name));
    const Operand value = parse_value(statement.full_value(), names());
    const Type type = value.expr.type();
    const Expr target =
        locals_.contains(name) ? locals_.at(name) : local(name, type, static_cast<bool>(value.imaginary));
    if (!is_output && !annotated_.contains(name) && is_float(type) && !is_float(target.type())) {
      refuse(fmt::format("a change of type of the variable '{}'", name));
    }
    context_.store(location_, target, value, "", code);
  }

  Frame& frame_;
  Context& context_;
  const SourceLocation& location_;
  const Ports& ports_;
  Body& body_;
  Dialect dialect_;
  bool symbols_are_weak_ = false;
  std::map<std::string, Expr> locals_;
  std::set<std::string> annotated_;
  LoopLabels loop_;
};

/// DaCe's own Python code casts with C++'s `decltype(__out)(x)`.
std::string with_plain_casts(std::string code, const Ports& ports) {
  for (const auto* side : {&ports.outputs, &ports.inputs}) {
    for (const Port& port : *side) {
      const std::string cast = "decltype(" + port.connector + ")";
      for (auto at = code.find(cast); at != std::string::npos; at = code.find(cast, at)) {
        const Type type = port.section.type();
        code.replace(at, cast.size(), port.section.is_complex() ? complex_name(type) : std::string(name_of(type)));
      }
    }
  }
  return code;
}

}  // namespace

void convert_python(Frame& frame, const std::string& code, const SourceLocation& location, const Ports& ports,
                    Body& body) {
  TaskletConverter(frame, location, ports, body).convert(parse_statements(with_plain_casts(code, ports)));
}

}  // namespace sdfuse::core::dace
