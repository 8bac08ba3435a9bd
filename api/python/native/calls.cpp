#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>

#include "api/python/native/native.h"
#include "sdfuse/compile.h"

namespace sdfuse::python {
namespace {

// In the order of Type.
constexpr std::array kTypes = {nb::dtype<bool>(),          nb::dtype<std::int8_t>(),   nb::dtype<std::int16_t>(),
                               nb::dtype<std::int32_t>(),  nb::dtype<std::int64_t>(),  nb::dtype<std::uint8_t>(),
                               nb::dtype<std::uint16_t>(), nb::dtype<std::uint32_t>(), nb::dtype<std::uint64_t>(),
                               nb::dtype<float>(),         nb::dtype<double>()};

template <typename Array>
Borrowed borrowed(const Array& array, bool is_writable, const std::string& what, bool is_complex) {
  nb::dlpack::dtype element = array.dtype();
  if (is_complex) {
    if (element.code != static_cast<std::uint8_t>(nb::dlpack::dtype_code::Complex))
      throw Error(what + " must be complex");
    element.code = static_cast<std::uint8_t>(nb::dlpack::dtype_code::Float);
    element.bits /= 2;
  }
  const auto* type = std::ranges::find(kTypes, element);
  if (type == kTypes.end()) throw Error(what + " has an element type that sdfuse does not know");
  const int device = array.device_type();
  const bool is_on_host = device == nb::device::cpu::value || device == nb::device::cuda_host::value;
  if (!is_on_host && device != nb::device::cuda::value && device != nb::device::cuda_managed::value) {
    throw Error(what + " is neither on the host nor on a CUDA device");
  }
  ArrayView view{
      const_cast<void*>(array.data()), static_cast<Type>(type - kTypes.begin()), {}, {}, !is_on_host, !is_writable};
  for (std::size_t d = 0; d < array.ndim(); ++d) {
    view.shape.push_back(static_cast<std::int64_t>(array.shape(d)));
    // No element depends on the stride of such a dimension, so producers give it any.
    view.strides.push_back(array.shape(d) > 1 && array.size() > 0 ? array.stride(d) : std::abs(array.stride(d)));
  }
  if (is_complex) {
    for (std::int64_t& stride : view.strides) stride *= 2;
    view.shape.push_back(2);
    view.strides.push_back(1);
  }
  return {view, std::make_shared<Array>(array), static_cast<std::size_t>(element.bits / CHAR_BIT)};
}

template <typename Array>
nb::object to_numpy(const ArrayView& view) {
  if (view.on_device) throw Error("a Python function cannot take an array on a device");
  const std::vector<std::size_t> shape(view.shape.begin(), view.shape.end());
  const Array array(view.data, shape.size(), shape.data(), nb::handle(), view.strides.data(),
                    kTypes.at(static_cast<std::size_t>(view.type)));
  return nb::cast(array, nb::rv_policy::reference);
}

/// Arguments, and the Python objects that they point into.
struct Call {
  Arguments arguments;
  std::vector<std::shared_ptr<void>> owners;

  /// Returns the shape and the strides.
  std::tuple<std::vector<std::int64_t>, std::vector<std::int64_t>> bind(const std::string& name, nb::handle object,
                                                                        bool is_complex) {
    const Borrowed array = borrow(object, "the argument '" + name + "'", is_complex);
    arguments.bind(name, array.view);
    owners.push_back(array.owner);
    return {array.view.shape, array.view.strides};
  }

  void set_workspace(nb::handle object) {
    const Borrowed memory = borrow(object, "the workspace");
    const ArrayView& view = memory.view;
    if (view.read_only || view.type != Type::U8 || view.shape.size() != 1 ||
        (view.shape[0] > 1 && view.strides[0] != 1)) {
      throw Error("the workspace must be a writable, contiguous array of uint8");
    }
    arguments.set_workspace(view.data, static_cast<std::size_t>(view.shape[0]));
    owners.push_back(memory.owner);
  }

  void set_function(const std::string& name, const nb::callable& function) {
    // The handle is not copied without the lock: `owners` keeps the function alive.
    owners.push_back(std::make_shared<nb::callable>(function));
    arguments.set_function(name, [callee = nb::handle(function)](const std::vector<ArrayView>& views) {
      const nb::gil_scoped_acquire held;
      nb::list values;
      for (const ArrayView& view : views) {
        values.append(view.read_only ? to_numpy<nb::ndarray<nb::numpy, nb::ro>>(view)
                                     : to_numpy<nb::ndarray<nb::numpy>>(view));
      }
      callee(*values);
    });
  }
};

}  // namespace

Borrowed borrow(nb::handle object, const std::string& what, bool is_complex) {
  // A memoryview supplies the strides that ctypes leaves out and nanobind relies on. It also tells what is read-only,
  // which older DLPack cannot.
  const nb::object buffer = nb::steal(PyMemoryView_FromObject(object.ptr()));
  if (!buffer.is_valid()) PyErr_Clear();
  const nb::handle source = buffer.is_valid() ? nb::handle(buffer) : object;
  if (nb::ndarray<> array; nb::try_cast(source, array, false)) return borrowed(array, true, what, is_complex);
  if (nb::ndarray<nb::ro> array; nb::try_cast(source, array, false)) return borrowed(array, false, what, is_complex);
  throw Error(what +
              " must be an array of numbers, in this machine's byte order and a whole number of elements apart; this " +
              nb::inst_name(object).c_str() + " is not");
}

void bind_calls(nb::module_& module) {
  nb::class_<Call>(module, "Call")
      .def(nb::init<>())
      .def("bind", &Call::bind, nb::arg(), nb::arg().none(), nb::arg())
      .def("set", [](Call& call, const std::string& name, Number value) { call.arguments.set(name, value); })
      .def("set_function", &Call::set_function)
      .def("set_workspace", &Call::set_workspace)
      .def("set_stream", [](Call& call, std::uintptr_t stream, std::uintptr_t blas) {
        call.arguments.set_stream(std::bit_cast<void*>(stream), std::bit_cast<void*>(blas));
      });
  nb::class_<Executable>(module, "Executable")
      .def_static(
          "build", [](const Program& program, const Options& options) { return Executable(program, options); },
          WithoutGil())
      .def(
          "run", [](const Executable& executable, Call& call) { executable.run(call.arguments); }, WithoutGil())
      .def("workspace_size",
           [](const Executable& executable, Call& call) { return executable.workspace_size(call.arguments); })
      .def("layout_of", [](const Executable& executable, const std::string& name, Call& call) {
        const ArrayView view = executable.layout_of(name, call.arguments);
        return std::tuple(view.shape, view.strides);
      });
}

}  // namespace sdfuse::python
