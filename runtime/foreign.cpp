#include "runtime/foreign.h"

#include <fmt/core.h>

#include <set>
#include <utility>

#include "codegen/c/expressions.h"
#include "codegen/c/writer.h"
#include "graph/traverse.h"
#include "runtime/arguments.h"

namespace sdfuse::core {
namespace {

constexpr std::string_view kStubPrefix = "sdf_call_";

constexpr std::string_view kConnection = R"(
static thread_local void (*sdf_dispatch)(int, void* const*);
extern "C" void sdf_connect(void (*dispatch)(int, void* const*)) { sdf_dispatch = dispatch; }
)";

thread_local const ForeignCalls::Scope* innermost = nullptr;

Body with_stubs(Body body, const ForeignSource& source, std::vector<Call>& sites) {
  for (NodePtr& node : body.nodes) {
    if (const auto* call = node->as<Call>(); call != nullptr && !source.defines(call->function)) {
      const std::string stub = ForeignCalls::stub_name(sites.size());
      node = make_node(node->origin, Call{stub, sites.emplace_back(*call).arguments});
    }
    node = map_bodies(node, [&](const Body& inner) { return with_stubs(inner, source, sites); });
  }
  return body;
}

std::string stub_of(const Call& call) {
  std::vector<std::string> parameters;
  std::string addresses;
  for (const auto& [mode, value] : call.arguments) {
    const bool is_value = mode == CallArgument::Mode::Value;
    addresses += fmt::format("(void*){}p{}, ", is_value ? "&" : "", parameters.size());
    parameters.push_back(fmt::format("{}{}{} p{}", mode == CallArgument::Mode::Read ? "const " : "",
                                     c_type(value.type()), is_value ? "" : "*", parameters.size()));
  }
  return fmt::format(
      "extern \"C\" void {}({}) {{\n  void* const all[] = {{{}nullptr}};\n  sdf_dispatch({}, all);\n}}\n",
      call.function, joined(parameters), addresses, call.function.substr(kStubPrefix.size()));
}

}  // namespace

ForeignCalls::ForeignCalls(Program& program) { program.body = with_stubs(program.body, program.foreign, sites_); }

std::string ForeignCalls::stub_name(std::size_t site) { return fmt::format("{}{}", kStubPrefix, site); }

ForeignCalls::Scope::Scope(const ForeignCalls& calls, const Sizes& sizes, const Handler& handler)
    : calls_(calls), sizes_(sizes), handler_(handler), outer_(std::exchange(innermost, this)) {}

ForeignCalls::Scope::~Scope() { innermost = outer_; }

void ForeignCalls::Scope::dispatch(int site, void* const* addresses) {
  if (innermost == nullptr) throw InternalError("compiled code made a call that nothing waits for");
  const Scope& scope = *innermost;
  const Call& call = scope.calls_.sites_.at(site);
  std::vector<Array> arguments;
  for (const auto& [mode, value] : call.arguments) {
    void* address = addresses[arguments.size()];
    arguments.push_back(mode == CallArgument::Mode::Value
                            ? Array::borrow(address, value.type(), {})
                            : Array::borrow(address, value.type(), shape_at(*value.container(), scope.sizes_),
                                            strides_at(*value.container(), scope.sizes_)));
  }
  scope.handler_(call, arguments);
}

std::string foreign_stubs(const Program& program) {
  std::string text;
  std::set<std::string> defined;
  for_each_node(program.body, [&](const Node& node) {
    const auto* call = node.as<Call>();
    if (call != nullptr && call->function.starts_with(kStubPrefix) && defined.insert(call->function).second) {
      text += stub_of(*call);
    }
  });
  return text.empty() ? text : std::string(kConnection) + text;
}

}  // namespace sdfuse::core
