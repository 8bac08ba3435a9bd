#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sdfuse/error.h"

// Reading compiled CUDA kernels and describing their launches to the hardware: see docs/launch.md. Sizes are in bytes.
#pragma GCC visibility push(default)
namespace sdfuse {

struct Kernel {
  struct Range {
    std::int64_t offset = 0;
    std::int64_t size = 0;
  };
  struct Bank {
    int index = 0;
    Range contents;  ///< In the cubin. Those of bank 0 come from Cubin::bank_zero instead.
  };

  std::string name;
  std::int64_t registers = 0;
  std::int64_t static_shared = 0;
  std::int64_t stack = 0;
  int barriers = 0;
  Range code;                     ///< In the cubin.
  std::vector<Range> parameters;  ///< In bank 0.
  std::vector<Bank> banks;

  /// The limit that the kernel exceeds, with both numbers. If there is one, the members below are 0.
  std::string refusal;
  std::int64_t local_bytes = 0;     ///< Per thread.
  std::int64_t dynamic_shared = 0;  ///< The most that a launch may ask for.
  std::int64_t max_threads = 0;     ///< Per block.
};

/// One launch. Set fields by name: later releases add to them. Addresses are the device's.
struct Launch {
  std::string kernel;
  std::array<std::int64_t, 3> grid = {1, 1, 1};
  std::array<std::int64_t, 3> block = {1, 1, 1};
  std::int64_t dynamic_shared = 0;
  std::vector<std::vector<std::byte>> arguments;

  std::optional<int> compute_class;  ///< By default, that of the cubin's architecture.
  int sass_version = 0;              ///< As the device reports it.
  std::uint64_t shared_window = 0;
  std::uint64_t local_window = 0;
  std::uint64_t code_address = 0;
  std::array<std::uint64_t, 8> bank_addresses{};
  std::optional<std::uint64_t> next_descriptor;
  std::optional<std::uint64_t> release_address;  ///< Receives the payload when the kernel has ended.
  std::uint64_t release_payload = 0;
  bool release_time = false;  ///< Whether a time stamp follows the payload.
};

/// An immutable, compiled CUDA module.
class Cubin {
 public:
  /// `-` is standard input.
  static Cubin load(const std::filesystem::path& file);
  /// The same for a file's bytes. `name` stands for the file in messages.
  static Cubin parse(const std::string& bytes, const std::string& name = "<memory>");

  std::string arch() const;
  int compute_class() const;
  int descriptor_version() const;
  /// By name.
  std::vector<Kernel> kernels() const;

  /// The contents of constant bank 0: the driver's values, then the arguments.
  std::vector<std::byte> bank_zero(const Launch& launch) const;
  /// The launch descriptor, in the version that the compute class takes.
  std::vector<std::byte> descriptor(const Launch& launch) const;

 private:
  struct Data;
  explicit Cubin(std::shared_ptr<const Data> data);

  std::shared_ptr<const Data> data_;
};

std::string to_text(const Cubin& cubin);
std::string to_json(const Cubin& cubin);

}  // namespace sdfuse
#pragma GCC visibility pop
