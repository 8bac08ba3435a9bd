#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <memory>

#include "api/python/native/native.h"
#include "graph/error.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/gpu.h"

namespace sdfuse::python {
namespace {

using Address = std::uintptr_t;

template <typename Work>
auto with_own_errors(const Work& work) {
  try {
    return work();
  } catch (const core::Error& error) {
    throw Error(error.what());
  }
}

struct DeviceMemory {
  std::shared_ptr<core::Gpu> gpu;
  core::Gpu::Resource memory;
};

/// What the package needs of a GPU beside running programs. The GIL guards its one mark.
class Device {
 public:
  explicit Device(int number)
      : gpu_(with_own_errors(
            [&] { return std::make_shared<core::Gpu>(core::GpuSettings{.device = number}, "", false); })) {}

  DeviceMemory zeros(std::size_t bytes, Address stream) const {
    return with_own_errors([&] {
      DeviceMemory zeros{gpu_, gpu_->allocate(bytes, "a result")};
      gpu_->clear(zeros.memory.get(), bytes, std::bit_cast<void*>(stream));
      return zeros;
    });
  }
  void order(Address earlier, Address later) const {
    with_own_errors([&] { gpu_->order(std::bit_cast<void*>(earlier), std::bit_cast<void*>(later)); });
  }
  void wait(Address stream) const {
    with_own_errors([&] { gpu_->wait(std::bit_cast<void*>(stream)); });
  }

 private:
  std::shared_ptr<core::Gpu> gpu_;
};

nb::ndarray<> capsule(Address address, std::uint8_t code, std::uint8_t bits, const std::vector<std::size_t>& shape,
                      const std::vector<std::int64_t>& strides, int device, nb::handle owner) {
  return {std::bit_cast<void*>(address),
          shape.size(),
          shape.data(),
          owner,
          strides.data(),
          nb::dlpack::dtype{code, bits, 1},
          nb::device::cuda::value,
          device};
}

}  // namespace

void bind_devices(nb::module_& module) {
  nb::class_<DeviceMemory>(module, "DeviceMemory").def_prop_ro("address", [](const DeviceMemory& own) {
    return std::bit_cast<Address>(own.memory.get());
  });
  nb::class_<Device>(module, "Device")
      .def(nb::init<int>())
      .def("zeros", &Device::zeros)
      .def("order", &Device::order)
      .def("wait", &Device::wait, WithoutGil());
  module.def("device_holding",
             [](Address address) { return core::whereabouts_of(std::bit_cast<void*>(address)).device; });
  module.def("current_device", core::current_device);
  module.def("device_capsule", capsule, nb::rv_policy::reference);
}

}  // namespace sdfuse::python
