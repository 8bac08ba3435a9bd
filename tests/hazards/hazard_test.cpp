#include "tests/hazards/hazard.h"

#include <algorithm>

#include "graph/names.h"
#include "graph/traverse.h"
#include "graph/validate.h"
#include "passes/schedule/schedule.h"
#include "runtime/executable.h"

namespace sdfuse::core {
namespace {

struct Outcome {
  Arguments arguments;
  std::vector<std::vector<double>> observed;
};

Outcome outcome_of(const Program& program, const Arguments& inputs, std::optional<std::uint64_t> shuffle_seed = {}) {
  Outcome outcome{inputs.clone(), {}};
  const HostFunction sort = [](std::vector<Array>& given) {
    std::vector<double> values = given[0].to_doubles();
    std::ranges::sort(values);
    for (std::int64_t i = 0; const double value : values) given[1].set(i++, Value::real(value));
  };
  const HostFunction observe = [&](std::vector<Array>& given) {
    for (const Array& array : given) outcome.observed.push_back(array.to_doubles());
  };
  interpret(program, outcome.arguments, {shuffle_seed, {{"sort", sort}, {"observe", observe}}});
  return outcome;
}

std::string complaint(const Program& program, const Arguments& inputs, const Outcome& expected, Tolerance tolerance) {
  try {
    validate(program);
    const Outcome actual = outcome_of(program, inputs, 1);
    if (actual.observed != expected.observed) return "the calls differ";
    const auto difference = first_difference(program, expected.arguments, actual.arguments, tolerance);
    return difference ? to_string(*difference) : "";
  } catch (const Error& error) {
    return error.what();
  }
}

std::vector<Sizes> sizes_for(const Program& program) {
  std::vector<Sizes> all = {{}};
  for (const std::string& symbol : program.symbols) {
    std::vector<std::int64_t> values = {0, 1, 2, 5};
    if (symbol == "K") values = {0, 1, 2, 7, 137};
    if (symbol == "N") values = {0, 1, 2, 11, 300};
    std::vector<Sizes> extended;
    for (Sizes sizes : all) {
      for (const std::int64_t value : values) {
        sizes[symbol] = value;
        extended.push_back(sizes);
      }
    }
    all = std::move(extended);
  }
  std::erase_if(all, [&](const Sizes& sizes) {
    std::int64_t points = 1;
    for (const auto& [symbol, size] : sizes) points *= std::max<std::int64_t>(size, 1);
    return points > 1600 ||
           std::ranges::any_of(program.assumptions, [&](const Expr& a) { return evaluate(a, sizes) == 0; });
  });
  return all;
}

// By their text, so that equal ones run once.
std::map<std::string, Program> optimized_forms(const Program& program, FpMode fp) {
  const std::vector<std::set<Rule>> switches = {
      {}, {Rule::Recompute, Rule::Tile}, {Rule::FuseDomain, Rule::Tile}, {Rule::FuseDomain, Rule::Recompute}};
  std::map<std::string, Program> forms;
  for (const Device device : {Device::Cpu, Device::Cuda}) {
    for (const std::set<Rule>& disabled : switches) {
      const Options options{.device = device, .fp = fp, .disabled = disabled, .verify_each = true};
      const Program optimized = optimize(program, options).program;
      for (const Program& form : {optimized, schedule(optimized, options).program}) forms.emplace(to_text(form), form);
    }
  }
  return forms;
}

}  // namespace

Hazard::Hazard(std::string_view text, Prepare prepare)
    : before_(parse(text)), prepare_(std::move(prepare)), optimized_(optimize(before_, {})) {
  expect_same_results(FpMode::Precise);
  expect_same_results(FpMode::Exact);
}

Arguments Hazard::inputs(const Sizes& sizes) const {
  Arguments arguments = random_inputs(before_, sizes);
  if (prepare_) prepare_(arguments);
  return arguments;
}

void Hazard::expect_same_results(FpMode fp) const {
  const Program plain = optimize(before_, {.optimize = false, .fp = fp}).program;
  const Tolerance tolerance = fp != FpMode::Exact && has_unordered_rounding(plain) ? kRoundingTolerance : Tolerance{};
  const std::map<std::string, Program> forms = optimized_forms(before_, fp);
  const std::vector<Sizes> all_sizes = sizes_for(before_);
  ASSERT_FALSE(all_sizes.empty());
  for (const Sizes& sizes : all_sizes) {
    const Arguments given = inputs(sizes);
    const Outcome expected = outcome_of(plain, given);
    for (const auto& [text, form] : forms) {
      ASSERT_EQ(complaint(form, given, expected, tolerance), "") << "at " << testing::PrintToString(sizes) << " in\n"
                                                                 << text;
    }
  }
}

Optimized Hazard::without(std::set<Rule> rules) const { return optimize(before_, {.disabled = std::move(rules)}); }

std::vector<double> Hazard::result(const std::string& name, const Sizes& sizes) const {
  return outcome_of(after(), inputs(sizes)).arguments.arrays.at(name).to_doubles();
}

Counts Hazard::counts(const Sizes& sizes) const {
  Arguments arguments = inputs(sizes);
  return interpret(after(), arguments);
}

void Hazard::expect_same_when_compiled(const std::vector<Sizes>& sizes) const {
  const Program plain = optimize(before_, {.optimize = false, .fp = FpMode::Exact}).program;
  for (const Backend backend : {Backend::Cpu, Backend::CudaEmu}) {
    const Options options{.device = backend == Backend::Cpu ? Device::Cpu : Device::Cuda, .fp = FpMode::Exact};
    const Program scheduled = schedule(optimize(before_, options).program, options).program;
    const std::unique_ptr<Executable> executable = make_executable(scheduled, options, backend);
    for (const Sizes& at : sizes) {
      Arguments arguments = inputs(at);
      const Arguments expected = interpreted(plain, arguments);
      executable->run(arguments);
      EXPECT_EQ(first_difference(before_, expected, arguments), std::nullopt)
          << "at " << testing::PrintToString(at) << " in\n"
          << to_text(scheduled);
    }
  }
}

std::set<std::string> arrays_over(const std::string& symbol, const Program& program) {
  std::set<std::string> names;
  for_each_local(program.body, [&](const ContainerPtr& local) {
    if (mentions(element_count(*local), symbol)) names.insert(stem_of(local->name));
  });
  return names;
}

int loops_over(const std::string& symbol, const Program& program) {
  int count = 0;
  for_each_node(program.body, [&](const Node& node) {
    const auto* loop = node.as<Loop>();
    count += loop != nullptr && (mentions(loop->begin, symbol) || mentions(loop->end, symbol)) ? 1 : 0;
  });
  return count;
}

testing::Matcher<const std::vector<Remark>&> Refuses(const std::string& container, const std::set<Reason>& reasons) {
  using testing::Field;
  const auto has_line = testing::Truly([](const AccessNote& access) { return access.origin.location.known(); });
  return testing::Contains(
      Field("refusal", &Remark::refusal,
            testing::Optional(
                testing::AllOf(Field("reason", &Refusal::reason, testing::AnyOfArray(reasons.begin(), reasons.end())),
                               Field("container", &Refusal::container, container),
                               Field("accesses", &Refusal::accesses, testing::ElementsAre(has_line, has_line))))));
}

void PrintTo(const Remark& remark, std::ostream* out) { *out << '\n' << to_string(remark); }

namespace {

TEST(Hazard, TriesEmptyShortAndLongColumnsWhereValid) {
  using testing::Contains;
  const std::vector<Sizes> sizes = sizes_for(parse("symbol K, N; assume N >= 1"));
  for (const std::int64_t levels : {0, 1, 2, 137}) EXPECT_THAT(sizes, Contains(Sizes{{"K", levels}, {"N", 11}}));
  EXPECT_THAT(sizes, testing::Not(Contains(Contains(testing::Pair("N", 0)))));
}

TEST(Hazard, NoticesAChangedElementOrCall) {
  const Program program = parse("inout a: f64[3]; call observe(1); call observe(2)");
  const Arguments inputs = random_inputs(program);
  const auto against = [&](std::string_view text) {
    return complaint(parse(text), inputs, outcome_of(program, inputs), {});
  };
  EXPECT_EQ(against("inout a: f64[3]; call observe(2); call observe(1)"), "the calls differ");
  EXPECT_THAT(against("inout a: f64[3]; call observe(1); call observe(2); a[2] = 0"),
              testing::StartsWith("a[2] is 0.0"));
}

}  // namespace
}  // namespace sdfuse::core
