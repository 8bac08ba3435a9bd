#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <string>

#include "sdfuse/arguments.h"

// The extension module is a thin layer. The package around it gives the names, the types and the documentation.
namespace sdfuse::python {

namespace nb = nanobind;

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

/// An object's elements, through the buffer protocol or DLPack.
struct Borrowed {
  ArrayView view;
  std::shared_ptr<void> owner;  ///< The elements stay valid while it lives.
  std::size_t element_bytes;
};
/// Throws Error, which starts with `what`, if the object is no array of a known type.
/// With `is_complex` it must hold complex numbers, and the view has a further dimension for their two parts.
Borrowed borrow(nb::handle object, const std::string& what, bool is_complex = false);
/// A NumPy array over the same memory.
nb::object to_numpy(const ArrayView& view);

void bind_calls(nb::module_& module);
void bind_devices(nb::module_& module);
void bind_algorithms(nb::module_& module);

}  // namespace sdfuse::python
