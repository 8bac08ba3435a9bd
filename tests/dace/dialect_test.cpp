#include <cmath>

#include "tests/dace/sdfg_text.h"

// The expected values are those of Python, of gfortran, and of the C++ that DaCe generates.
namespace sdfuse::core::sdfg_text {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string kPythonMark = typed("SDFGState", "", R"("label": "assign_3_4")");
const std::string kFortranMark = typed("SDFGState", "", R"("label": "_state_l3_c4")");

/// Data for an expression, and `o` for its value.
const Texts kOperands = {data("Scalar", "a", "int32", "1"), data("Scalar", "b", "int32", "1"),
                         data("Scalar", "x", "float64", "1"), array("o", "1")};

double value_of(const Program& program, double a, double b, double x) {
  const Arguments given{{},
                        {{"a", Array::of(Type::I32, {}, {a})},
                         {"b", Array::of(Type::I32, {}, {b})},
                         {"x", Array::of(Type::F64, {}, {x})}}};
  return interpreted(program, complete_arguments(program, given)).arrays.at("o").to_doubles().at(0);
}

/// Evaluates the expression in a tasklet, and expects the same of it on a transition.
struct Source {
  Texts marks;
  std::string version = "1.0.2";
  LoadOptions options = {};

  Program with(const Texts& blocks, Texts transitions) const {
    Texts all = blocks;
    for (const std::string& mark : marks) {
      transitions.push_back(go(static_cast<int>(all.size()) - 1, static_cast<int>(all.size())));
      all.push_back(mark);
    }
    return imported(stamped(version, sdfg(kOperands, all, transitions, R"("symbols": {"s": "float64"})")), options);
  }

