#include "tests/fortran/cases.h"

#include <algorithm>

#include "passes/optimize.h"
#include "runtime/compare.h"
#include "runtime/interpreter.h"
#include "runtime/random.h"

namespace sdfuse::core::fortran {
namespace {

namespace fs = std::filesystem;

// A few roundings, for whole powers, which gfortran multiplies out in an order of its own.
constexpr Tolerance kLastBits{.f32 = 3e-7, .f64 = 1e-15};

std::string include_flag() { return "-I" + fs::absolute(kSources).string(); }

fs::path compiled(const Workshop& workshop, const fs::path& file) {
  // Linked to nothing that a sanitizer would have to load first, and with no arithmetic left to the library.
  const ProcessResult result =
      workshop.run(fortran_compiler(), {"-w", "-ffree-line-length-none", "-ffp-contract=off", "-shared", "-fPIC",
                                        include_flag(), fs::absolute(file), "-o", "cases.so"});
  if (result.status != 0) throw Error(result.output);
  return workshop.path() / "cases.so";
}

Arguments inputs_for(std::uint64_t seed) {
  Random random(seed);
  const auto between = [&](std::int64_t low, std::int64_t high) { return low + random.below(high - low + 1); };
  const std::int64_t n = between(5, 7);
  const std::int64_t m = between(4, 6);
  Arguments inputs{.sizes = {{"n", n}, {"m", m}}};
  const auto add = [&](const char* name, Type type, const Extents& shape) {
    Array& array = inputs.arrays.try_emplace(name, type, shape).first->second;
    for (std::int64_t i = 0; i < array.size(); ++i)
      array.set(
          i, convert(is_float(type) ? Value::real(2 * random.fraction() - 1) : Value::integer(between(-9, 9)), type));
  };
  for (const char* name : {"x", "s"}) add(name, Type::F64, {});
  for (const char* name : {"a", "b"}) add(name, Type::F64, {m, n});
  add("c", Type::F64, {m + 1, n});
  add("r", Type::F32, {n});
  add("ia", Type::I32, {m, n});
  add("j", Type::I32, {});
  inputs.sizes["j"] = inputs.arrays.at("j").get(0).as_int();
  inputs.arrays.emplace("flag", Array::scalar(Value::boolean(seed % 2 == 0)));
  inputs.arrays.emplace("sdfuse_deferred", Array::scalar(convert(Value::integer(0), Type::I32)));
  return inputs;
}

}  // namespace

void WithCompiler::SetUp() {
  WithFolder::SetUp();
  try {
    fortran_compiler();
  } catch (const Error&) {
    GTEST_SKIP() << "gfortran is not installed";
  }
}

Importer importer_of(const fs::path& file) {
  const Workshop workshop;
  const std::string compiler = fortran_compiler();
  return read_files({{file}, compiler, {include_flag()}, workshop.path(), [&](const std::vector<std::string>& words) {
                       const ProcessResult result = workshop.run(compiler, words);
                       return std::pair(result.status == 0, result.output);
                     }});
}

Cases::Cases(const fs::path& file) : import_(importer_of(file)), compiled_(compiled(workshop_, file)) {}

std::string Cases::difference(const std::string& name, std::uint64_t seed, bool optimizes) const {
  const Program program = import_(name).program;
  const Arguments inputs = inputs_for(seed);
  // First, since only the interpreter survives a subscript that is out of bounds.
  Arguments read = inputs.clone();
  interpret(program, read);

  Arguments expected = inputs.clone();
  const auto at = [&](const char* argument) -> void* { return expected.arrays.at(argument).data(); };
  auto n = static_cast<std::int32_t>(inputs.sizes.at("n"));
  auto m = static_cast<std::int32_t>(inputs.sizes.at("m"));
  auto flag = static_cast<std::int32_t>(inputs.arrays.at("flag").get(0).as_int());
  using Case = void(void*, void*, void*, void*, void*, void*, void*, void*, void*, void*, void*);
  compiled_.function<Case>("__cases_MOD_" + name)(&n, &m, at("x"), &flag, at("a"), at("b"), at("c"), at("r"), at("ia"),
                                                  at("s"), at("j"));
  if (const auto first = first_difference(program, expected, read, kLastBits)) return "as read, " + to_string(*first);
  const bool writes_j = std::ranges::count(program.arguments, "j", &Container::name) > 0;
  if (!writes_j && expected.arrays.at("j").get(0).as_int() != inputs.sizes.at("j")) return "j is taken for a constant";
  if (!optimizes) return "";

  Arguments optimized = inputs.clone();
  const Options options{.device = seed % 4 < 2 ? Device::Cpu : Device::Cuda, .fp = FpMode::Exact};
  interpret(optimize(program, options).program, optimized, {.shuffle_seed = seed});
  const auto first = first_difference(program, read, optimized);
  return first ? "once optimized, " + to_string(*first) : "";
}

}  // namespace sdfuse::core::fortran
