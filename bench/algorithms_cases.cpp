// The cases of bench/algorithms.py, behind a C interface, on views of NumPy's arrays.
#include <cstdint>
#include <exception>
#include <optional>
#include <string>

#include "sdfuse/algorithms.h"

namespace {

using sdfuse::Type;
using namespace sdfuse::algorithms;

constexpr std::int64_t kBins = 256;
constexpr std::int64_t kRowLength = 1024;

struct Operands {
  std::int64_t size;
  const float* x;
  const std::uint32_t* words;
  const std::uint32_t* flags;
  void* out;  ///< Room for `size` elements of either type.
};

struct Bench {
  Context context{{.targets = {sdfuse::Target::Cpu}}};
  std::string error;
};

// In place, which is the least traffic that separate calls can have.
Scalar chain(const Array& t, const Array& x) {
  scale(t, x, 3);
  sub(t, t, x);
  neg(t, t);
  clip(t, t, -1.5, -0.25);
  mul(t, t, t);
  add(t, t, x);
  relu(t, t);
  sqrt(t, t);
  return sum(t);
}

double run(Context& context, const std::string& name, const Operands& operands) {
  const std::int64_t size = operands.size;
  const Array x = context.view(operands.x, Type::F32, size);
  const auto out = [&](Type type, std::int64_t length) { return context.view(operands.out, type, length); };
  if (name == "sum") return sum(x).value();
  if (name == "max") return max(x).value();
  if (name == "chain") return chain(out(Type::F32, size), x).value();
  if (name == "compact") return compact(out(Type::F32, size), x, context.view(operands.flags, Type::U32, size)).value();
  if (name == "fused chain") {
    std::optional<Scalar> total;
    context.fuse([&] { total = chain(context.scratch(Type::F32, size), x); });
    return total.value().value();
  }
  if (name == "scan") {
    inclusive_scan(out(Type::U32, size), context.view(operands.words, Type::U32, size));
  } else if (name == "histogram") {
    fill(out(Type::U32, kBins), 0);
    histogram(out(Type::U32, kBins), x, 0, 1);
  } else if (name == "row sums") {
    sum_axis(out(Type::F32, size / kRowLength), x, kRowLength);
  } else if (name == "column sums") {
    sum_axis(out(Type::F32, kRowLength), x, size / kRowLength, kRowLength);
  } else {
    throw sdfuse::Error("there is no case '" + name + "'");
  }
  return 0;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void* bench_open() { return new Bench; }
void bench_close(void* bench) { delete static_cast<Bench*>(bench); }

/// Returns null, or what went wrong.
const char* bench_run(void* handle, const char* name, const Operands* operands, double* result) {
  Bench& bench = *static_cast<Bench*>(handle);
  try {
    *result = run(bench.context, name, *operands);
    return nullptr;
  } catch (const std::exception& error) {
    bench.error = error.what();
    return bench.error.c_str();
  }
}

}  // extern "C"
#pragma GCC visibility pop
