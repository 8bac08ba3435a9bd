#include "runtime/emu/record.h"

#include <fmt/core.h>

namespace sdfuse::core::emu {

std::string to_table(const Recording& recording) {
  std::string text;
  for (const LaunchRecord& launch : recording.launches) {
    const Traffic& traffic = launch.traffic;
    text +=
        fmt::format("{}\t{}\t{}\t{}\t{}\t{}\t{}\n", launch.kernel, launch.blocks(), launch.threads() / launch.blocks(),
                    traffic.sectors, traffic.least_sectors, traffic.shared_requests, traffic.bank_conflicts);
  }
  return "kernel\tblocks\tthreads\tsectors\tleast_sectors\tshared_requests\tbank_conflicts\n" + text;
}

}  // namespace sdfuse::core::emu
