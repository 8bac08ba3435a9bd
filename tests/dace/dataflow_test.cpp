#include "graph/print.h"
#include "tests/dace/sdfg_text.h"

namespace sdfuse::core::sdfg_text {
namespace {

/// `b[0] = <text>`, where x is a float, n an int32 and u a uint8.
Program value_of(const std::string& text, const std::string& result_type = "float64") {
  return imported(sdfg({array("a", "1"), data("Array", "k", "int32", "1"), data("Array", "c", "uint8", "1"),
                        data("Array", "b", result_type, "1")},
                       {compute("out = " + text, {{"x", "a[0]"}, {"n", "k[0]"}, {"u", "c[0]"}}, {{"out", "b[0]"}})}));
}

double result_of(const std::string& text, double x, int n = 0, const std::string& result_type = "float64") {
  const Program program = value_of(text, result_type);
  Arguments inputs = random_inputs(program);
  inputs.arrays["a"].set(0, Value::real(x));
  inputs.arrays["k"].set(0, Value::integer(n));
  inputs.arrays["c"].set(0, Value::integer(200));
  return interpreted(program, inputs).arrays.at("b").to_doubles()[0];
}

TEST(DaceTasklets, DivisionAndRemainderRoundDown) {
  EXPECT_EQ(result_of("n // 2", 0, -3), -2);
  EXPECT_EQ(result_of("n % 2", 0, -3), 1);
  EXPECT_EQ(result_of("int_floor(n, 2) + Mod(n, 2)", 0, -3), -1);
  EXPECT_EQ(result_of("py_floor(x, 2.0)", -3), -2);
}

TEST(DaceTasklets, SlashDividesIntegersOnlyWhereNoFloatTakesPart) {
  EXPECT_EQ(result_of("n / 2 * 2", 0, -3, "int32"), -2);
  EXPECT_EQ(result_of("dace.float64(n) / 2 * 2", 0, 3, "int32"), 3);
  EXPECT_EQ(result_of("x ** (1 / 2)", 9), 3);
}

TEST(DaceTasklets, RoundingFunctions) {
  EXPECT_EQ(result_of("round(x)", -2.5), -2);
  EXPECT_EQ(result_of("round(x)", 0.49999999999999994), 0);
  EXPECT_EQ(result_of("nearbyint(x) + rint(x)", 2.5), 4);
  EXPECT_EQ(result_of("dace.math.ifloor(x) & 7", -2.5), 5);
}

TEST(DaceTasklets, CastsMayNameTheTypesOfC) {
  EXPECT_EQ(result_of("int64_t(x) + uint8_t(n)", 2.5, 257), 3);
  EXPECT_EQ(result_of("float32(x)", 0.1), double{0.1F});
  EXPECT_EQ(result_of("double(x)", 0.1), 0.1);
}

TEST(DaceTasklets, AnAnnotationGivesAVariableItsType) {
  EXPECT_EQ(result_of("0\nout: dace.float64\nt: dace.float64\nt = n\nt = t + x\nout = t", 0.5, 2), 2.5);
  EXPECT_EQ(result_of("0\nt: dace.int32 = x\nout = t", 2.75), 2);
  EXPECT_THAT([] { value_of("0\nt: dace.float16 = x"); }, FailsWith("the type 'dace.float16' of the variable 't'"));
}

TEST(DaceTasklets, LoopsBreakAndContinue) {
  const std::string code = "0\nfor i in range(n, 0, -2):\n  if i == 7: continue\n  if i < 2: break\n  out += i * x";
  EXPECT_EQ(result_of(code, 0.5, 9), 8.5);
  EXPECT_EQ(result_of("0\nwhile x > 1: x /= 2; out += 1", 9), 4);
}

TEST(DaceTasklets, PowersOfTwoCoverTheWholeRange) {
  EXPECT_EQ(result_of("ldexp(x, n)", 0x1p-1074, 2097), 0x1p1023);
  EXPECT_EQ(result_of("ldexp(x, n)", 0x1.8p1023, -2097), 0x1p-1073);
  EXPECT_EQ(result_of("0\nnp_frexp(x, m, e)\nout = e + m", 0x1.8p-1070), -1069 + 0.75);
  EXPECT_EQ(result_of("0\nnp_frexp(x, m, e)\nout = e", 0x1.fffffffffffffp99), 100);
}

TEST(DaceTasklets, FortransBitFunctionsAndRemainder) {
  EXPECT_EQ(result_of("bitwise_extract(n, 29, 3) + bitwise_test(n, 31)", 0, -1), 8);
  EXPECT_EQ(result_of("bitwise_set(bitwise_clear(bitwise_shift(n, 1), 2), 0)", 0, 7), 11);
  EXPECT_EQ(result_of("CMod(n, 4) * 10 + PyMod(n, 4)", 0, -7), -29);
}

TEST(DaceTasklets, ANegativePowerOfAnIntegerIsAFraction) {
  EXPECT_EQ(result_of("x * 2 ** (-int64(n) - 1)", 3, 1), 0.75);
}

TEST(DaceTasklets, SmallWholePowersAreProducts) {
  EXPECT_THAT(value_of("x ** dace.float64(2)"), HasBody("b[0] = a[0] ** 2"));
  EXPECT_THAT(value_of("x ** 0.5"), HasBody("b[0] = sqrt(a[0])"));
  EXPECT_THAT(value_of("x ** 1.5"), HasBody("b[0] = a[0] ** 1.5"));
}

TEST(DaceTasklets, KnowUfuncsAndConstants) {
  EXPECT_EQ(result_of("sign_numpy_2(x)", -0.3), -1);
  EXPECT_EQ(result_of("heaviside(x, 0.25)", 0), 0.25);
  EXPECT_EQ(result_of("isinf(1.0 / x)", 0), 1);
  EXPECT_EQ(result_of("bitwise_and(n, 6i32)", 0, 3), 2);
  EXPECT_DOUBLE_EQ(result_of("math.cos(math.pi)", 0), -1);
  EXPECT_EQ(result_of("u + u", 0), 400);
  EXPECT_EQ(result_of("decltype(out)(x) * 2", 1.5, 0, "int32"), 2);
}

TEST(DaceTasklets, AMinimumHasTheCommonTypeOfItsOperands) {
  EXPECT_EQ(result_of("Min(1, x)", 0.5), 0.5);
  EXPECT_EQ(result_of("Min(1.0, x)", 0.5), 0.5);
  EXPECT_EQ(result_of("min(1, x)", 0.5), 0.5);
}

TEST(DaceTasklets, MayHaveStatementsBranchesAndSubscripts) {
  const std::string text =
      "tmp = (v[i] +\n  1.0)  # A comment.\nif tmp > 1.5:\n  y = tmp; y *= 2\nelif tmp > 1:\n  pass\nelse:\n  y = v[0]";
  EXPECT_THAT(imported(sdfg({array("a", "N"), array("b", "N")},
                            {mapped("i", "0..N - 1", text, {{"v", "a[0..N - 1]"}}, {{"y", "b[i]"}})})),
              ComputesSameAs(parse(R"(symbol N; in a: f64[N]; inout b: f64[N]
                map i in 0:N { if a[i] + 1.0 > 1.5 { b[i] = (a[i] + 1.0) * 2.0 } else { if a[i] + 1.0 <= 1.0 { b[i] = a[0] } } })"),
                             {{"N", 20}}));
}

TEST(DaceTasklets, ReadTheirInputsBeforeTheyWrite) {
  EXPECT_THAT(imported(sdfg({array("a", "2")},
                            {compute("p = y\nq = x", {{"x", "a[0]"}, {"y", "a[1]"}}, {{"p", "a[0]"}, {"q", "a[1]"}})})),
              ComputesSameAs(parse("inout a: f64[2]; tmp t: f64; t = a[0]; a[0] = a[1]; a[1] = t")));
}

TEST(DaceMaps, RangesIncludeTheirEndAndUseSympysForms) {
  const auto fill = [](const std::string& range) {
    return imported(
        sdfg({array("b", "N")}, {mapped("i", range, "y = 1.0", {}, {{"y", "b[symbol($i, dtype=dace.int64)]"}})}));
  };
  EXPECT_THAT(fill("1..-1 + $N..2"), HasBody("map i in 1:N:2 { b[i] = 1.0 }"));
  EXPECT_THAT(fill("N - 1..0..-1"), HasBody("map i in N - 1:-1:-1 { b[i] = 1.0 }"));
  EXPECT_THAT(fill("0..floor(N/2 - 1/2)"), HasBody("map i in 0:(N - 1) // 2 + 1 { b[i] = 1.0 }"));
  EXPECT_THAT(fill("0..ceiling(N/4) - 1"), HasBody("map i in 0:(N + 3) // 4 { b[i] = 1.0 }"));
  EXPECT_THAT(fill("0..N - 1..M"), HasBody("map i in 0:(N + (1 if M < 0 else -1)) // M + 1 { b[M * i] = 1.0 }"));
}

TEST(DaceMaps, ResolveConflictsWithKnownOperatorsAndElseRunInOrder) {
  const auto reduce = [](const std::string& lambda) {
    return imported(sdfg({array("a", "N"), array("b", "1")},
                         {mapped("i", "0..N - 1", "y = x", {{"x", "a[i]"}}, {{"y", "b[0]"}}, wcr(lambda))}));
  };
  EXPECT_THAT(reduce("(lambda p, q: (q + p))"), HasBody("map i in 0:N { b[0] += a[i] }"));
  EXPECT_THAT(reduce("(lambda x, y: (x - y))"), HasBody("map i in 0:N { b[0] += -a[i] }"));
  EXPECT_THAT(reduce("lambda x, y: max(x, y)"), HasBody("map i in 0:N { b[0] fmax= a[i] }"));
  EXPECT_THAT(reduce("(lambda x, y: (y - x))"), HasBody("for i in 0:N { b[0] = a[i] - b[0] }"));
}

TEST(DaceCopies, ReadEverythingBeforeTheyOverwriteIt) {
  const auto copied = [](const std::string& from, const std::string& to) {
    return imported(sdfg({array("a", "M; N")}, {copy_state("a[" + from + "]", "a", other_subset(to))}));
  };
  EXPECT_THAT(copied("0..M - 1; N - 1", "0..M - 1; 0"), HasBody("map i0 in 0:M { a[i0, 0] = a[i0, N - 1] }"));
  EXPECT_THAT(copied("0; 0..N - 2", "0; 1..N - 1"),
              ComputesSameAs(parse("symbol M, N; inout a: f64[M, N]; for j in N - 1:0:-1 { a[0, j] = a[0, j - 1] }"),
                             {{"M", 2}, {"N", 9}}));
}

TEST(DaceStates, AReaderOfAnOldVersionGoesFirstEvenIfItsResultHasNoEdgeToItsUser) {
  State state;
  const int old_a = state.access("a");
  const int unconnected = state.access("t");
  const int new_a = state.access("a");
  const int written = state.access("t");
  const int test = state.tasklet("y = x + 1");
  const int update = state.tasklet("y = x * z");
  state.edge(old_a, "", test, "x", "a[0]").edge(test, "y", written, "", "t[0]");
  state.edge(old_a, "", update, "x", "a[0]")
      .edge(unconnected, "", update, "z", "t[0]")
      .edge(update, "y", new_a, "", "a[0]");
  EXPECT_THAT(imported(sdfg({array("a", "1"), array("t", "2", kTransient)}, {state.json()})),
              ComputesSameAs(parse("inout a: f64[1]; a[0] = a[0] * (a[0] + 1.0)")));
}

TEST(DaceCopies, MayChangeTheShape) {
  EXPECT_THAT(imported(sdfg({array("a", "M*N"), array("b", "M; N")},
                            {copy_state("a[0..M*N - 1]", "b", other_subset("0..M - 1; 0..N - 1"))})),
              HasBody("map i0 in 0:M, i1 in 0:N { b[i0, i1] = a[N * i0 + i1] }"));
}

/// Sets one element of a view of `a`.
Program write_through(const std::string& array_shape, const std::string& shown, const std::string& view_shape,
                      const std::string& view_strides, const std::string& parameters, const std::string& ranges) {
  State state;
  const int entry =
      state.node("MapEntry", fmt::format(R"("params": {}, "range": {})", list(parameters), subset(ranges)));
  const int tasklet = state.tasklet("y = 1.0");
  const int exit = state.node("MapExit", "");
  const int window = state.access("v");
  state.edge(entry, "", tasklet, "", "").edge(tasklet, "y", exit, "IN_v", "v[" + parameters + "]");
  state.edge(exit, "OUT_v", window, "", "v[" + ranges + "]")
      .edge(window, "views", state.access("a"), "", "a[" + shown + "]");
  return imported(sdfg({array("a", array_shape), view("v", view_shape, view_strides)}, {state.json()}));
}

TEST(DaceViews, BecomeSubscriptsOnTheArray) {
  EXPECT_THAT(write_through("M; N", "1..M - 1; 2", "M - 1", "N", "i", "0..M - 2"),
              HasBody("map i in 0:M - 1 { a[i + 1, 2] = 1.0 }"));
  EXPECT_THAT(write_through("M; N", "0..M - 1; 0..N - 1", "N; M", "1; N", "i; j", "0..N - 1; 0..M - 1"),
              HasBody("map i in 0:N, j in 0:M { a[j, i] = 1.0 }"));
  EXPECT_THAT(write_through("2*N", "1..2*N - 1..2", "N", "2", "i", "0..N - 1"),
              HasBody("map i in 0:N { a[2 * i + 1] = 1.0 }"));
  EXPECT_THAT(write_through("M; N", "0..M - 1; 0..N - 1", "M*N", "1", "l", "0..M*N - 1"),
              HasBody("map l in 0:M * N { a[l // N, l % N] = 1.0 }"));
  EXPECT_THAT(
      write_through("M; 2*N", "0..M - 1; 0..2*N - 1", "M; N; 2", "2*N; 2; 1", "i; j; c", "0..M - 1; 0..N - 1; 0..1"),
      HasBody("map i in 0:M, j in 0:N, c in 0:2 { a[i, c + 2 * j] = 1.0 }"));
}

TEST(DaceNestedGraphs, MapSymbolsAtOnceAndKeepTheirTransientsPrivate) {
  const std::string inner =
      sdfg({array("column", "N", strides("M")), array("t", "N", kTransient)},
           {mapped("i", "0..N - 1", "y = M", {}, {{"y", "t[i]"}}), copy_state("t[0..N - 1]", "column", "")});
  State state;
  state.wire_in_map("i", "0..N - 1", state.nested(inner, {{"M", "N"}, {"N", "M"}}), {}, {{"column", "a[0..M - 1; i]"}});
  EXPECT_THAT(imported(sdfg({array("a", "M; N")}, {state.json()})), HasBody(R"(
    map i in 0:N { tmp t: f64[M]; map i_2 in 0:M { t[i_2] = f64(N) }; map i0 in 0:M { a[i0, i] = t[i0] } })"));
}

TEST(DaceNestedGraphs, SeeTheWholeArrayFromVersion2b1On) {
  const auto saved_by = [](const std::string& version, const std::string& inner_shape) {
    const std::string inner = sdfg({array("part", inner_shape)}, {compute("y = 1", {}, {{"y", "part[2]"}})});
    State state;
    state.wire(state.nested(inner, {{"N", "N"}}), {}, {{"part", "a[2..N - 1]"}});
    return imported(R"({"dace_version": ")" + version + "\"," + sdfg({array("a", "N")}, {state.json()}).substr(1));
  };
  EXPECT_THAT(saved_by("1.0.2", "N - 2"), HasBody("a[4] = 1.0"));
  EXPECT_THAT(saved_by("2.0.0a10", "N"), HasBody("a[4] = 1.0"));
  EXPECT_THAT(saved_by("2.0.0b1", "N"), HasBody("a[2] = 1.0"));
  EXPECT_THAT([&] { saved_by("2.1.0", "N - 2"); }, FailsWith("a connector ('part') that describes only a part"));
}

TEST(DaceData, ArgumentsKeepTheirOrderAndLayoutAndGetRolesByUse) {
  const Program program =
      imported(sdfg({array("a", "M; N", strides("1; M")), array("b", "M; N", strides("N; 1")), array("c", "1"),
                     array("idle", "2"), array("t", "N", kTransient)},
                    {compute("y = x + z\nw = z", {{"x", "a[0; 0]"}, {"z", "c[0]"}}, {{"y", "b[0; 0]"}, {"w", "c[0]"}})},
                    {}, R"("arg_names": ["c", "a"])"));
  EXPECT_THAT(to_text(program),
              testing::HasSubstr(
                  "inout c: f64[1]\nin    a: f64[M, N] strides(1, M)\nout   b: f64[M, N]\nin    idle: f64[2]\n"));
  EXPECT_EQ(find_transient(program, "t"), nullptr);
}

TEST(DaceData, OffsetsConstantsAndSetzeroApply) {
  const std::string constants = R"("constants_prop": {"two": [)" + typed("Scalar", R"("dtype": "int64")") +
                                R"(, 2], "w": [)" + typed("Array", R"("dtype": "float64", "shape": ["2"])") +
                                ", [0.5, 4.0]]}";
  State state;
  const int tasklet = state.tasklet("y = x + w[1] * two");
  state.edge(state.access("t", R"("setzero": true)"), "", tasklet, "x", "t[1]").wire(tasklet, {}, {{"y", "b[1]"}});
  EXPECT_THAT(imported(sdfg({array("b", "3", R"("offset": ["-1"])"), array("t", "2", kTransient)}, {state.json()}, {},
                            constants)),
              ComputesSameAs(parse("out b: f64[3]; b[0] = 8.0")));
}

TEST(DaceData, AnExtentThatVariesIsBoundedFromAbove) {
  const Program triangular = imported(
      sdfg({array("a", "N"), array("t", "2*i", kTransient)},
           {loop("i = 0", "i < N", "i = i + 1", {mapped("j", "0..2*i - 1", "y = 1.0", {}, {{"y", "t[j]"}})})}));
  EXPECT_EQ(to_string(find_transient(triangular, "t")->shape[0]), "2 * N - 2");
  const Program loaded =
      imported(sdfg({array("a", "N"), data("Scalar", "k", "int32", "1"), array("t", "n", kTransient)},
                    {kEmpty, copy_state("a[1..n]", "t", other_subset("0..n - 1"))}, {go(0, 1, "", {{"n", "k"}})}));
  EXPECT_EQ(to_string(find_transient(loaded, "t")->shape[0]), "N");
}

TEST(DaceLibraryNodes, ReduceFollowsTheInputsStorageOrder) {
  const auto reduced = [](const std::string& more, const std::string& layout) {
    return imported(sdfg({array("a", "M; N", layout), array("b", "N")},
                         {library_call("Reduce", joined({R"("axes": [0])", more}), {{"", "a[0..M - 1; 0..N - 1]"}},
                                       {{"", "b[0..N - 1]"}})}));
  };
  EXPECT_THAT(reduced(joined({wcr("lambda x, y: x + y"), R"("identity": "0")"}), ""),
              HasBody("map i0 in 0:N { b[i0] = 0.0 }; map i0 in 0:M, i1 in 0:N { b[i1] += a[i0, i1] }"));
  EXPECT_THAT(reduced(wcr("lambda x, y: min(x, y)"), strides("1; M")),
              HasBody("map i0 in 0:N, i1 in 0:M { b[i0] fmin= a[i1, i0] }"));
}

TEST(DaceLibraryNodes, OnlyMatrixMatrixProductsStayNodes) {
  const auto product = [](const std::string& a, const std::string& b, const std::string& c) {
    return imported(sdfg({array("p", "N; N"), array("q", "N; N")},
                         {library_call("MatMul", "", {{"_a", a}, {"_b", b}}, {{"_c", c}})}));
  };
  const std::string all = "[0..N - 1; 0..N - 1]";
  EXPECT_THAT(product("p" + all, "p" + all, "q" + all), HasBody("matmul q[0, 0] = p[0, 0] @ p[0, 0] extents(N, N, N)"));
  EXPECT_THAT(
      product("p[0; 0..N - 1]", "p" + all, "q[1; 0..N - 1]"),
      HasBody("map i0 in 0:N { q[1, i0] = 0.0 }; map i0 in 0:N, i1 in 0:N { q[1, i1] += p[0, i0] * p[i0, i1] }"));
  EXPECT_THAT(product("p" + all, "q" + all, "q" + all), ComputesSameAs(parse(R"(
    symbol N; in p: f64[N, N]; inout q: f64[N, N]; tmp t: f64[N, N]
    map i in 0:N, j in 0:N { t[i, j] = 0.0; for k in 0:N { t[i, j] += p[i, k] * q[k, j] } }
    map i in 0:N, j in 0:N { q[i, j] = t[i, j] })"),
                                                                       {{"N", 4}}));
}

TEST(DaceLibraryNodes, DotAndTransposeBecomeMaps) {
  EXPECT_THAT(
      imported(sdfg({array("a", "N"), array("b", "1")},
                    {library_call("Dot", "", {{"_x", "a[0..N - 1]"}, {"_y", "a[0..N - 1]"}}, {{"_result", "b[0]"}})})),
      HasBody("b[0] = 0.0; map i0 in 0:N { b[0] += a[i0] * a[i0] }"));
  EXPECT_THAT(imported(sdfg({array("a", "M; N"), array("b", "N; M")},
                            {library_call("Transpose", "", {{"_inp", "a[0..M - 1; 0..N - 1]"}},
                                          {{"_out", "b[0..N - 1; 0..M - 1]"}})})),
              HasBody("map i0 in 0:M, i1 in 0:N { b[i1, i0] = a[i0, i1] }"));
}

TEST(DaceNesting, AGraphSeesTheConstantsAroundIt) {
  const std::string constants = R"("constants_prop": {"C": [)" +
                                typed("Array", R"("dtype": "float64", "shape": ["3"])") +
                                R"(, {"type": "ndarray", "data": [4.0, 5.0, 6.0]}]})";
  State state;
  const std::string inner = sdfg({array("y", "1")}, {compute("q = C[2] - C[0]", {}, {{"q", "y[0]"}})});
  state.wire(state.nested(inner, {}), {}, {{"y", "o[0]"}});
  EXPECT_THAT(imported(sdfg({array("o", "1")}, {state.json()}, {}, constants)),
              ComputesSameAs(parse("out o: f64[1]; o[0] = 2.0")));
}

}  // namespace
}  // namespace sdfuse::core::sdfg_text
