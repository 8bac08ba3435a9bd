#include "sdfuse/launch.h"

#include <fmt/core.h>

#include "api/internals.h"
#include "codegen/cuda/launch/descriptor.h"
#include "io/file.h"

namespace sdfuse {
namespace {

Kernel::Range range_of(const core::ByteRange& range, std::int64_t base = 0) {
  return {base + range.offset, range.size};
}

Kernel describe(const core::CubinKernel& compiled, const core::ComputeClass& device) {
  Kernel kernel{.name = compiled.name,
                .registers = compiled.registers,
                .static_shared = compiled.static_shared,
                .stack = compiled.stack,
                .barriers = compiled.barriers,
                .code = range_of(compiled.code)};
  for (const core::ByteRange& parameter : compiled.parameters) {
    kernel.parameters.push_back(range_of(parameter, compiled.parameter_area.offset));
  }
  const auto verdict = core::set_up_launch(compiled, device);
  const auto* setup = std::get_if<core::LaunchSetup>(&verdict);
  for (const auto& [index, contents] : (setup ? setup->kernel : compiled).banks) {
    kernel.banks.push_back({index, range_of(contents)});
  }
  if (setup) {
    kernel.local_bytes = setup->local_bytes;
    kernel.dynamic_shared = setup->max_dynamic_shared;
    kernel.max_threads = setup->max_threads;
  } else {
    kernel.refusal = to_string(std::get<core::LimitExceeded>(verdict));
  }
  return kernel;
}

core::LaunchSetup set_up(const core::Cubin& cubin, const Launch& launch) {
  const auto kernel = std::ranges::find(cubin.kernels, launch.kernel, &core::CubinKernel::name);
  if (kernel == cubin.kernels.end()) throw core::Error(fmt::format("there is no kernel '{}'", launch.kernel));
  const core::ComputeClass& device =
      launch.compute_class ? core::compute_class(*launch.compute_class) : core::compute_class_for_sm(cubin.sm);
  if (!runs_code_for(device, cubin.sm)) {
    throw core::Error(fmt::format("{} devices do not run code for sm_{}", device.name, cubin.sm));
  }
  auto verdict = core::set_up_launch(*kernel, device);
  if (const auto* refusal = std::get_if<core::LimitExceeded>(&verdict)) {
    throw core::Error(fmt::format("kernel '{}': {}", launch.kernel, to_string(*refusal)));
  }
  return std::get<core::LaunchSetup>(std::move(verdict));
}

core::LaunchShape shape_of(const Launch& launch) { return {launch.grid, launch.block, launch.dynamic_shared}; }

}  // namespace

struct Cubin::Data {
  std::string file;
  core::Cubin cubin;
  const core::ComputeClass* device;
};

Cubin::Cubin(std::shared_ptr<const Data> data) : data_(std::move(data)) {}

Cubin Cubin::load(const std::filesystem::path& file) {
  const std::string name = core::display_name(file);
  return parse(at_boundary(name, [&] { return core::read_file(file, core::kMaxDocumentBytes); }), name);
}

Cubin Cubin::parse(const std::string& bytes, const std::string& name) {
  try {
    core::Cubin cubin = core::read_cubin(bytes);
    const core::ComputeClass& device = core::compute_class_for_sm(cubin.sm);
    return Cubin(std::make_shared<const Data>(Data{name, std::move(cubin), &device}));
  } catch (const core::Error& error) {
    throw Error(name + ": " + error.what());
  }
}

std::string Cubin::arch() const { return fmt::format("sm_{}", data_->cubin.sm); }
int Cubin::compute_class() const { return data_->device->number; }
int Cubin::descriptor_version() const { return data_->device->descriptor_version; }

std::vector<Kernel> Cubin::kernels() const {
  std::vector<Kernel> kernels;
  kernels.reserve(data_->cubin.kernels.size());
  for (const core::CubinKernel& compiled : data_->cubin.kernels) kernels.push_back(describe(compiled, *data_->device));
  return kernels;
}

std::vector<std::byte> Cubin::bank_zero(const Launch& launch) const {
  return at_boundary(data_->file, [&] {
    const core::AddressWindows windows{launch.shared_window, launch.local_window};
    return core::bank_zero(set_up(data_->cubin, launch), shape_of(launch), windows, launch.arguments);
  });
}

std::vector<std::byte> Cubin::descriptor(const Launch& launch) const {
  core::LaunchPlacement placement{launch.sass_version, launch.code_address, launch.bank_addresses,
                                  launch.next_descriptor};
  if (launch.release_address)
    placement.release = {*launch.release_address, launch.release_payload, launch.release_time};
  return at_boundary(
      data_->file, [&] { return core::encode_descriptor(set_up(data_->cubin, launch), shape_of(launch), placement); });
}

std::string to_text(const Cubin& cubin) {
  std::string text = fmt::format("{}: compute class {:#x}, launch descriptor version {}.0\n", cubin.arch(),
                                 cubin.compute_class(), cubin.descriptor_version());
  for (const Kernel& kernel : cubin.kernels()) {
    const auto row = [&](std::string_view label, const std::string& value) {
      text += fmt::format("  {:<12}{}\n", label, value);
    };
    std::string parameters;
    for (const auto& [offset, size] : kernel.parameters) parameters += fmt::format(", {} at {:#x}", size, offset);
    std::string banks;
    for (const auto& [index, contents] : kernel.banks) banks += fmt::format(", {} in bank {}", contents.size, index);

    text += fmt::format("\n{}\n", kernel.name);
    row("uses", fmt::format("registers {}, barriers {}", kernel.registers, kernel.barriers));
    row("bytes",
        fmt::format("code {}, static shared {}, stack {}", kernel.code.size, kernel.static_shared, kernel.stack));
    row("parameters", parameters.empty() ? "none" : parameters.substr(2));
    row("constants", banks.empty() ? "none" : banks.substr(2));
    if (!kernel.refusal.empty()) {
      row("refused", kernel.refusal);
      continue;
    }
    row("needs", fmt::format("{} local bytes per thread", kernel.local_bytes));
    row("at most",
        fmt::format("{} threads and {} dynamic shared bytes per block", kernel.max_threads, kernel.dynamic_shared));
  }
  return text;
}

}  // namespace sdfuse
