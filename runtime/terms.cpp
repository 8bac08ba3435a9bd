#include "runtime/terms.h"

#include <algorithm>
#include <bit>

#include "graph/node.h"
#include "runtime/independence.h"

namespace sdfuse::core {
namespace {

std::uint64_t bits_of(Term& term) { return static_cast<std::uint64_t>(term.evaluate_index()); }

}  // namespace

Value Storage::load(const std::byte* address) {
  ++loads;
  if (watch != nullptr) watch->read(*container, address);
  return read_element(address, container->type);
}

Value Term::evaluate() {
  ++evaluations;
  switch (op) {
    case Op::Constant: return constant;
    case Op::Variable: return Value::integer(*variable);
    case Op::Load: return storage->load(address());
    case Op::Cast: return convert(operands[0].evaluate(), type);
    case Op::Select: return operands[operands[0].evaluate().as_bool() ? 1 : 2].evaluate();
    case Op::And: return Value::boolean(operands[0].evaluate().as_bool() && operands[1].evaluate().as_bool());
    case Op::Or: return Value::boolean(operands[0].evaluate().as_bool() || operands[1].evaluate().as_bool());
    default: break;
  }
  const Value first = operands[0].evaluate();
  return operands.size() == 1 ? apply(op, first) : apply(op, first, operands[1].evaluate());
}

std::int64_t Term::evaluate_index() {
  if (op == Op::Variable) return *variable;
  if (op == Op::Constant) return constant.as_int();
  if (op != Op::Add && op != Op::Sub) return evaluate().as_int();
  ++evaluations;
  const std::uint64_t first = bits_of(operands[0]);
  const std::uint64_t second = bits_of(operands[1]);
  return static_cast<std::int64_t>(op == Op::Add ? first + second : first - second);
}

Extents Term::subscripts() {
  Extents values(operands.size());
  std::ranges::transform(operands, values.begin(), &Term::evaluate_index);
  return values;
}

std::byte* Term::address() {
  Array& array = storage->array;
  if (operands.empty()) return array.data();
  std::int64_t offset = 0;
  for (std::size_t d = 0; d < operands.size(); ++d) {
    const std::int64_t subscript = operands[d].evaluate_index();
    if (subscript < 0 || subscript >= array.shape()[d]) throw OutOfBounds{storage, subscripts()};
    offset += subscript * array.strides()[d];
  }
  return array.data() + offset * size_of(type);
}

std::byte* address_of(Storage& storage, const Extents& subscripts) {
  Array& array = storage.array;
  std::int64_t offset = 0;
  for (std::size_t d = 0; d < subscripts.size(); ++d) {
    if (subscripts[d] < 0 || subscripts[d] >= array.shape()[d]) throw OutOfBounds{&storage, subscripts};
    offset += subscripts[d] * array.strides()[d];
  }
  return array.data() + offset * size_of(array.type());
}

Value fold_tree(Op resolve, std::vector<Value> values) {
  constexpr std::size_t kRun = 256;
  const Value identity = identity_of(resolve, values.front().type());
  while (values.size() > 1) {
    // Padding changes no value, so a short list needs only the last steps.
    const std::size_t length = std::min(kRun, std::bit_ceil(values.size()));
    const std::size_t runs = (values.size() + length - 1) / length;
    values.resize(runs * length, identity);
    for (std::size_t run = 0; run < runs; ++run) {
      Value* v = &values[run * length];
      for (std::size_t half = length / 2; half > 0; half /= 2) {
        for (std::size_t t = 0; t < half; ++t) v[t] = apply(resolve, v[t], v[t + half]);
      }
      values[run] = v[0];
    }
    values.resize(runs);
  }
  return values.front();
}

}  // namespace sdfuse::core
