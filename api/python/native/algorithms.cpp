#include "sdfuse/algorithms.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <bit>
#include <cstring>
#include <string_view>

#include "api/python/native/native.h"

namespace sdfuse::python {
namespace {

namespace ops = algorithms;

// Independent lanes keep up with the memory, which std::hash alone does not.
std::size_t hash_of(std::string_view bytes) {
  constexpr std::uint64_t kOddFactor = 0x9e3779b97f4a7c15;
  constexpr int kRotation = 29;
  std::array<std::uint64_t, 8> lanes{};
  for (; bytes.size() >= sizeof lanes; bytes.remove_prefix(sizeof lanes)) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < lanes.size(); ++i) {
      std::uint64_t word = 0;
      std::memcpy(&word, &bytes[i * sizeof word], sizeof word);
      lanes[i] = std::rotl((lanes[i] ^ word) * kOddFactor, kRotation);
    }
  }
  const auto state = std::bit_cast<std::array<char, sizeof lanes>>(lanes);
  return std::hash<std::string>()(std::string(state.begin(), state.end()).append(bytes));
}

/// A contiguous array on the host. It cannot be freed or resized while this lives.
class Memory {
 public:
  Memory(nb::handle object, const std::string& what) : array_(borrow(object, what)) {
    const ArrayView& view = array_.view;
    if (view.on_device) throw Error(what + " must be on the host");
    bool is_dense = true;
    for (std::size_t d = view.shape.size(); d-- > 0;) {
      is_dense = is_dense && (view.shape[d] == 1 || view.strides[d] == size_);
      size_ *= view.shape[d];
    }
    if (!is_dense && size_ > 0) throw Error(what + " must be contiguous and row-major");
  }

  ops::Array view_in(ops::Context& context) const {
    const ArrayView& view = array_.view;
    return !view.read_only ? context.view(view.data, view.type, size_)
                           : context.view(static_cast<const void*>(view.data), view.type, size_);
  }

  /// The address and the length in bytes.
  std::pair<std::uintptr_t, std::size_t> place() const {
    return {std::bit_cast<std::uintptr_t>(array_.view.data), bytes().size()};
  }

  /// Of all bytes, or of evenly spread pieces, which are the whole of a small array.
  std::size_t fingerprint(bool is_whole) const {
    constexpr std::size_t kPieces = 256;
    constexpr std::size_t kPieceBytes = 256;
    const std::string_view all = bytes();
    if (is_whole || all.size() <= kPieces * kPieceBytes) return hash_of(all);
    std::string pieces;
    for (std::size_t i = 0; i < kPieces; ++i) {
      pieces += all.substr((all.size() - kPieceBytes) * i / (kPieces - 1), kPieceBytes);
    }
    return hash_of(pieces);
  }

 private:
  std::string_view bytes() const {
    return {static_cast<const char*>(array_.view.data), static_cast<std::size_t>(size_) * array_.element_bytes};
  }

  Borrowed array_;
  std::int64_t size_ = 1;
};

ops::Context make_context(const std::vector<std::string>& targets, const std::string& fp) {
  Options options;
  set_option(options, "fp", fp);
  ops::Settings settings{.targets = {}, .fp = options.fp};
  for (const std::string& target : targets) {
    set_option(options, "target", target);
    settings.targets.push_back(options.target);
  }
  return ops::Context(settings);
}

void bind_objects(nb::module_& module) {
  nb::class_<ops::Array>(module, "Array")
      .def_prop_ro("type", [](const ops::Array& array) { return static_cast<int>(array.type()); })
      .def_prop_ro("size", &ops::Array::size);
  nb::class_<ops::Scalar>(module, "Scalar")
      .def_prop_ro("type", [](const ops::Scalar& scalar) { return static_cast<int>(scalar.type()); })
      .def("value", &ops::Scalar::value);
  nb::class_<Memory>(module, "Memory")
      .def(nb::init<nb::handle, const std::string&>(), nb::arg().none(), nb::arg())
      .def_prop_ro("place", &Memory::place)
      .def("fingerprint", &Memory::fingerprint, WithoutGil());
  nb::class_<ops::Plan>(module, "Plan")
      .def_ro("cached", &ops::Plan::cached)
      .def_ro("kernels", &ops::Plan::kernels)
      .def_ro("temporary_bytes", &ops::Plan::temporary_bytes)
      .def("__str__", [](const ops::Plan& plan) { return to_text(plan); });
  nb::class_<ops::Context>(module, "Context")
      .def_static("make", make_context)
      .def("view", [](ops::Context& context, const Memory& memory) { return memory.view_in(context); })
      .def("array", [](ops::Context& context, int type,
                       std::int64_t size) { return context.array(static_cast<Type>(type), size); })
      .def("scratch", [](ops::Context& context, int type,
                         std::int64_t size) { return context.scratch(static_cast<Type>(type), size); })
      .def("begin", &ops::Context::begin)
      .def("submit", &ops::Context::submit, WithoutGil())
      .def("discard", &ops::Context::discard);
}

}  // namespace

// The package makes every call inside a scope, so only submit() takes time.
void bind_algorithms(nb::module_& module) {
  bind_objects(module);
  module.def("copy", ops::copy).def("fill", ops::fill).def("sequence", ops::sequence);
  module.def("fill_uniform", ops::fill_uniform).def("fill_words", ops::fill_words);
  module.def("add", ops::add).def("sub", ops::sub).def("mul", ops::mul).def("div", ops::div);
  module.def("scale", ops::scale).def("clip", ops::clip);
  module.def("abs", ops::abs).def("neg", ops::neg).def("sign", ops::sign).def("relu", ops::relu);
  module.def("floor", ops::floor).def("ceil", ops::ceil).def("round", ops::round);
  module.def("sqrt", ops::sqrt).def("rsqrt", ops::rsqrt).def("exp", ops::exp).def("expm1", ops::expm1);
  module.def("log", ops::log).def("log1p", ops::log1p).def("sin", ops::sin).def("cos", ops::cos);
  module.def("tan", ops::tan).def("tanh", ops::tanh).def("sigmoid", ops::sigmoid);
  module.def("sum", ops::sum).def("max", ops::max).def("min", ops::min);
  module.def("sum_axis", ops::sum_axis).def("prod_axis", ops::prod_axis).def("mean_axis", ops::mean_axis);
  module.def("max_axis", ops::max_axis).def("min_axis", ops::min_axis);
  module.def("argmax_axis", ops::argmax_axis).def("argmin_axis", ops::argmin_axis);
  module.def("inclusive_scan", ops::inclusive_scan).def("exclusive_scan", ops::exclusive_scan);
  module.def("compact", ops::compact).def("histogram", ops::histogram);
}

}  // namespace sdfuse::python
