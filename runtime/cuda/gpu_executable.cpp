#include "runtime/cuda/gpu_executable.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <functional>

#include "codegen/entry.h"
#include "runtime/cuda/replay.h"
#include "runtime/loaded_entry.h"

namespace sdfuse::core {
namespace {

using Bytes = std::span<std::byte>;

std::optional<std::uint64_t> number_in_environment(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (!value || !*value) return std::nullopt;
  const std::string_view text = value;
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end()) throw Error(name + " must be a whole number, not '" + value + "'");
  return number;
}

/// Device memory that is kept while the size asked for stays the same.
class Buffer {
 public:
  std::byte* sized(Gpu& gpu, std::size_t bytes, const std::string& name) {
    if (!memory_ || bytes != size_) {
      memory_.reset();
      if (bytes > 0) memory_ = gpu.allocate(bytes, name);
      size_ = bytes;
    }
    return static_cast<std::byte*>(memory_.get());
  }

 private:
  Gpu::Resource memory_;
  std::size_t size_ = 0;
};

/// Arguments that overlap on the host, and so must overlap alike on the device.
struct Group {
  Bytes host;
  std::vector<std::size_t> members;
};

std::vector<Group> overlapping(std::vector<Group> singles) {
  std::ranges::stable_sort(singles, std::less{}, [](const Group& single) { return single.host.data(); });
  std::vector<Group> groups;
  for (Group& next : singles) {
    const auto end_of = [](const Group& group) { return group.host.data() + group.host.size(); };
    if (groups.empty() || !std::less{}(next.host.data(), end_of(groups.back()))) {
      groups.push_back(std::move(next));
      continue;
    }
    groups.back().host = {groups.back().host.data(), std::max(end_of(groups.back()), end_of(next))};
    groups.back().members.push_back(next.members.front());
  }
  std::ranges::sort(groups, {}, &Group::members);  // No later choice may depend on host addresses.
  return groups;
}

class GpuExecutable final : public Executable {
 public:
  GpuExecutable(const Program& scheduled, const Options& options, const GpuSettings& settings)
      : program_(scheduled),
        settings_(settings),
        arch_(options.arch),
        entry_(scheduled, Device::Cuda, job_for(generate(scheduled, options))),
        buffers_(scheduled.arguments.size()) {
    if (!settings.counts_file.empty()) settings_.recording = &counts_;
  }

  double run(Arguments& arguments) override {
    check_arguments(program_, arguments);
    if (!gpu_) gpu_.emplace(settings_, arch_, has_matmul(program_));
    if (!replay_ && settings_.replay && is_capturable(program_)) replay_.emplace(*gpu_);
    std::vector<Bytes> host;
    host.reserve(program_.arguments.size());
    for (const ContainerPtr& argument : program_.arguments) host.push_back(arguments.arrays.at(argument->name).bytes());
    const std::vector<void*> pointers = upload(host);
    counts_.launches.clear();
    double seconds = 0;
    gpu_->with(entry_.library(), [&] { seconds = call(pointers, arguments.sizes); });
    for (std::size_t i = 0; i < host.size(); ++i) {
      if (is_on_device(i, host) && program_.arguments[i]->role != Role::In) gpu_->download(host[i], pointers[i]);
    }
    if (!settings_.counts_file.empty()) save_counts();
    return seconds;
  }

 private:
  CompileJob job_for(GeneratedCode code) const {
    return cuda_job(settings_.emulated, {code.source_name, std::move(code.source)}, std::move(code.flags),
                    std::move(code.libraries));
  }

  void save_counts() const {
    if (!(std::ofstream(settings_.counts_file) << to_table(counts_) << std::flush))
      throw Error("cannot write '" + settings_.counts_file + "', which SDFUSE_EMU_COUNTS names");
  }

  bool is_on_device(std::size_t position, const std::vector<Bytes>& host) const {
    return !is_on_host(*program_.arguments[position]) && !host[position].empty();
  }

  /// Returns what the entry takes for each argument.
  std::vector<void*> upload(const std::vector<Bytes>& host) {
    std::vector<void*> pointers(host.size());
    std::vector<Group> singles;
    for (std::size_t i = 0; i < host.size(); ++i) {
      if (is_on_host(*program_.arguments[i])) pointers[i] = host[i].data();
      if (is_on_device(i, host)) singles.push_back({host[i], {i}});
    }
    for (const Group& group : overlapping(std::move(singles))) {
      // Each array stays as aligned as it is on the host.
      constexpr std::size_t kWidestAccess = 16;
      const std::size_t lead = reinterpret_cast<std::uintptr_t>(group.host.data()) % kWidestAccess;
      const std::size_t first = group.members.front();
      const std::string name = "'" + program_.arguments[first]->name + "'";
      std::byte* device = buffers_[first].sized(*gpu_, lead + group.host.size(), name) + lead;
      gpu_->upload(device, group.host);
      for (const std::size_t member : group.members)
        pointers[member] = device + (host[member].data() - group.host.data());
    }
    return pointers;
  }

  double call(const std::vector<void*>& pointers, const Sizes& sizes) {
    void* workspace = workspace_.sized(*gpu_, entry_.workspace_size(sizes), "the workspace");
    void* blas = gpu_->blas();
    const auto work = [&](void* stream) { return entry_.run(pointers, sizes, workspace, stream, blas); };
    if (!replay_) return gpu_->time([&] { gpu_->enqueue([&] { return work(gpu_->stream()); }); });
    const std::string inputs = replay_inputs(program_, pointers, entry_.in_order(sizes), {workspace});
    return gpu_->time([&] { replay_->enqueue(inputs, work, gpu_->stream()); });
  }

  Program program_;
  GpuSettings settings_;
  std::string arch_;
  emu::Recording counts_{.counts_traffic = true};
  std::optional<Gpu> gpu_;
  LoadedEntry entry_;
  std::vector<Buffer> buffers_;
  Buffer workspace_;
  std::optional<Replay> replay_;
};

}  // namespace

GpuSettings gpu_settings_from_environment(bool emulated) {
  GpuSettings settings{.emulated = emulated};
  settings.replay = number_in_environment("SDFUSE_CUDA_GRAPHS") != 0U;
  settings.seed = number_in_environment("SDFUSE_EMU_SEED").value_or(settings.seed);
  if (const char* file = std::getenv("SDFUSE_EMU_COUNTS"); file != nullptr && emulated) settings.counts_file = file;
  return settings;
}

std::unique_ptr<Executable> make_gpu_executable(const Program& scheduled, const Options& options,
                                                const GpuSettings& settings) {
  return std::make_unique<GpuExecutable>(scheduled, options, settings);
}

}  // namespace sdfuse::core
