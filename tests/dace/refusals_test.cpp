#include "tests/dace/sdfg_text.h"

namespace sdfuse::core::sdfg_text {
namespace {

const Texts kArrays = {array("a", "N"), array("b", "N"), array("m", "N; N"), view("v", "N", "1")};

void expect_refused(const std::string& json, const std::string& message) {
  EXPECT_THAT([&] { imported(json); }, FailsWith(message));
}
void expect_refused_block(const std::string& block, const std::string& message) {
  expect_refused(sdfg(kArrays, {block}), message);
}
std::string running(const std::string& text, const std::string& more = "") {
  return compute(text, {{"x", "a[0]"}}, {{"y", "b[0]"}}, more);
}

std::string with_node(const std::string& type, const std::string& attributes) {
  State state;
  state.node(type, attributes);
  return state.json();
}

TEST(DaceRefusals, NameTheFileGraphStateNodeAndSourceLine) {
  const std::string place = R"("debuginfo": {"start_line": 12, "filename": "model.py"}, "code": )";
  expect_refused_block(
      with_node("Tasklet", place + code("y <= x;", "MLIR")),
      "g.sdfg: graph 'g', state 's', node 0 (model.py:12): code in the language MLIR is not supported");
  expect_refused_block(with_node("Tasklet", place + code("y = callback(1)")),
                       "g.sdfg: graph 'g', state 's', node 0 (model.py:12): the function 'callback' is not supported");
}

TEST(DaceRefusals, KindsOfNodeBlockAndData) {
  expect_refused_block(with_node("ConsumeEntry", ""), "a node of the kind ConsumeEntry");
  expect_refused_block(typed("ParallelRegion", ""), "a block of the kind ParallelRegion");
  for (const std::string kind : {"Stream", "ArrayReference", "ContainerArray"}) {
    expect_refused(sdfg({data(kind, "s", "float64", "1")}, {}), "data of the kind " + kind + " ('s')");
  }
  expect_refused(sdfg({data("Array", "z", "float16", "1")}, {}), "the type float16 ('z')");
  expect_refused(sdfg(kArrays, {running("y = z")}, {}, R"("symbols": {"N": "int32", "z": "float16"})"),
                 "the type of the symbol 'z'");
}

TEST(DaceRefusals, TaskletCode) {
  expect_refused_block(running("for i in (1, 2):\n  y = x"), "a loop over '(1, 2)'");
  expect_refused_block(running("for i in range(0, 9, N):\n  y = x"), "whose step is 0 or no constant");
  expect_refused_block(running("for i, j in z:\n  y = x"), "the statement 'for i, j in z:'");
  expect_refused_block(running("y, t = x"), "the statement 'y, t = x'");
  expect_refused_block(running("break"), "outside all loops");
  expect_refused_block(running("y = nextafter(x, 1)"), "the function 'nextafter'");
  expect_refused_block(running("y = bitwise_shift(N, M)"), "the function 'bitwise_shift'");
  expect_refused_block(running("y = x * 1j"), "a complex number stands where a real one is needed");
  expect_refused_block(running("y = 1j < 2"), "'<' of complex numbers");
  expect_refused_block(running("y = real(asin(1j))"), "'asin' of complex numbers");
  expect_refused_block(running("print(x)"), "the statement 'print(x)'");
  expect_refused_block(running("with x: y = 1"), "the statement 'with x: y = 1'");
  expect_refused_block(running("y = x\n  y = 1"), "'y = 1' is wrongly indented");
  expect_refused_block(running("y = scipy.exp(x)"), "the function 'scipy.exp'");
  expect_refused_block(running("y = nobody"), "unknown name 'nobody'");
  expect_refused_block(running("y = N[0]"), "the symbol 'N' cannot have subscripts");
  expect_refused_block(running("t[0] = x"), "assigning to 't[0]', which is no output");
  expect_refused_block(running("t = 0\nt = x\ny = t"), "a change of type of the variable 't'");
  expect_refused_block(running("y += x", wcr("lambda p, q: p + q")), "reading the output 'y'");
  expect_refused_block(running("y = x", wcr("add")), "the conflict resolution 'add'");
  State state;
  const int tasklet = state.tasklet("y = 1");
  state.wire(tasklet, {}, {{"y", "a[0]"}}, R"("dynamic": true)").wire(tasklet, {}, {{"y", "b[0]"}});
  expect_refused_block(state.json(), "a dynamic or array output with several edges");
}

TEST(DaceRefusals, Memlets) {
  const auto writing = [](const std::string& memlet) { return compute("y = 1", {}, {{"y", memlet}}); };
  expect_refused_block(writing("a[0..N - 1..4..2]"), "a tile size other than in the last range of a copy");
  expect_refused_block(copy_state("a[0..4..4..0]", "b", ""), "a tile size is not positive");
  expect_refused(sdfg({array("p", "N; N", strides("2; 2**N")), array("m", "N; N")},
                      {copy_state("p[0..N - 1; 0..N - 1]", "m", "")}),
                 "powers in its strides");
  expect_refused_block(writing("a[0..N - 1..0]"), "the step 0");
  expect_refused_block(writing("a[sqrt(N)]"), "'sqrt(N)' is not an integer");
  expect_refused_block(writing("a[0; 0]"), "a memlet has 2 dimensions but its data has 1");
  expect_refused_block(compute("y = x", {{"x", "a[0..N - 1]"}}, {{"y", "b[0]"}}), "a range in place of a number ('x')");
  expect_refused_block(writing("nothing[0]"), "there is no data named 'nothing'");
  expect_refused_block(copy_state("a[0..2]", "b", other_subset("0..3")), "the two ends of a copy differ in size");
  State state;
  const int source = state.access("a");
  expect_refused_block(state.edge(source, "", state.access("b"), "", "m[0; 0]").json(),
                       "the memlet of 'm' belongs to neither end");
}

TEST(DaceRefusals, Views) {
  expect_refused_block(compute("y = 1", {}, {{"y", "v[0]"}}), "no edge says what the view 'v' shows");
  expect_refused_block(when("v[0] > 0", {}), "a use of the view 'v' without its access node");
  const auto reading = [](const std::string& descriptor, const std::string& layout = "") {
    State state;
    const int window = state.access("v");
    const int tasklet = state.tasklet("y = x");
    state.edge(state.access("m"), "", window, "views", "m[0..N - 1; 0..N - 1]").edge(window, "", tasklet, "x", "v[0]");
    return sdfg({array("b", "1"), array("m", "N; N", layout), descriptor},
                {state.wire(tasklet, {}, {{"y", "b[0]"}}).json()});
  };
  expect_refused(reading(data("ArrayView", "v", "int64", "N*N", kTransient)), "a view of another type ('v')");
  expect_refused(reading(view("v", "N*N", "-1"), strides("-N; -1")), "a reshaped view of data with a negative stride");
}

TEST(DaceRefusals, NestedGraphs) {
  const auto calling = [](const std::string& descriptor, const Table& outputs) {
    State state;
    return state.wire(state.nested(sdfg({descriptor}, {compute("y = 1", {}, {{"y", "p[0]"}})}), {}), {}, outputs)
        .json();
  };
  expect_refused_block(calling(data("Array", "p", "int32", "1"), {{"p", "a[0]"}}),
                       "passing data of another type as 'p'");
  expect_refused_block(calling(array("p", "1"), {}), "no edge brings 'p' into the nested graph");
}

TEST(DaceRefusals, LibraryNodeForms) {
  const Table vectors = {{"_a", "a[0..N - 1]"}, {"_b", "a[0..N - 1]"}};
  const Table matrix = {{"_inp", "m[0..N - 1; 0..N - 1]"}};
  const auto refuses = [](const std::string& node, const std::string& more, const Table& inputs,
                          const std::string& output, const std::string& message) {
    expect_refused_block(library_call(node, more, inputs, {{"_out", output}}), message);
  };
  refuses("Einsum", R"("einsum_str": "...i,i")", vectors, "b[0]", "the Einsum '...i,i' of 2 operands");
  refuses("Einsum", R"("einsum_str": "i,i->j")", vectors, "b[0..N - 1]", "an axis that no operand has");
  refuses("Einsum", R"("einsum_str": "ij,j")", vectors, "b[0..N - 1]", "an operand with 1 axes stands for 'ij'");
  refuses("MatMul", "", {{"_a", "a[0..2]"}, {"_b", "a[0..3]"}}, "b[0]", "the operands differ in size");
  refuses("Gemv", R"("n": "3")", {}, "b[0]", "a Gemv with its own sizes");
  refuses("Axpy", R"("n": "3")", {}, "b[0]", "an Axpy with its own length");
  refuses("FFT", "", matrix, "b[0]", "a Fourier transform in more than one dimension");
  refuses("Inv", "", {{"_ain", "a[0..N - 1]"}}, "b[0]", "the matrix is not square");
  refuses("CShift", R"("dim": 2)", matrix, "b[0]", "the result has no such dimension");
  refuses("Broadcast", R"("dim": null)", matrix, "b[0..N - 1]", "more dimensions than the result");
  refuses("TensorTranspose", R"("axes": [1])", matrix, "b[0]", "no permutation");
  refuses("TensorTranspose", R"("axes": [0], "beta": 1)", matrix, "b[0]", "a TensorTranspose with beta");
  refuses("TensorDot", R"("left_axes": [1], "right_axes": [0])", {{"_left_tensor", "a[0]"}, {"_right_tensor", "a[0]"}},
          "b[0]", "there is no axis 1");
  const Table tensors = {{"_left_tensor", "a[0..N - 1]"}, {"_right_tensor", "a[0..N - 1]"}};
  refuses("TensorDot", R"("left_axes": [0])", tensors, "b[0]", "differ in their number of summed axes");
  refuses("TensorDot", R"("permutation": [0, 0])", tensors, "b[0]", "does not name each axis once");
  expect_refused(
      sdfg({data("Array", "k", "int32", "1")}, {library_call("Inv", "", {{"_ain", "k[0]"}}, {{"_aout", "k[0]"}})}),
      "linear algebra on integers");
  State both;
  both.wire(both.library("MatMul", R"("beta": 1)"), vectors, {{"_c", "b[0]"}}, wcr("lambda x, y: x + y"));
  expect_refused_block(both.json(), "both beta and conflict resolution");
  expect_refused_block(library_call("MatMul", "", vectors, {{"_c", "b[0..N - 1]"}}),
                       "a product of operands with 1 and 1 axes");
  expect_refused_block(library_call("MatMul", "", {}, {{"_c", "b[0]"}}), "is missing");
  expect_refused_block(library_call("Dot", R"("n": "3")", {{"_x", "a[0..N - 1]"}}, {{"_result", "b[0]"}}),
                       "a Dot with its own length");
  expect_refused_block(library_call("Reduce", "", {{"", "a[0..N - 1]"}}, {{"", "b[0]"}}),
                       "the reduction has no operator");
  expect_refused_block(library_call("Reduce", "", {{"", "a[0..N - 1]"}}, {{"", "b[0..1]"}}),
                       "the axes that the reduction keeps");
  expect_refused(sdfg({array("c", "2; 2; 2")}, {library_call("Transpose", "", {{"_inp", "c[0..1; 0..1; 0..1]"}},
                                                             {{"_out", "c[0..1; 0..1; 0..1]"}})}),
                 "a Transpose of more than two dimensions");
}

TEST(DaceRefusals, ControlFlow) {
  const Texts three(3, kEmpty);
  expect_refused(sdfg(kArrays, three, {go(0, 2), go(1, 2)}), "the start block is ambiguous");
  expect_refused(sdfg(kArrays, three, {go(0, 1, "", {{"i", "1"}, {"j", "i"}}), go(1, 2)}),
                 "transition from 's' to 's': a transition that both assigns 'i' and reads it for 'j'");
  expect_refused(sdfg(kArrays, three, {go(0, 1, "", {{"a", "1"}}), go(1, 2)}),
                 "an interstate assignment to the data 'a'");
  expect_refused(sdfg(kArrays, three, {go(0, 1, "", {{"i", "1"}}), go(1, 2, "", {{"i", "0.5"}})}),
                 "a change of type of the symbol 'i'");
  expect_refused_block(typed("BreakBlock", ""), "outside all loops");
  expect_refused_block(loop("i = 0; i = 1", "i < N", "", {}), "the loop statement 'i = 0; i = 1'");
  std::string deep = kEmpty;
  for (int i = 0; i < 300; ++i) deep = region("ControlFlowRegion", "", {deep});
  expect_refused_block(deep, "nest");
}

TEST(DaceRefusals, SizesThatCannotBeKnown) {
  const Texts arrays = {data("Array", "k", "int32", "1"), array("t", "k", kTransient), array("r", "r[0]", kTransient)};
  expect_refused(sdfg(arrays, {mapped("i", "0..k - 1", "y = 1", {}, {{"y", "t[i]"}})}),
                 "no bound in terms of the symbols ('t')");
  expect_refused(sdfg(arrays, {compute("y = 1", {}, {{"y", "r[0]"}})}), "the shape of 'r' depends on itself");
  State state;
  const int tasklet = state.tasklet("y = 1");
  state.edge(tasklet, "y", state.access("t", R"("setzero": true)"), "", "t[0]");
  expect_refused(sdfg(arrays, {state.json()}), "setzero on an array of varying size");
}

TEST(DaceRefusals, PastTheLimits) {
  const auto repeated = [](const std::string& text, int count) {
    std::string all;
    for (int i = 0; i < count; ++i) all += text;
    return all;
  };
  // Each call repeats its argument.
  expect_refused_block(running("y = " + repeated("sign(", 60) + "x" + repeated(")", 60)), "more than 50000 operations");
  expect_refused_block(running("y = real(" + repeated("1j / (1j * x + ", 60) + "x" + repeated(")", 61)),
                       "more than 50000 operations");
  expect_refused_block(running("y = " + repeated("deg2rad(-", 300) + "x" + repeated(")", 300) + repeated(" + x", 600)),
                       "operations deep");
  std::string ifs;
  for (int i = 0; i < 300; ++i) ifs += std::string(static_cast<std::size_t>(i), ' ') + "if x:\n";
  expect_refused_block(running(ifs), "nesting deeper than 256 levels");
  expect_refused(sdfg({array("z", repeated("2; ", 64) + "2")}, {}), "more than 64 dimensions");
  expect_refused(sdfg({array("z", "4000000000; 4000000000")}, {}), "an array's size overflows");
  expect_refused_block(mapped("i", "0..9..-9223372036854775808", "y = 1", {}, {{"y", "a[i]"}}), "step overflows");
  State crowded;
  const int source = crowded.access("a");
  const int reader = crowded.tasklet("pass");
  const int writer = crowded.tasklet("y = 1");
  const int target = crowded.access("a");
  for (int i = 0; i < 1500; ++i) crowded.edge(source, "", reader, "x", "a[0]").edge(writer, "y", target, "", "a[0]");
  expect_refused_block(crowded.json(), "a state with this many versions of its arrays");
  // Each level doubles the size of the expression for N.
  std::string graph = sdfg({array("a", "1")}, {compute("y = N", {}, {{"y", "a[0]"}})});
  for (int level = 0; level < 40; ++level) {
    State state;
    state.wire(state.nested(graph, {{"N", "Max(N, M) // Min(N, M)"}}), {}, {{"a", "a[0]"}});
    graph = sdfg({array("a", "1")}, {state.json()});
  }
  expect_refused(graph, "more than 50000 operations");
}

TEST(DaceRefusals, DamagedFiles) {
  expect_refused(R"({"type": "SDFG"})", "'attributes' is missing");
  expect_refused(sdfg(kArrays, {kEmpty}, {go(0, 4)}), "there is no node '4'");
  expect_refused_block(with_node("AccessNode", R"("data": [1])"), "node 0: a value has the wrong JSON type");
  expect_refused_block(with_node("MapExit", ""), "crosses the boundary of a map");
  expect_refused_block(with_node("MapEntry", R"("params": ["i", "j"], "range": )" + subset("0..1")),
                       "one range for each parameter");
  expect_refused(sdfg({array("a", "N", strides("1; 1"))}, {}), "shape, strides and offsets differ in length");
  State cycle;
  const int node = cycle.access("a");
  expect_refused_block(cycle.edge(node, "", node, "", "a[0]").json(), "the dataflow has a cycle");
}

TEST(DaceRefusals, ACallbackNamesItsFunctionAndLine) {
  const std::string call = R"("debuginfo": {"start_line": 12, "filename": "model.py"}, "code": )" + code("log_0()");
  expect_refused(
      sdfg(kArrays, {with_node("Tasklet", call)}, {},
           R"("symbols": {"N": "int32", "log_0": {"type": "callback"}}, "callback_mapping": {"log_0": "log"})"),
      "(model.py:12): a callback to the Python function 'log' is not supported");
}

TEST(DaceRefusals, OptionalArraysAndVectorTypes) {
  expect_refused_block(when("a is not None", {kEmpty}), "a test for an optional array");
  expect_refused_block(compute("y = 2 * x", {{"x", "a[0..3]"}}, {{"y", "b[0..3]"}}), "a vector type");
  expect_refused_block(with_node("Tasklet", R"("in_connectors": {"x": {"type": "vector"}}, "code": )" + code("pass")),
                       "a vector type (of the connector 'x')");
}

}  // namespace
}  // namespace sdfuse::core::sdfg_text
