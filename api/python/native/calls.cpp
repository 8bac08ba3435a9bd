#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "api/python/native/native.h"
#include "sdfuse/compile.h"

namespace sdfuse::python {
namespace {

/// An object's buffer, if it has one.
class Buffer {
 public:
  explicit Buffer(nb::handle object) : is_valid_(PyObject_GetBuffer(object.ptr(), &buffer_, PyBUF_RECORDS_RO) == 0) {
    if (!is_valid_) PyErr_Clear();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() {
    if (is_valid_) PyBuffer_Release(&buffer_);
  }

  std::string format() const { return is_valid_ ? buffer_.format : ""; }
  void* data() const { return buffer_.buf; }

  bool is_like(const ArrayView& view, const std::string& format) const {
    const auto in_bytes = [&](std::int64_t stride) { return stride * buffer_.itemsize; };
    const auto rank = static_cast<std::size_t>(buffer_.ndim);
    return is_valid_ && format == buffer_.format && view.read_only == (buffer_.readonly != 0) &&
           std::ranges::equal(view.shape, std::span(buffer_.shape, rank)) &&
           std::ranges::equal(view.strides, std::span(buffer_.strides, rank), {}, in_bytes);
  }

 private:
  Py_buffer buffer_{};
  bool is_valid_;
};

/// What an argument was last given. Another of the same type and layout needs no second look.
struct Slot {
  std::string name;
  nb::object type;  ///< Null if each value needs one.
  nb::object object;
  std::shared_ptr<void> owner;
  ArrayView view;
  std::string format;
  std::optional<Number> number;
};

/// Arguments, and the Python objects that they point into.
struct Call {
  Arguments arguments;
  std::vector<Slot> slots;
  nb::dict positions;  // In `slots`, by name.
  std::shared_ptr<void> workspace;
  std::map<std::string, nb::callable> functions;

  void hold(const nb::str& name, Slot slot) {
    if (!positions.contains(name)) {
      positions[name] = slots.size();
      slots.emplace_back();
    }
    slots[nb::cast<std::size_t>(positions[name])] = std::move(slot);
  }

  /// Returns the shape and the strides. With `is_plain`, objects of this type mean no more than their buffers.
  std::tuple<std::vector<std::int64_t>, std::vector<std::int64_t>> bind(const nb::str& name, nb::handle object,
                                                                        bool is_complex, bool is_plain,
                                                                        bool is_read_only) {
    const std::string text = nb::cast<std::string>(name);
    Borrowed array = borrow(object, "the argument '" + text + "'", is_complex);
    array.view.read_only |= is_read_only;
    arguments.bind(text, array.view);
    hold(name, {text, is_plain ? nb::borrow(object.type()) : nb::object(), nb::borrow(object), array.owner, array.view,
                is_plain ? Buffer(object).format() : ""});
    return {array.view.shape, array.view.strides};
  }

  void set(const nb::str& name, Number value, nb::handle given) {
    const std::string text = nb::cast<std::string>(name);
    arguments.set(text, value);
    hold(name, {.name = text, .type = nb::borrow(given.type()), .object = nb::borrow(given), .number = value});
  }

  bool take(Slot& slot, nb::handle value) {
    if (!value.type().is(slot.type)) return false;
    if (slot.number) {
      if (value.is(slot.object)) return true;
      if (!std::visit([&](auto& number) { return nb::try_cast(value, number); }, *slot.number)) return false;
      arguments.set(slot.name, *slot.number);
    } else {
      const Buffer buffer(value);
      if (!buffer.is_like(slot.view, slot.format)) return false;
      if (std::exchange(slot.view.data, buffer.data()) != buffer.data()) arguments.bind(slot.name, slot.view);
      slot.owner.reset();
    }
    slot.object = nb::borrow(value);
    return true;
  }

  /// Takes the values that differ from their forerunners in no more than an address or a number. Returns the others.
  nb::dict update(const nb::dict& changes) {
    nb::dict rest;
    for (const auto [name, value] : changes) {
      const nb::handle position = PyDict_GetItem(positions.ptr(), name.ptr());
      if (!position.is_valid() || !take(slots[nb::cast<std::size_t>(position)], value)) rest[name] = value;
    }
    return rest;
  }

  /// Each array must be given again before the next run.
  void release() {
    for (Slot& slot : slots) {
      if (slot.number) continue;
      slot.object.reset();
      slot.owner.reset();
    }
  }

  void set_workspace(nb::handle object) {
    if (object.is_none()) {
      arguments.set_workspace(nullptr, 0);
      return workspace.reset();
    }
    const Borrowed memory = borrow(object, "the workspace");
    const ArrayView& view = memory.view;
    if (view.read_only || view.type != Type::U8 || view.shape.size() != 1 ||
        (view.shape[0] > 1 && view.strides[0] != 1)) {
      throw Error("the workspace must be a writable, contiguous array of uint8");
    }
    arguments.set_workspace(view.data, static_cast<std::size_t>(view.shape[0]));
    workspace = memory.owner;
  }

  void set_function(const std::string& name, const nb::callable& function) {
    // The handle is not copied without the lock: `functions` keeps it alive.
    functions[name] = function;
    arguments.set_function(name, [callee = nb::handle(function)](const std::vector<ArrayView>& views) {
      const nb::gil_scoped_acquire held;
      nb::list values;
      for (const ArrayView& view : views) values.append(to_numpy(view));
      callee(*values);
    });
  }
};

}  // namespace

void bind_calls(nb::module_& module) {
  nb::class_<Call>(module, "Call")
      .def(nb::init<>())
      .def("bind", &Call::bind, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg() = false)
      .def("set", &Call::set)
      .def("update", &Call::update)
      .def("release", &Call::release)
      .def("set_function", &Call::set_function)
      .def("set_workspace", &Call::set_workspace, nb::arg().none())
      .def("set_stream", [](Call& call, std::uintptr_t stream, std::uintptr_t blas) {
        call.arguments.set_stream(std::bit_cast<void*>(stream), std::bit_cast<void*>(blas));
      });
  nb::class_<Executable>(module, "Executable")
      .def_static(
          "build", [](const Program& program, const Options& options) { return Executable(program, options); },
          WithoutGil())
      .def(
          "run", [](const Executable& executable, Call& call) { executable.run(call.arguments); }, WithoutGil())
      .def(
          "workspace_size",
          [](const Executable& executable, Call& call) { return executable.workspace_size(call.arguments); },
          WithoutGil())
      .def("layout_of", [](const Executable& executable, const std::string& name, Call& call) {
        const ArrayView view = executable.layout_of(name, call.arguments);
        return std::tuple(view.shape, view.strides);
      });
}

}  // namespace sdfuse::python
