#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "io/dace/format/statements.h"

namespace sdfuse::core::dace {
namespace {

struct Procedure {
  std::string_view name;
  std::size_t operands;  ///< The arguments, and then the target if there is one.
  bool returns;
  std::string_view code;  ///< {0} to {3} are the operands, and {4} is the prefix.
};

constexpr auto kProcedures = std::to_array<Procedure>({
    {"gcd", 3, true, R"(
{4}a, {4}b = abs({0}) + 0 * ({1}), abs({1}) + 0 * ({0})
while {4}b != 0:
  {4}a, {4}b = {4}b, py_mod({4}a, {4}b)
{2} = {4}a)"},
    {"lcm", 3, true, R"(
{4}d = gcd({0}, {1})
{2} = abs(({0}) // {4}d * ({1})))"},
    {"py_divmod", 4, false, "{2}, {3} = ({0}) // ({1}), py_mod({0}, {1})"},
    {"np_modf", 3, false, "{1}, {2} = copysign(0 if isinf({0}) else ({0}) - trunc({0}), {0}), trunc({0})"},
    // The logarithm may be off by one next to a power of two.
    {"np_frexp", 3, false, R"(
{4}x, {4}e = f64({0}), 0
if {4}x != 0 and isfinite({4}x):
  {4}e = i64(floor(log2(abs({4}x)))) + 1
  {4}m = abs(ldexp({4}x, -{4}e))
  {4}e += 1 if {4}m >= 1 else -1 if {4}m < 0.5 else 0
{1}, {2} = ldexp({4}x, -{4}e), {4}e)"},
});

}  // namespace

std::optional<std::string> procedure_code(const CallText& call, const std::string& target, const std::string& prefix) {
  std::vector<std::string> operands = call.arguments;
  if (!target.empty()) operands.push_back(target);
  const auto* procedure = std::ranges::find_if(kProcedures, [&](const Procedure& known) {
    return known.name == call.function && known.operands == operands.size() && known.returns != target.empty();
  });
  if (procedure == kProcedures.end()) return std::nullopt;
  operands.resize(4);
  return fmt::format(fmt::runtime(procedure->code), operands[0], operands[1], operands[2], operands[3], prefix);
}

}  // namespace sdfuse::core::dace
