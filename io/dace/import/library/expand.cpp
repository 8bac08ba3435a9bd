#include <algorithm>
#include <array>

#include "io/dace/import/library/site.h"

namespace sdfuse::core::dace {
namespace {

using namespace library;

struct Expansion {
  std::string_view class_name;
  void (*expand)(const Site&);
  std::string_view package = "dace.";
};

constexpr auto kExpansions = std::to_array<Expansion>({
    {"AllNode", all_true},
    {"AnyNode", any_true},
    {"ArgMax", locate_greatest},
    {"ArgMin", locate_least},
    {"Axpy", axpy},
    {"BatchedMatMul", matmul},
    {"Broadcast", broadcast},
    {"CShift", shift},
    {"Cholesky", cholesky},
    {"CopyLibraryNode", copy},
    {"CountLibraryNode", count_true},
    {"Dot", dot},
    {"Einsum", einsum},
    {"FFT", fourier_transform},
    {"FillLibraryNode", fill},
    {"Gemm", matmul},
    {"Gemv", gemv},
    {"Ger", ger},
    {"IFFT", fourier_transform},
    {"Inv", inverse},
    {"MatMul", matmul},
    {"MergeLibraryNode", merge},
    {"Norm2", norm},
    {"Reduce", reduce},
    {"ReduceWithSkipValues", reduce_neighbours, "gt4py."},
    {"Solve", solve},
    {"TensorDot", tensor_dot},
    {"TensorTranspose", tensor_transpose},
    {"Transpose", transpose},
});

}  // namespace

void convert_library_node(Frame& frame, const DataNode& node, const SourceLocation& location, const Ports& ports,
                          Body& body) {
  const std::string class_name = node.text.substr(node.text.rfind('.') + 1);
  const auto* expansion = std::ranges::find(kExpansions, class_name, &Expansion::class_name);
  const bool communicates = std::ranges::any_of(std::array{".pblas.", ".mpi.", ".comm."}, [&](const char* part) {
    return node.text.find(part) != std::string::npos;
  });
  if (expansion == kExpansions.end() || communicates ||
      (class_name != node.text && !node.text.starts_with(expansion->package)))
    return convert_opaque_library_node(frame, node, location, ports, body);
  if (ports.outputs.size() != 1) throw Error("the node needs one output");
  Context& context = frame.context();
  const Port& output = ports.outputs[0];
  const bool overlaps = std::ranges::any_of(
      ports.inputs, [&](const Port& input) { return input.section.window.storage == output.section.window.storage; });
  const bool accumulates = class_name == "Reduce" && !node.properties.contains("identity");
  const bool resolves_too = !output.resolution.empty() && !accumulates;
  if (!overlaps && !resolves_too)
    return expansion->expand({frame, context, node, location, ports, output.section, body});
  const Section buffer = context.scratch_like(output.section, body, "result", output.section.counts());
  if (accumulates) convert_copy(context, location, output.section, buffer, "", body);
  expansion->expand({frame, context, node, location, ports, buffer, body});
  convert_copy(context, location, buffer, output.section, resolves_too ? output.resolution : "", body);
}

}  // namespace sdfuse::core::dace
