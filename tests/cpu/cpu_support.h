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

/// The arguments after the program's compiled code has run on a clone of `inputs`.
inline Arguments compiled_run(const Program& program, const Arguments& inputs, const Options& options = {}) {
  Arguments arguments = inputs.clone();
  make_executable(scheduled(program, options), options, Backend::Cpu)->run(arguments);
  return arguments;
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