  double operator()(const std::string& text, double a = 0, double b = 0, double x = 0) const {
    const Table inputs = {{"a", "a[0]"}, {"b", "b[0]"}, {"x", "x[0]"}};
    const double value = value_of(with({compute("y = " + text, inputs, {{"y", "o[0]"}})}, {}), a, b, x);
    const Program by_symbol = with({kEmpty, compute("y = s", {}, {{"y", "o[0]"}})}, {go(0, 1, "", {{"s", text}})});
    EXPECT_EQ(value_of(by_symbol, a, b, x), value) << text;
    return value;
  }
};
const Source kPython{{kPythonMark}};
const Source kFortran{{kFortranMark}};
const Source kApi{};

std::vector<double> in_each(const std::string& text, double a, double b, double x = 0) {
  return {kPython(text, a, b, x), kFortran(text, a, b, x), kApi(text, a, b, x)};
}

TEST(DaceDialect, ASymbolThatIsDeclaredRealMayBeASubscript) {
  const Program program =
      kFortran.with({kEmpty, compute("y = 7", {}, {{"y", "o[Max(0, s)]"}})}, {go(0, 1, "", {{"s", "a"}})});
  EXPECT_EQ(value_of(program, -3, 0, 0), 7);
}

TEST(DaceDialect, AnExpressionMeansWhatItsSourceMeant) {
  EXPECT_THAT(in_each("a / b", 7, 2), ElementsAre(3.5, 3, 3));
  EXPECT_THAT(in_each("x * (a / b)", -7, 2, 0.5), ElementsAre(-1.75, -1.5, -1.5));
  EXPECT_THAT(in_each("1 if (a / 2) * 2 == a else 0", 7, 0), ElementsAre(1, 0, 0));
  EXPECT_THAT(in_each("int_floor(a, b)", -3, 2), ElementsAre(-2, -1, -2));
  EXPECT_THAT(in_each("a % b", -3, 2), ElementsAre(1, -1, -1));
  EXPECT_THAT(in_each("Mod(a, b)", 3, -2), ElementsAre(-1, 1, 1));
  EXPECT_THAT(in_each("round(x)", 0, 0, -2.5), ElementsAre(-2, -3, -3));
  EXPECT_THAT(in_each("float(x)", 0, 0, 0.1), ElementsAre(0.1, 0.1F, 0.1F));
  EXPECT_THAT(in_each("a ** b", 2, -3), ElementsAre(0.125, 0, 0.125));
  EXPECT_THAT(in_each("a ** b", -1, -3), ElementsAre(-1, -1, -1));
}

TEST(DaceDialect, SomeMeanTheSameInAll) {
  EXPECT_THAT(in_each("Min(1, x)", 0, 0, 0.5), testing::Each(0.5));
  EXPECT_THAT(in_each("Max(a, 0, x)", 1, 0, 1.5), testing::Each(1.5));
  EXPECT_THAT(in_each("x ** (1/2)", 0, 0, 2.25), testing::Each(1.5));
  EXPECT_THAT(in_each("a // b", -3, 2), testing::Each(-2));
  EXPECT_THAT(in_each("SymExpr(a, 9)", 4, 0), testing::Each(4));
  EXPECT_THAT(in_each("((a > 0) is True) + 2 * ((b > 0) is not False)", 1, 0), testing::Each(1));
}

TEST(DaceDialect, TruncationIsRightForEverySignAndTheLeastInteger) {
  for (const int a : {INT32_MIN, -7, -6, 0, 6, 7, INT32_MAX}) {
    for (const int b : {INT32_MIN, -3, 1, 3}) {
      const int quotient = a / b;
      EXPECT_EQ(kFortran("a / b", a, b), quotient) << a << ", " << b;
      EXPECT_EQ(kFortran("Mod(a, b)", a, b), a % b) << a << ", " << b;
    }
  }
}

TEST(DaceDialect, TheNewestDaceSpellsEachRemainderOut) {
  for (const Texts& marks : {Texts{kPythonMark}, Texts{kFortranMark}, Texts{kPythonMark, kFortranMark}}) {
    const Source source{marks, "2.0.0b2"};
    for (const char* text : {"0 + a % b", "CMod(a, b)", "FtnMod(a, b)"}) EXPECT_EQ(source(text, -3, 2), -1) << text;
    for (const char* text : {"Mod(a, b)", "PyMod(a, b)", "FtnModulo(a, b)"}) EXPECT_EQ(source(text, -3, 2), 1) << text;
  }
  EXPECT_EQ((Source{{kPythonMark}, "2.0.0a6"}("a % b", -3, 2)), 1);
}

TEST(DaceDialect, FortransIntrinsics) {
  EXPECT_EQ(kFortran("Modulo(a, b)", -3, 2), 1);
  EXPECT_EQ(kFortran("Modulo_float(x, 2.0)", 0, 0, -2.75), 1.25);
  EXPECT_EQ(kFortran("Mod_float(x, 2.0)", 0, 0, -2.75), -0.75);
  EXPECT_EQ(kFortran("iround(x)", 0, 0, 2.5), 3);
  EXPECT_EQ(kFortran("iround(x) / 2", 0, 0, -2.5), -1);
  EXPECT_EQ(kFortran("__dace_sign(a, b)", 3, -1), -3);
  EXPECT_EQ(kFortran("__dace_sign(2.0, x)", 0, 0, -0.0), -2);
  for (const double x : {0.0, 1.0, -0.75, 8.0, std::nextafter(8.0, 0.0), 1e-300, 1e308}) {
    int exponent = 0;
    std::frexp(x, &exponent);
    EXPECT_EQ(kFortran("frexp(x)", 0, 0, x), exponent) << x;
  }
  EXPECT_EQ(kFortran("math.gamma(x)", 0, 0, 5), 24);
}

TEST(DaceDialect, AFileThatCannotTellNeedsTheOptionOnlyWhereItMatters) {
  Source both{{kPythonMark, kFortranMark}};
  EXPECT_EQ(both("x / b + a ** 2", 3, 2, 1), 9.5);
  for (const char* text : {"a / b", "a % b", "Mod(a, b)", "round(x)", "float(x)", "a ** b"})
    EXPECT_THAT([&] { both(text); }, FailsWith("say it with --source-language")) << text;
  both.options.source_language = SourceLanguage::Python;
  EXPECT_EQ(both("a % b", -3, 2), 1);
  both.options.source_language = SourceLanguage::Fortran;
  EXPECT_EQ(both("a % b", -3, 2), -1);
}

TEST(DaceDialect, AWrappedSubscriptNeedsToKnowItsSource) {
  const std::string rotation = sdfg({array("a", "N"), array("b", "N")},
                                    {mapped("j", "0..N - 1", "y = x", {{"x", "a[Mod(j - 1, N)]"}}, {{"y", "b[j]"}})});
  EXPECT_THAT([&] { imported(rotation, {}); }, FailsWith("--source-language"));
  EXPECT_THAT(imported(rotation), HasBody("map j in 0:N { b[j] = a[(j - 1) % N] }"));
}

TEST(DaceDialect, FortranTruncatesInSubscripts) {
  const Program program = imported(sdfg({array("a", "9"), array("b", "9")},
                                        {mapped("j", "-4..4", "y = x", {{"x", "a[j/2 + 4]"}}, {{"y", "b[j + 4]"}})}),
                                   {.source_language = SourceLanguage::Fortran});
  EXPECT_THAT(program,
              ComputesSameAs(parse("in a: f64[9]; out b: f64[9]; map j in -4:5 { b[j + 4] = a[i64(j / 2) + 4] }")));
}

TEST(DaceDialect, CartesianGt4pyWritesItsRemainderAsFmod) {
  State state;
  const int tasklet = state.node(
      "Tasklet", R"("out_connectors": {"gtOUT__o": null}, "code": )" + code("gtOUT__o = dace.math.fmod(v, 2.0)"));
  state.wire(tasklet, {{"v", "x[0]"}}, {{"gtOUT__o", "o[0]"}});
  EXPECT_EQ(value_of(imported(sdfg(kOperands, {state.json()}), {}), 0, 0, -0.5), 1.5);
  EXPECT_EQ(kApi("fmod(x, 2.0)", 0, 0, -0.5), -0.5);
}

/// `s = first`, then `s = next`, then `o[0] = result`. `k` holds one element of the same type as `s`.
double symbol_after(const std::string& type, double k, const std::string& next, const std::string& result = "s") {
  const Program program = imported(sdfg(
      {data("Array", "k", type, "1"), array("o", "1")}, {kEmpty, kEmpty, kEmpty, compute("y = r", {}, {{"y", "o[0]"}})},
      {go(0, 1, "", {{"s", "k[0]"}}), go(1, 2, "", {{"s", next}}), go(2, 3, "", {{"r", result}})},
      R"("symbols": )" + object({{"s", type}, {"r", "float64"}})));
  const Arguments inputs = complete_arguments(program, {{}, {{"k", Array::of(program.arguments[0]->type, {1}, {k})}}});
  return interpreted(program, inputs).arrays.at("o").to_doubles().at(0);
}

TEST(DaceSymbols, KeepTheirTypesAndSigns) {
  EXPECT_EQ(symbol_after("uint32", 4000000000, "s * 1664525 + 1013904223"), 4056939359);
  EXPECT_EQ(symbol_after("uint32", 0, "s", "s - 1 > 5"), 1);
  EXPECT_EQ(symbol_after("uint32", 0, "(s - 1) // 2"), 2147483647);
  EXPECT_EQ(symbol_after("uint64", 0, "s - 1"), 0x1p64);
  EXPECT_EQ(symbol_after("uint64", 0, "s - 1", "s >> 63"), 1);
  EXPECT_EQ(symbol_after("int32", INT32_MAX, "s + 1"), INT32_MIN);
  EXPECT_EQ(symbol_after("int32", 65536, "s", "s * s == 0"), 1);
  EXPECT_EQ(symbol_after("uint8", 200, "s + 100"), 44);
  EXPECT_EQ(symbol_after("int8", -100, "s", "(s < k[0] + 1) + (k[0] < 0) + s * s"), 10002);
  EXPECT_EQ(symbol_after("int64", 65536, "s * s"), 0x1p32);
}

TEST(DaceSymbols, ALoopBetweenNarrowBoundsStillCounts) {
  for (const std::string type : {"int32", "uint32"}) {
    const Program program =
        imported(sdfg({data("Array", "k", type, "2"), array("a", "N")},
                      {loop("j = k[0]", "j < k[1]", "j = j + 1", {compute("y = 1.0", {}, {{"y", "a[j]"}})})}, {},
                      R"("symbols": )" + object({{"j", type}, {"N", "int32"}})));
    EXPECT_THAT(program, HasBody("for j in i64(k[0]):i64(k[1]) { a[j] = 1.0 }"));
  }
}

TEST(DaceSymbols, AFloorThatDaceDroppedIsPutBackWithAWarning) {
  const std::string graph = sdfg(kOperands, {kEmpty, compute("y = c", {}, {{"y", "o[0]"}})},
                                 {go(0, 1, "", {{"c", "3 - 2 * x"}})}, R"("symbols": {"c": "int64"})");
  EXPECT_EQ(value_of(imported(stamped("2.0.0b2", graph)), 0, 0, -0.25), 5);
  EXPECT_THAT(warnings_of(stamped("2.0.0b2", graph)),
              ElementsAre(HasSubstr("'c = 3 - 2 * x' alike for floor and ceil")));
  EXPECT_EQ(value_of(imported(stamped("1.0.2", graph)), 0, 0, -0.25), 3);
  EXPECT_THAT(warnings_of(stamped("1.0.2", graph)), testing::IsEmpty());
}

TEST(DaceSymbols, AQuotientThatDaceMayHaveSpreadGetsAWarning) {
  const std::string graph =
      sdfg(kOperands, {kFortranMark, compute("y = c", {}, {{"y", "o[0]"}})},
           {go(0, 1, "", {{"c", "(int_floor(a, 2) + int_floor(b, 2))"}})}, R"("symbols": {"c": "int32"})");
  Texts warnings;
  const Program program =
      imported(stamped("2.0.0b2", graph), {.warn = [&](const std::string& text) { warnings.push_back(text); }});
  EXPECT_EQ(value_of(program, 3, 5, 0), 3);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("alike for (a + b) / 2 and a / 2 + b / 2")));
}

}  // namespace
}  // namespace sdfuse::core::sdfg_text
