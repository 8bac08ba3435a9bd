#include "tests/support/api_helpers.h"

namespace sdfuse {
namespace {

using testing::ElementsAre;

constexpr const char* kRowSums = R"(program p; symbol N; inout a: f64[2, N]
  foreign accumulate {
    `extern "C" void accumulate(int64_t n, double* a) { for (int64_t j = 0; j < n; ++j) a[n + j] += a[j]; }`
  }
  for step in 0:2 { call accumulate(N, inout a) })";

TEST(Layouts, ColumnsOfOneTableDoNotOverlap) {
  const Program program =
      Program::parse("program p; symbol N; in x: f64[N]; out y: f64[N]; map i in 0:N { y[i] = -x[i] }")
          .with_layout("x", Layout::Strided)
          .with_layout("y", Layout::Strided);
  for (const Target target : {Target::Cpu, Target::CudaEmulated, Target::Interpreter}) {
    const Executable executable(program, {.target = target});
    std::vector<double> table = {1, 0, 2, 0, 3, 0, 0};
    Arguments arguments;
    arguments.bind("x", {table.data(), Type::F64, {3}, {2}});
    arguments.bind("y", {table.data() + 1, Type::F64, {3}, {2}});
    executable.run(arguments);
    EXPECT_THAT(table, ElementsAre(1, -1, 2, -2, 3, -3, 0));
    arguments.bind("y", {table.data() + 2, Type::F64, {3}, {2}});
    EXPECT_THAT([&] { executable.run(arguments); }, FailsWith("'x' and 'y' overlap"));
  }
}

TEST(Layouts, ForeignSourceSeesTheDeclaredOne) {
  const Program program =
      Program::parse(kRowSums).with_layout("a", Layout::RowMajor).with_layout("a", Layout::ColumnMajor);
  for (const Target target : {Target::Cpu, Target::Interpreter}) {
    std::vector<double> columns = {1, 10, -1, 2, 20, -1, 3, 30};
    Arguments arguments;
    arguments.bind("a", {columns.data(), Type::F64, {2, 3}, {1, 3}});
    Executable(Program::parse(program.to_text()), {.target = target, .allow_foreign_source = true}).run(arguments);
    EXPECT_THAT(columns, ElementsAre(1, 12, -1, 2, 24, -1, 3, 36));
  }
}

TEST(Layouts, ACopyWouldHideAliasesFromForeignSource) {
  const Program program = Program::parse(R"(program p; inout a, b: f64[2] may_alias
    foreign both { `extern "C" void both(double*, double*) {}` }
    call both(inout a, inout b))");
  EXPECT_THAT([&] { program.with_layout("a", Layout::Strided); }, FailsWith("'a' must keep its layout"));
}

}  // namespace
}  // namespace sdfuse
