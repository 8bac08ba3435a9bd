#include "sdfuse/builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "api/internals.h"
#include "graph/validate.h"
#include "io/text/expr_parser.h"

namespace sdfuse {
namespace {

core::Op resolution_named(const std::string& op, core::Type type) {
  using core::Op;
  if (op == "min") return is_float(type) ? Op::FMin : Op::Min;
  if (op == "max") return is_float(type) ? Op::FMax : Op::Max;
  for (const Op known : {Op::Add, Op::Mul, Op::BitAnd, Op::BitOr, Op::BitXor}) {
    if (info(known).spelling == op) return known;
  }
  throw core::Error(fmt::format("'{}' is not one of + * & | ^ min max", op));
}

}  // namespace

struct Builder::Data {
  /// Runs a step, and gives its error the current place.
  template <typename Step>
  auto placed(const Step& step) const {
    try {
      return step();
    } catch (const core::Error& error) {
      throw Error(location.known() ? core::Error(location, error.what()).what() : program.name + ": " + error.what());
    }
  }

  core::Operand operand(const std::string& text) const {
    const auto look_up = [&](const std::string& name, const std::vector<core::Expr>& subscripts) {
      const auto found = visible.find(name);
      if (found == visible.end()) return std::optional<core::Operand>();
      if (!found->second && !subscripts.empty()) throw core::Error(fmt::format("'{}' is not an array", name));
      return std::optional(
          core::Operand{found->second ? core::Expr::load(found->second, subscripts) : core::Expr::variable(name)});
    };
    return parse_operand(text, core::NameResolver{look_up});
  }
  core::Expr index(const std::string& text) const { return as_index(operand(text)); }
  core::Expr condition(const std::string& text) const { return coerced(core::Type::Bool, operand(text)); }

  core::Tasklet assignment(const std::string& target, const std::string& value) const {
    const core::Expr element = operand(target).expr;
    if (!element.is(core::Op::Load)) throw core::Error(fmt::format("'{}' cannot be assigned to", target));
    return {element, coerced(element.type(), operand(value))};
  }

  core::CallArgument call_argument(const std::string& text) const {
    using Mode = core::CallArgument::Mode;
    if (!text.starts_with("in ") && !text.starts_with("inout ")) return {Mode::Value, operand(text).expr};
    const std::string name = text.substr(text.find(' ') + 1);
    const auto found = visible.find(name);
    if (found == visible.end() || !found->second) throw core::Error(fmt::format("there is no array '{}'", name));
    return {text.starts_with("in ") ? Mode::Read : Mode::ReadWrite,
            core::Expr::load(found->second, std::vector(found->second->rank(), core::Expr::integer(0)))};
  }

  void declare(const std::string& name, core::ContainerPtr container = nullptr) {
    if (!visible.emplace(name, std::move(container)).second)
      throw core::Error(fmt::format("'{}' is already declared", name));
  }

  core::ContainerPtr declare(core::Role role, const std::string& name, Type type,
                             const std::vector<std::string>& shape) {
    core::Container container{.name = name, .type = static_cast<core::Type>(type), .role = role, .location = location};
    for (const std::string& extent : shape) container.shape.push_back(index(extent));
    core::ContainerPtr declared = make_container(std::move(container));
    declare(name, declared);
    return declared;
  }

  core::Body nested(const Body& fill) {
    core::Body outer = std::exchange(program.body, {});
    const auto leave = [&] {
      for (const core::ContainerPtr& local : program.body.locals) visible.erase(local->name);
      return std::exchange(program.body, std::move(outer));
    };
    try {
      if (fill) fill();
    } catch (...) {
      leave();
      throw;
    }
    return leave();
  }

  /// Takes the node's number and place before `make` writes the bodies inside it.
  int add(const std::function<core::NodeKind()>& make) {
    const core::Origin origin{++last_node, location};
    core::NodePtr node = make_node(origin, placed(make));
    program.body.nodes.push_back(std::move(node));
    return origin.id;
  }

  int add_loop(core::Loop loop, const std::string& begin, const std::string& end, const Body& body) {
    return add([&] {
      loop.begin = index(begin);
      loop.end = index(end);
      declare(loop.index);
      try {
        loop.body = nested(body);
      } catch (...) {
        visible.erase(loop.index);
        throw;
      }
      visible.erase(loop.index);
      return loop;
    });
  }

  core::Program program;                              // Its body is the one being written.
  std::map<std::string, core::ContainerPtr> visible;  // Null for a symbol or an index.
  core::SourceLocation location;
  int last_node = 0;
};

Builder::Builder(const std::string& name) : data_(std::make_unique<Data>()) { data_->program.name = name; }
Builder::Builder(Builder&& other) noexcept = default;
Builder& Builder::operator=(Builder&& other) noexcept = default;
Builder::~Builder() = default;

void Builder::at(const std::string& file, int line) {
  data_->location = {std::make_shared<const std::string>(file), std::max(line, 0)};
}

void Builder::symbol(const std::string& name) {
  data_->placed([&] { data_->declare(name); });
  data_->program.symbols.push_back(name);
}

void Builder::assume(const std::string& condition) {
  data_->program.assumptions.push_back(data_->placed([&] { return data_->condition(condition); }));
}

void Builder::argument(Role role, const std::string& name, Type type, const std::vector<std::string>& shape) {
  data_->program.arguments.push_back(
      data_->placed([&] { return data_->declare(static_cast<core::Role>(role), name, type, shape); }));
}

void Builder::transient(const std::string& name, Type type, const std::vector<std::string>& shape) {
  data_->program.body.locals.push_back(
      data_->placed([&] { return data_->declare(core::Role::Transient, name, type, shape); }));
}

int Builder::assign(const std::string& target, const std::string& value) {
  return data_->add([&] { return data_->assignment(target, value); });
}

int Builder::update(const std::string& target, const std::string& op, const std::string& value) {
  return data_->add([&] {
    core::Tasklet tasklet = data_->assignment(target, value);
    tasklet.resolve = resolution_named(op, tasklet.target.type());
    return tasklet;
  });
}

int Builder::map(const std::string& index, const std::string& begin, const std::string& end, const Body& body,
                 std::int64_t step) {
  return data_->add_loop({.kind = core::LoopKind::Map, .index = index, .step = step}, begin, end, body);
}

int Builder::loop(const std::string& index, const std::string& begin, const std::string& end, const Body& body,
                  std::int64_t step) {
  return data_->add_loop({.kind = core::LoopKind::For, .index = index, .step = step}, begin, end, body);
}

int Builder::loop_while(const std::string& condition, const Body& body) {
  return data_->add([&] { return core::While{data_->condition(condition), data_->nested(body)}; });
}

int Builder::leave_loop() {
  return data_->add([] { return core::Break{}; });
}

int Builder::branch(const std::string& condition, const Body& then, const Body& otherwise) {
  return data_->add(
      [&] { return core::Branch{data_->condition(condition), data_->nested(then), data_->nested(otherwise)}; });
}

int Builder::call(const std::string& function, const std::vector<std::string>& arguments) {
  return data_->add([&] {
    core::Call call{function};
    for (const std::string& text : arguments) call.arguments.push_back(data_->call_argument(text));
    return call;
  });
}

Program Builder::finish() const {
  const core::Program& program = data_->program;
  return at_boundary(program.name, [&] {
    validate(program);
    return Internals::wrap(program, program.name);
  });
}

}  // namespace sdfuse
