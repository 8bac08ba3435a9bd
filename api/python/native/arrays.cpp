#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <climits>

#include "api/python/native/native.h"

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
  if (device == nb::device::cuda::value) view.device = array.device_id();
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
nb::object numpy_view(const ArrayView& view) {
  if (view.on_device) throw Error("a Python function cannot take an array on a device");
  const std::vector<std::size_t> shape(view.shape.begin(), view.shape.end());
  const Array array(view.data, shape.size(), shape.data(), nb::handle(), view.strides.data(),
                    kTypes.at(static_cast<std::size_t>(view.type)));
  return nb::cast(array, nb::rv_policy::reference);
}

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

nb::object to_numpy(const ArrayView& view) {
  return view.read_only ? numpy_view<nb::ndarray<nb::numpy, nb::ro>>(view) : numpy_view<nb::ndarray<nb::numpy>>(view);
}

}  // namespace sdfuse::python
