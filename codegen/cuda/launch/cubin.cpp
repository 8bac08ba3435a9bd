#include "codegen/cuda/launch/cubin.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <functional>
#include <map>

#include "analysis/target.h"
#include "codegen/cuda/launch/elf.h"

namespace sdfuse::core {
namespace {

constexpr std::uint16_t kCudaMachine = 190;
constexpr std::uint8_t kKernelFlag = 0x10;

/// The attributes of the `.nv.info` sections that matter here.
enum Attribute : std::uint8_t {
  kLaunchBounds = 0x05,
  kParameterArea = 0x0a,
  kStack = 0x12,
  kParameter = 0x17,
  kRegisters = 0x2f,
  kParameterOfLongList = 0x45,
  kBarriers = 0x4c,
};

struct Record {
  std::uint8_t attribute;
  std::uint16_t value;
  std::string_view payload;

  std::uint32_t word(std::size_t offset) const { return read_at<std::uint32_t>(payload, offset, "an attribute"); }
  std::uint16_t half(std::size_t offset) const { return read_at<std::uint16_t>(payload, offset, "an attribute"); }
};

[[noreturn]] void damaged(const CubinKernel& kernel, std::string_view cause) {
  throw Error(fmt::format("the file is damaged: kernel '{}' {}", kernel.name, cause));
}

class Reader {
 public:
  explicit Reader(std::string_view file) : file_(file), elf_(read_elf(file, kCudaMachine)), unread_(file.size()) {
    // From ABI version 8 on, the architecture is one byte higher.
    sm_ = static_cast<int>((elf_.abi_version >= 8 ? elf_.flags >> 8U : elf_.flags) & 0xffU);
    for (const ElfSection& section : elf_.sections) {
      sections_.emplace(section.name, &section);
      note_bank(section);
    }
    for_each_record(".nv.info", [&](const Record& record) {
      if (record.attribute == kRegisters) registers_[record.word(0)] = record.word(4);
      if (record.attribute == kStack) stacks_[record.word(0)] = record.word(4);
    });
  }

  Cubin cubin() {
    std::map<std::string_view, std::size_t> symbols;
    for (std::size_t number = 0; number < elf_.symbols.size(); ++number) {
      const ElfSymbol& symbol = elf_.symbols[number];
      if (symbol.is_function && symbol.is_defined && (symbol.other & kKernelFlag) != 0) symbols[symbol.name] = number;
    }
    Cubin cubin{.sm = sm_};
    for (const auto& [name, number] : symbols) cubin.kernels.push_back(kernel(name, number));
    return cubin;
  }

 private:
  const ElfSection* find(const std::string& name) const {
    const auto found = sections_.find(name);
    return found == sections_.end() ? nullptr : found->second;
  }

  ByteRange range_of(const ElfSection& section) const {
    part_of(file_, section.offset, section.size, "a section");
    return {static_cast<std::int64_t>(section.offset), static_cast<std::int64_t>(section.size)};
  }

  /// `.nv.constant3` serves all kernels, and `.nv.constant0.K` kernel K.
  void note_bank(const ElfSection& section) {
    constexpr std::string_view kPrefix = ".nv.constant";
    if (!section.name.starts_with(kPrefix)) return;
    std::uint8_t index = 0;
    const auto [end, error] = std::from_chars(section.name.begin() + kPrefix.size(), section.name.end(), index);
    const std::string_view suffix(end, section.name.end());
    if (error != std::errc{} || (!suffix.empty() && !suffix.starts_with('.'))) return;
    banks_[suffix.substr(suffix.empty() ? 0 : 1)][index] = range_of(section);
  }

  void for_each_record(const std::string& name, const std::function<void(const Record&)>& visit) {
    const ElfSection* section = find(name);
    if (!section) return;
    std::string_view rest = part_of(file_, section->offset, section->size, "a section of attributes");
    if (rest.size() > unread_) throw Error("the file is damaged: its sections overlap");
    unread_ -= rest.size();
    constexpr std::size_t kHead = 4;
    constexpr char kFormatWithPayload = 4;
    while (!rest.empty()) {
      const auto value = read_at<std::uint16_t>(rest, 2, "an attribute");
      const auto payload = part_of(rest, kHead, rest[0] == kFormatWithPayload ? value : 0, "an attribute");
      visit({static_cast<std::uint8_t>(rest[1]), value, payload});
      rest.remove_prefix(kHead + payload.size());
    }
  }

  CubinKernel kernel(std::string_view name, std::size_t symbol) {
    CubinKernel kernel{.name = std::string(name)};
    const ElfSection* code = find(".text." + kernel.name);
    if (!code) damaged(kernel, "has no code");
    if (!registers_.contains(symbol)) damaged(kernel, "has no count of registers");
    kernel.code = range_of(*code);
    kernel.registers = registers_[symbol];
    kernel.stack = stacks_[symbol];
    if (const ElfSection* shared = find(".nv.shared." + kernel.name)) {
      if (shared->size > UINT32_MAX) damaged(kernel, "has more than 4 GiB of shared memory");
      const int reserved = sm_ >= 90 ? GpuLimits::kReservedShared : 0;
      kernel.static_shared = std::max<std::int64_t>(0, static_cast<std::int64_t>(shared->size) - reserved);
    }
    std::map<int, ByteRange> banks = banks_[name];
    banks.insert(banks_[""].begin(), banks_[""].end());
    for (const auto& [index, contents] : banks) kernel.banks.push_back({index, contents});
    read_attributes(kernel);
    return kernel;
  }

  void read_attributes(CubinKernel& kernel) {
    std::map<std::size_t, ByteRange> parameters;
    for_each_record(".nv.info." + kernel.name, [&](const Record& record) {
      switch (record.attribute) {
        case kBarriers: kernel.barriers = record.value; break;
        case kParameterArea: kernel.parameter_area = {record.half(4), record.half(6)}; break;
        case kParameter: parameters[record.half(4)] = {record.half(6), record.word(8) >> 18U}; break;
        case kParameterOfLongList: parameters[record.half(4)] = {record.half(6), record.half(8)}; break;
        case kLaunchBounds: {
          const auto extent = [&](std::size_t axis) {
            return std::min<std::int64_t>(record.word(4 * axis), UINT16_MAX);
          };
          kernel.launch_bound = extent(0) * extent(1) * extent(2);
          break;
        }
        default: break;
      }
    });
    for (const auto& [ordinal, range] : parameters) {
      if (ordinal != kernel.parameters.size()) damaged(kernel, "has a gap in its list of parameters");
      if (range.offset + range.size > kernel.parameter_area.size) damaged(kernel, "has a parameter outside its area");
      kernel.parameters.push_back(range);
    }
  }

  std::string_view file_;
  ElfFile elf_;
  std::size_t unread_;
  int sm_ = 0;
  std::map<std::string_view, const ElfSection*> sections_;
  std::map<std::string_view, std::map<int, ByteRange>> banks_;  ///< By kernel; the empty name stands for all.
  std::map<std::size_t, std::int64_t> registers_;               ///< By symbol.
  std::map<std::size_t, std::int64_t> stacks_;
};

}  // namespace

Cubin read_cubin(std::string_view file) { return Reader(file).cubin(); }

std::vector<ByteRange> lay_out_parameters(const std::vector<int>& sizes) {
  std::vector<ByteRange> ranges;
  std::int64_t end = 0;
  for (const int size : sizes) {
    ranges.push_back({round_up(end, size), size});
    end = ranges.back().offset + size;
  }
  return ranges;
}

}  // namespace sdfuse::core
