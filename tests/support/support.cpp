#include "tests/support/support.h"

#include <algorithm>
#include <functional>

#include "graph/print.h"
#include "graph/traverse.h"
#include "graph/validate.h"
#include "io/text/lexer.h"

namespace sdfuse::core {
namespace {

// Matches where `complain` returns nothing and throws no Error.
class ProgramMatcher {
 public:
  using is_gtest_matcher = void;
  using Complaint = std::function<std::string(const Program&)>;

  ProgramMatcher(std::string description, Complaint complain)
      : description_(std::move(description)), complain_(std::move(complain)) {}

  bool MatchAndExplain(const Program& program, std::ostream* out) const {
    std::string complaint;
    try {
      complaint = complain_(program);
    } catch (const Error& error) {
      complaint = std::string("which fails: ") + error.what();
    }
    if (out != nullptr) *out << complaint;
    return complaint.empty();
  }
  void DescribeTo(std::ostream* out) const { *out << description_; }
  void DescribeNegationTo(std::ostream* out) const { *out << "not: " << description_; }

 private:
  std::string description_;
  Complaint complain_;
};

bool holds_unordered_rounding(const Body& body, bool unordered) {
  return std::ranges::any_of(body.nodes, [&](const NodePtr& node) {
    if (const auto* tasklet = node->as<Tasklet>()) {
      return unordered && is_float(tasklet->target.type()) && tasklet->tree_depth == 0 &&
             (tasklet->resolve == Op::Add || tasklet->resolve == Op::Mul);
    }
    const auto* loop = node->as<Loop>();
    const bool inside = unordered || node->as<Pack>() != nullptr || (loop != nullptr && loop->is_map());
    return node->as<MatMul>() != nullptr || std::ranges::any_of(bodies_of(*node), [&](const Body* inner) {
             return holds_unordered_rounding(*inner, inside);
           });
  });
}

int count_nests(const Body& body) {
  int count = 0;
  for (const NodePtr& node : body.nodes) {
    if (node->as<Loop>() != nullptr) {
      ++count;
    } else {
      for (const Body* inner : bodies_of(*node)) count += count_nests(*inner);
    }
  }
  return count;
}

}  // namespace

Program parse(std::string_view text) {
  Lexer lexer(text);
  while (lexer.peek().kind == Token::Kind::Newline) lexer.next();
  return parse_text((lexer.peek().is("program") ? "" : "program test; ") + std::string(text), "test.sfg");
}

Arguments random_inputs(const Program& program, const Sizes& sizes, std::uint64_t seed) {
  return random_arguments(program, {.sizes = sizes}, {.seed = seed});
}

Arguments interpreted(const Program& program, const Arguments& inputs, const InterpreterOptions& options) {
  Arguments arguments = inputs.clone();
  interpret(program, arguments, options);
  return arguments;
}

bool has_unordered_rounding(const Program& program) { return holds_unordered_rounding(program.body, false); }

testing::Matcher<const Program&> ComputesSameAs(const Program& before, const Sizes& sizes) {
  return ComputesSameOn(before, random_inputs(before, sizes));
}

testing::Matcher<const Program&> ComputesSameOn(const Program& before, const Arguments& inputs,
                                                const InterpreterOptions& options) {
  const auto kept = std::make_shared<const Arguments>(inputs.clone());
  return ProgramMatcher("computes the same as\n" + to_text(before), [before, kept, options](const Program& after) {
    validate(after);
    const bool rounds = has_unordered_rounding(before) || has_unordered_rounding(after);
    const Arguments expected = interpreted(before, *kept, options);
    InterpreterOptions order = options;
    for (const std::uint64_t seed : {0U, 1U, 2U}) {
      order.shuffle_seed = seed == 0 ? std::nullopt : std::optional(seed);
      const Arguments actual = interpreted(after, *kept, order);
      if (const auto difference =
              first_difference(before, expected, actual, rounds ? kRoundingTolerance : Tolerance{})) {
        return std::string(seed == 0 ? "in which " : "in which, with maps shuffled, ") + to_string(*difference);
      }
    }
    return std::string();
  });
}

testing::Matcher<const Program&> HasBody(std::string_view text) {
  return ProgramMatcher("has the body\n" + std::string(text), [wanted = std::string(text)](const Program& program) {
    Program interface = program;
    interface.body = {};
    const std::string expected = to_text(parse_text(to_text(interface) + wanted, "expectation").body);
    return to_text(program.body) == expected ? std::string() : "whose body is not\n" + expected;
  });
}

int count_loops(const Program& program) {
  int count = 0;
  for_each_node(program.body, [&](const Node& node) { count += node.as<Loop>() != nullptr ? 1 : 0; });
  return count;
}

int count_nests(const Program& program) { return count_nests(program.body); }

ContainerPtr find_transient(const Program& program, const std::string& name) {
  ContainerPtr found;
  for_each_local(program.body, [&](const ContainerPtr& local) {
    if (local->name == name) found = local;
  });
  return found;
}

void PrintTo(const Program& program, std::ostream* out) { *out << '\n' << to_text(program); }
void PrintTo(const Expr& expr, std::ostream* out) { *out << (expr ? to_string(expr) : "(no expression)"); }
void PrintTo(const Value& value, std::ostream* out) { *out << to_string(Expr::constant(value)); }
void PrintTo(const Difference& difference, std::ostream* out) { *out << to_string(difference); }

}  // namespace sdfuse::core
