#include "runtime/emu/traffic.h"

#include <algorithm>
#include <array>
#include <set>

#include "analysis/target.h"

namespace sdfuse::core::emu {
namespace {

using Request = std::vector<TrafficCounter::Access>;

constexpr std::size_t kSector = GpuLimits::kSectorBytes;
constexpr std::size_t kBanks = 32;
constexpr std::size_t kBankBytes = 4;

void add_units(std::set<std::uintptr_t>& units, const TrafficCounter::Access& access, std::size_t unit_bytes) {
  const std::uintptr_t last = (access.address + access.bytes - 1) / unit_bytes;
  for (std::uintptr_t unit = access.address / unit_bytes; unit <= last; ++unit) units.insert(unit);
}

void count_global(const Request& request, Traffic& traffic) {
  std::set<std::uintptr_t> sectors;
  std::set<std::uintptr_t> elements;
  for (const TrafficCounter::Access& access : request) {
    add_units(sectors, access, kSector);
    elements.insert(access.address);
  }
  traffic.sectors += sectors.size();
  traffic.least_sectors += (elements.size() * request.front().bytes + kSector - 1) / kSector;
}

// Wide accesses are served for a half or a quarter of the warp at a time. Lanes that want the same word share it.
void count_shared(const Request& request, Traffic& traffic) {
  const std::size_t lanes = kBanks * kBankBytes / std::clamp(request.front().bytes, kBankBytes, kBanks * kBankBytes);
  std::map<std::size_t, std::set<std::uintptr_t>> words_by_part;
  for (const TrafficCounter::Access& access : request)
    add_units(words_by_part[access.thread / lanes], access, kBankBytes);
  for (const auto& [part, words] : words_by_part) {
    std::array<std::uint64_t, kBanks> in_bank = {};
    for (const std::uintptr_t word : words) ++in_bank.at(word % kBanks);
    ++traffic.shared_requests;
    traffic.bank_conflicts += std::ranges::max(in_bank) - 1;
  }
}

}  // namespace

void TrafficCounter::note(const void* site, bool is_shared, const Access& access) {
  const std::size_t number = passes_[{site, access.thread}]++;
  requests_[{is_shared, site, access.thread / GpuLimits::kWarpSize, number}].push_back(access);
}

void TrafficCounter::add_to(Traffic& traffic) {
  for (const auto& [key, request] : requests_) (std::get<bool>(key) ? count_shared : count_global)(request, traffic);
  requests_.clear();
  passes_.clear();
}

}  // namespace sdfuse::core::emu
