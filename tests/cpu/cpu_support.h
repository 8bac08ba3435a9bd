#pragma once

#include <string>

#include "codegen/generate.h"
#include "graph/traverse.h"
#include "passes/schedule/schedule.h"
#include "runtime/executable.h"
#include "runtime/loaded_entry.h"
#include "tests/support/support.h"

namespace sdfuse::core {

inline Program scheduled(const Program& program, const Options& options = {}) {
  return schedule(program, options).program;
}

inline int count_level(const Program& program, Mapping::Level level) {
  int count = 0;
  for_each_node(program.body, [&](const Node& node) {
    count += node.as<Loop>() != nullptr && node.as<Loop>()->mapping.level == level ? 1 : 0;
  });
  return count;
}

/// `options`, with this value of a choice for every kernel of the program.
inline Options choosing(const std::string& choice, std::int64_t value, const Program& program, Options options = {}) {
  for_each_node(program.body, [&](const Node& node) { options.choices[node.origin.id][choice] = {value}; });
  return options;
}

/// Flags under which vector code takes the widest registers of this machine, at most 32 bytes, and 16.
inline const std::vector<std::vector<std::string>> kRegisterSizes = {
    {}, {"-U__AVX512BW__"}, {"-U__AVX512BW__", "-U__AVX2__"}};

/// The arguments after the program's compiled code has run on a clone of `inputs`.
inline Arguments compiled_run(const Program& program, const Arguments& inputs, const Options& options = {}) {
  Arguments arguments = inputs.clone();
  make_executable(scheduled(program, options), options, Backend::Cpu)->run(arguments);
  return arguments;
}

/// The remarks and the source, after checking the scheduled program and its code at each of the sizes.
inline std::string outcome_of(const std::string& text, const std::vector<Sizes>& all_sizes, Options options = {}) {
  const Program before = parse(text);
  options.verify_each = true;
  const Optimized optimized = optimize(before, options);
  EXPECT_EQ(to_text(optimize(optimized.program, options).program), to_text(optimized.program));
  const Optimized after = schedule(optimized.program, options);
  const auto executable =
      make_executable(after.program, options, options.device == Device::Cpu ? Backend::Cpu : Backend::CudaEmu);
  for (const Sizes& sizes : all_sizes) {
    const Arguments inputs = random_inputs(before, sizes);
    EXPECT_THAT(after.program, ComputesSameOn(before, inputs)) << testing::PrintToString(sizes);
    Arguments results = inputs.clone();
    executable->run(results);
    EXPECT_EQ(first_difference(before, interpreted(before, inputs), results, kRoundingTolerance), std::nullopt);
  }
  std::string said;
  for (const Optimized* stage : {&optimized, &after}) {
    for (const Remark& remark : stage->remarks) said += remark.refusal ? "" : remark.message + "\n";
  }
  return said + generate(after.program, options).source;
}

inline void run_entry(const LoadedEntry& entry, const Program& program, Arguments& arguments) {
  Array workspace(Type::U8, {static_cast<std::int64_t>(entry.workspace_size(arguments.sizes))});
  std::vector<void*> pointers;
  pointers.reserve(program.arguments.size());
  for (const ContainerPtr& argument : program.arguments) pointers.push_back(arguments.arrays.at(argument->name).data());
  ASSERT_EQ(entry.run(pointers, arguments.sizes, workspace.data()), 0);
}

inline CompileJob library_job(const GeneratedCode& code, const std::vector<std::string>& more_flags = {}) {
  CompileJob job{host_compiler(), code.flags, {code.source_name, code.source}, {}, code.libraries};
  job.flags.insert(job.flags.end(), {"-shared", "-fPIC"});
  job.flags.insert(job.flags.end(), more_flags.begin(), more_flags.end());
  return job;
}

}  // namespace sdfuse::core
