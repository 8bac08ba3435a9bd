// Runs a range of seeds, and prints each failure and how often each rule fired. See docs/testing.md.
#include <fmt/core.h>

#include <cstdio>
#include <ctime>
#include <stdexcept>

#include "tests/fuzz/check.h"

namespace sdfuse::core::fuzz {
namespace {

constexpr const char* kUsage = R"(usage: sdfuse_fuzz FIRST COUNT [OPTION ...]
  --print          print the programs and check nothing
  --validity       check only that the generated programs are valid
  --compile N      also compile and run every Nth program
  --skip CHECK     leave out result, round-trip, determinism, fixpoint or schedule
  --no-shrink      give only the seed and message of a failure
  --trace          print each seed before it runs, to find one that crashes
)";

struct Request {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  std::uint64_t compile_every = 0;
  std::set<Check> checks{Check::Result, Check::RoundTrip, Check::Determinism, Check::Fixpoint, Check::Schedule};
  std::set<std::string> flags;
};

Request parse_request(const std::vector<std::string>& words) {
  Request request{std::stoull(words.at(0)), std::stoull(words.at(1))};
  for (std::size_t i = 2; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (word == "--compile") {
      request.compile_every = std::stoull(words.at(++i));
    } else if (word == "--skip") {
      request.checks.erase(checks_by_name().at(words.at(++i)));
    } else if (word == "--print" || word == "--validity" || word == "--no-shrink" || word == "--trace") {
      request.flags.insert(word);
    } else {
      throw std::invalid_argument(word);
    }
  }
  return request;
}

/// Returns whether the seed passes.
bool run_seed(const Request& request, std::uint64_t seed, std::map<Rule, int>& fired) {
  const Trial trial = make_trial(seed);
  if (request.flags.contains("--print")) {
    fmt::print("{}\n", to_string(trial));
    return true;
  }
  if (request.flags.contains("--validity")) {
    const std::optional<std::string> flaw = find_flaw(trial);
    if (flaw) fmt::print("seed {}: {}\n", seed, *flaw);
    return !flaw;
  }
  std::set<Check> checks = request.checks;
  if (request.compile_every != 0 && seed % request.compile_every == 0) checks.insert(Check::Compiled);
  const Verdict verdict = run_checks(trial, checks);
  for (const Rule rule : verdict.applied) ++fired[rule];
  if (!verdict.failure) return true;
  if (request.flags.contains("--no-shrink")) {
    const std::string text = report(trial, *verdict.failure);
    fmt::print("seed {}: {}\n", seed, text.substr(2, text.find('\n') - 2));
  } else {
    const auto [small, failure] = shrink(trial, *verdict.failure);
    fmt::print("{}\n", report(small, failure));
  }
  return false;
}

int run(const Request& request) {
  std::map<Rule, int> fired;
  int failures = 0;
  for (std::uint64_t seed = request.first; seed < request.first + request.count; ++seed) {
    if (request.flags.contains("--trace")) fmt::print(stderr, "seed {}\n", seed);
    failures += run_seed(request, seed, fired) ? 0 : 1;
    std::fflush(stdout);
  }
  if (!fired.empty()) {
    for (const RuleInfo& rule : all_rules())
      fmt::print("# {:<12} fired in {:>6} programs\n", rule.name, fired[rule.rule]);
  }
  const double milliseconds = 1000.0 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  fmt::print("# {} programs, {} failed, {:.1f} ms of CPU each (without the compiler)\n", request.count, failures,
             milliseconds / static_cast<double>(std::max<std::uint64_t>(request.count, 1)));
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace sdfuse::core::fuzz

int main(int argc, char** argv) {
  namespace fuzz = sdfuse::core::fuzz;
  fuzz::Request request;
  try {
    request = fuzz::parse_request({argv + 1, argv + argc});
  } catch (const std::logic_error&) {
    fmt::print(stderr, "{}", fuzz::kUsage);
    return 2;
  }
  return fuzz::run(request);
}
