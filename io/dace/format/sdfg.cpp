#include "io/dace/format/sdfg.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

namespace sdfuse::core::dace {

PlacedError::PlacedError(const std::string& place, const SourceLocation& location, const std::string& cause)
    : Error(place + (location.known() ? " (" + to_string(location) + ")" : "") + ": " + cause) {}

void State::add_edge(DataEdge edge) {
  nodes[edge.source].outputs.push_back(static_cast<int>(edges.size()));
  nodes[edge.target].inputs.push_back(static_cast<int>(edges.size()));
  edges.push_back(std::move(edge));
}

std::optional<Type> dace_type(const std::string& name) {
  static constexpr auto kTypes = std::to_array<std::pair<std::string_view, Type>>({
      {"bool", Type::Bool},
      {"bool_", Type::Bool},
      {"int8", Type::I8},
      {"int16", Type::I16},
      {"int32", Type::I32},
      {"int64", Type::I64},
      {"int", Type::I64},
      {"uint8", Type::U8},
      {"uint16", Type::U16},
      {"uint32", Type::U32},
      {"uint64", Type::U64},
      {"float32", Type::F32},
      {"float64", Type::F64},
      {"float", Type::F64},
      {"double", Type::F64},
  });
  const auto* found = std::ranges::find(kTypes, name, &std::pair<std::string_view, Type>::first);
  return found == kTypes.end() ? std::nullopt : std::optional(found->second);
}

std::string dace_name(Type type) {
  if (type == Type::Bool) return "bool";
  return (is_float(type) ? "float" : is_signed(type) ? "int" : "uint") + std::to_string(8 * size_of(type));
}

std::optional<Type> complex_part_type(const std::string& name) {
  if (name == "complex64") return Type::F32;
  return name == "complex128" || name == "complex" ? std::optional(Type::F64) : std::nullopt;
}

std::string complex_name(Type part) { return part == Type::F32 ? "complex64" : "complex128"; }

const Descriptor* find_member(const Descriptor& data, const std::string& path) {
  if (path.empty()) return &data;
  const auto [first, rest] = split_path(path);
  return data.members && data.members->contains(first) ? find_member(data.members->at(first), rest) : nullptr;
}

std::string resolution_formula(Op op) {
  const std::string spelling(info(op).spelling);
  // C's fmin and fmax may return either zero.
  if (op == Op::FMin) return "b if a != a or b < a or (b == a and copysign(1, b) < 0) else a";
  if (op == Op::FMax) return "b if a != a or b > a or (b == a and copysign(1, b) > 0) else a";
  return op == Op::Min || op == Op::Max ? spelling + "(a, b)" : "a " + spelling + " b";
}

}  // namespace sdfuse::core::dace
