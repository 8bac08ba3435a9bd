#include <gmock/gmock.h>

#include <complex>

#include "io/file.h"
#include "io/npy/npy.h"
#include "sdfuse/sdfuse.h"
#include "tests/io/scratch.h"

namespace sdfuse {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Complex = std::complex<double>;

// Every later release must open both files. Never regenerate them.
constexpr const char* kText = "tests/io/fixtures/version-1-foreign.sfg";
constexpr const char* kJson = "tests/io/fixtures/version-1-foreign.json";

auto fails_with(const std::string& part) { return testing::ThrowsMessage<Error>(HasSubstr(part)); }

TEST(ForeignSource, SurvivesBothFormatsAndOptimization) {
  const std::string text = core::read_file(kText);
  EXPECT_EQ(Program::load(kText).to_text(), text);
  EXPECT_EQ(Program::load(kJson).to_text(), text);
  EXPECT_EQ(Program::parse(optimize(Program::load(kText)).to_json()).to_text(), text);
}

TEST(ForeignSource, NeedsTheOptionOnEveryPathToACompiler) {
  const Program program = Program::load(kText);
  for (const Target target : {Target::Cpu, Target::Interpreter, Target::CudaEmulated}) {
    EXPECT_THAT([&] { const Executable built(program, {.target = target}); }, fails_with("--allow-foreign-source"));
    EXPECT_THAT([&] { check(program, {.target = target}); }, fails_with("--allow-foreign-source"));
  }
  EXPECT_THAT([&] { emit(program); }, fails_with("--allow-foreign-source"));
  EXPECT_THAT([&] { emit(program, {.target = Target::Cuda, .allow_foreign_source = true}); },
              fails_with("use the target cpu or interp"));
}

TEST(ForeignSource, RunsWithTheOption) {
  const Program program = Program::load(kJson);
  for (const char* target : {"cpu", "interp"}) {
    Options options;
    set_option(options, "target", target);
    set_option(options, "allow-foreign-source", "1");
    std::vector<Complex> z = {{1, 2}, {3, 4}};
    Arguments arguments;
    arguments.bind("z", {z.data(), Type::F64, {2, 2}});
    arguments.set("gain", 10.0);
    Executable(program, options).run(arguments);
    EXPECT_THAT(z, ElementsAre(Complex(10, -20), Complex(30, -40)));
    EXPECT_TRUE(check(program, options).passed);
  }
}

TEST(ForeignSource, OwnsItsFunctions) {
  const Options options{.target = Target::Interpreter, .allow_foreign_source = true};
  Arguments arguments;
  arguments.set_function("amplify", [](const std::vector<ArrayView>&) {});
  EXPECT_THAT([&] { Executable(Program::load(kText), options).run(arguments); },
              fails_with("defines 'amplify' itself"));
  EXPECT_THAT(
      [&] { const Executable built(Program::parse("program p; foreign f { `` }; call f(1); call f(1.0)"), options); },
      fails_with("'f' is called with other types"));
}

TEST(Conversion, KeepsIndicesThatSiblingsShare) {
  const Program program =
      Program::parse("program p; out a: f64[3]; for i in 0:3 { a[i] = 1.0 }; for i in 0:3 { a[i] = 2.0 }");
  EXPECT_EQ(optimize(program, {.optimize = false}).to_json(), program.to_json());
}

TEST(ForeignSource, IsValidated) {
  EXPECT_THAT([] { Program::parse("program p; foreign `a b` { `` }"); }, fails_with("must be a C identifier"));
  EXPECT_THAT([] { Program::parse("program p; foreign f {}"); }, fails_with("names functions but has no text"));
  EXPECT_THAT([] { Program::parse("program p; foreign { word }"); }, fails_with("a line of source in backticks"));
  EXPECT_THAT([] { Program::parse("program p; in z: f64[3] complex"); }, fails_with("a last extent of 2"));
}

using ComplexArguments = core::WithFolder;

TEST_F(ComplexArguments, PassThroughComplexNpyFiles) {
  const Program program =
      Program::parse("program p; symbol N; inout z: f64[N, 2] complex; map i in 0:N { z[i, 1] = 7.0 }");
  EXPECT_TRUE(program.parameters()[0].is_complex);
  const std::vector<Complex> z = {{1, 2}, {3, 4}, {5, 6}};
  core::write_npy(folder / "z.npy", core::Type::F64, {3, 2}, std::as_bytes(std::span(z)), true);
  Arguments arguments = Arguments::load(program, folder);
  Executable(program, {.target = Target::Interpreter}).run(arguments);
  arguments.save(program, folder);
  const std::string saved = core::read_file(folder / "z.npy");
  EXPECT_THAT(saved, HasSubstr("'<c16', 'fortran_order': False, 'shape': (3,)"));
  const std::vector<Complex> expected = {{1, 7}, {3, 7}, {5, 7}};
  EXPECT_THAT(saved, testing::EndsWith(std::string(reinterpret_cast<const char*>(expected.data()), 48)));

  EXPECT_THAT([&] { Arguments::load(Program::parse("program p; in z: f64[3, 2]"), folder); },
              fails_with("is complex, but the argument is real"));
  core::write_npy(folder / "z.npy", core::Type::F64, {3, 2}, std::as_bytes(std::span(z)));
  EXPECT_THAT([&] { Arguments::load(program, folder); }, fails_with("is real, but the argument is complex"));
}

}  // namespace
}  // namespace sdfuse
