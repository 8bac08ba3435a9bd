#include "runtime/foreign_source.h"

#include <fmt/core.h>

#include "codegen/c/expressions.h"
#include "codegen/c/writer.h"
#include "graph/traverse.h"
#include "runtime/compiler.h"
#include "runtime/loaded_entry.h"

namespace sdfuse::core {
namespace {

constexpr std::string_view kAdapterPrefix = "sdf_foreign_";

/// A function that takes the address of each argument, since the signature is known only at run time.
std::string adapter_of(const Call& call) {
  std::vector<std::string> arguments;
  arguments.reserve(call.arguments.size());
  for (const auto& [mode, value] : call.arguments) {
    arguments.push_back(fmt::format("{}static_cast<{}*>(sdf_all[{}])", mode == CallArgument::Mode::Value ? "*" : "",
                                    c_type(value.type()), arguments.size()));
  }
  return fmt::format("extern \"C\" void {0}{1}(void* const* sdf_all) {{ {1}({2}); }}\n", kAdapterPrefix, call.function,
                     joined(arguments));
}

HostFunction through(const Library& library, const std::string& adapter) {
  return [library, function = library.function<void(void* const*)>(adapter)](std::vector<Array>& arguments) {
    std::vector<void*> addresses;
    addresses.reserve(arguments.size());
    for (Array& argument : arguments) addresses.push_back(argument.data());
    function(addresses.data());
  };
}

}  // namespace

void require_source_allowed(const Program& program, const Options& options) {
  if (program.foreign.empty()) return;
  if (!options.allow_foreign_source) {
    throw Error(
        "the program carries C++ source, which can do whatever you can; read it with 'sdfuse opt -O0', and if you "
        "trust it give --allow-foreign-source (in the library, the option allow_foreign_source)");
  }
  if (options.device == Device::Cuda) {
    throw Error("the program carries C++ source, which cannot reach a GPU's arrays; use the target cpu or interp");
  }
}

std::map<std::string, HostFunction> load_foreign_source(const Program& program, const Options& options) {
  require_source_allowed(program, options);
  std::map<std::string, std::string> adapters;
  for_each_node(program.body, [&](const Node& node) {
    const auto* call = node.as<Call>();
    if (call == nullptr || !program.foreign.defines(call->function)) return;
    const std::string adapter = adapter_of(*call);
    if (adapters.try_emplace(call->function, adapter).first->second != adapter) {
      throw Error(node.origin.location,
                  fmt::format("'{}' is called with other types here than before", call->function));
    }
  });
  if (adapters.empty()) return {};

  CompileJob job{.compiler = host_compiler(),
                 .flags = shared_library_flags(options.fp),
                 .source = {"foreign.cpp", "#include <stddef.h>\n#include <stdint.h>\n" + program.foreign.text()},
                 .libraries = {"-lm"}};
  job.flags.insert(job.flags.end(), {"-std=c++17", "-O2"});
  job.flags.insert(job.flags.end(), options.flags.begin(), options.flags.end());
  for (const auto& [name, adapter] : adapters) job.source.text += adapter;
  const Library library = load_compiled(job);
  std::map<std::string, HostFunction> functions;
  for (const auto& [name, adapter] : adapters) functions[name] = through(library, std::string(kAdapterPrefix) + name);
  return functions;
}

}  // namespace sdfuse::core
