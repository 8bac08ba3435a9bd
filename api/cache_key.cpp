#include <fmt/core.h>

#include "api/internals.h"
#include "codegen/digest.h"
#include "sdfuse/sdfuse.h"

namespace sdfuse {

std::string cache_key(const Program& program, const Options& options) {
  std::string text;
  const auto add = [&](std::string_view label, const std::string& value) {
    text += fmt::format("{} {}\n{}\n", label, value.size(), value);
  };
  add("version", version());
  add("program", options.independent.empty() ? program.to_text() : program.to_json());  // Only that has the lines.
  if (Internals::routine(program) != nullptr) add("hints", "from Fortran");
  add("arch", arch_of(options));
  if (options.max_registers) add("registers", std::to_string(*options.max_registers));
  add("modes", fmt::format("{} {} {} {}", static_cast<int>(options.target), options.optimize,
                           static_cast<int>(options.fp), options.check_resources));
  for (const auto& [name, number] : options.defines) {
    add("define", std::visit([&](auto value) { return fmt::format("{}={}:{}", name, number.index(), value); }, number));
  }
  for (const auto& [name, size] : options.sizes) add("size", fmt::format("{}={}", name, size));
  for (const std::string& condition : options.assumptions) add("assume", condition);
  for (const std::string& rule : options.disabled_rules) add("disable", rule);
  for (const std::string& loop : options.independent) add("independent", loop);
  add("choices", options.choices);
  add("cpu", options.cpu);
  if (const auto& caches = options.caches) add("caches", fmt::format("{},{}", (*caches)[0], (*caches)[1]));
  for (const std::string& flag : options.flags) add("flag", flag);
  for (const std::string& word : options.blas) add("blas", word);
  if (const auto& block = options.block_shape)
    add("block", fmt::format("{},{},{}", (*block)[0], (*block)[1], (*block)[2]));
  return core::digest_of(text);
}

}  // namespace sdfuse
