#include "codegen/entry.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "codegen/c/named_sizes.h"
#include "codegen/c/statements.h"
#include "graph/print.h"
#include "graph/traverse.h"
#include "passes/storage/workspace.h"

namespace sdfuse::core {
namespace {

constexpr std::size_t kLongestName = 200;  // It must fit a file name.

std::string argument_type(const Container& argument) {
  if (!is_pointer(argument)) return std::string(c_type(argument.type));
  return fmt::format("{}{}*", argument.role == Role::In ? "const " : "", c_type(argument.type));
}

std::string describe_argument(const Container& argument, const Identifiers& names) {
  const auto list = [](const std::vector<Expr>& exprs) {
    std::vector<std::string> parts;
    parts.reserve(exprs.size());
    for (const Expr& expr : exprs) parts.push_back(to_string(expr));
    return joined(parts);
  };
  std::string text = fmt::format("  {}: {} {}", names[argument.name],
                                 argument.role == Role::In ? "in" : (argument.role == Role::Out ? "out" : "inout"),
                                 name_of(argument.type));
  if (!argument.is_scalar()) text += "[" + list(argument.shape) + "]";
  if (argument.is_complex) text += ", complex";
  if (!argument.strides.empty()) text += ", with strides (" + list(argument.strides) + ")";
  return argument.may_alias ? text + ", may alias" : text;
}

bool is_c_identifier(std::string_view name) {
  const auto is_word = [](char c) { return c == '_' || sanitized(std::string{'a', c}).size() == 2; };
  return !name.empty() && (name.front() < '0' || name.front() > '9') && std::ranges::all_of(name, is_word);
}

std::string parameter_types(const Call& call) {
  std::vector<std::string> types;
  types.reserve(call.arguments.size());
  for (const auto& [mode, value] : call.arguments) {
    types.push_back(fmt::format("{}{}{}", mode == CallArgument::Mode::Read ? "const " : "", c_type(value.type()),
                                mode == CallArgument::Mode::Value ? "" : "*"));
  }
  return joined(types);
}

void declare_foreign_functions(const Program& program, const std::string& entry, std::string_view linkage,
                               Writer& out) {
  std::map<std::string, std::string> declared;
  for_each_node(program.body, [&](const Node& node) {
    const auto* call = node.as<Call>();
    if (call == nullptr) return;
    if (!is_c_identifier(call->function)) {
      throw Error(node.origin.location, "the function name " + quote_name(call->function) + " is no C identifier");
    }
    if (!is_free_for_function(call->function) || call->function == entry + "_run" ||
        call->function == entry + "_workspace_size") {
      throw Error(node.origin.location,
                  fmt::format("a foreign function cannot be named '{}', which C, C++, CUDA or the generated code uses",
                              call->function));
    }
    const std::string types = parameter_types(*call);
    const auto [earlier, is_new] = declared.try_emplace(call->function, types);
    if (is_new) out.line(fmt::format("{}void {}({});", linkage, call->function, types.empty() ? "void" : types));
    if (earlier->second != types) {
      throw Error(node.origin.location, fmt::format("'{}' is called with ({}) here, but with ({}) before",
                                                    call->function, types, earlier->second));
    }
  });
  out.blank();
}

// As a shell reads them, each after a space. The quotes also keep a last backslash from extending the comment.
std::string shell_words(const std::vector<std::string>& words) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
  std::string text;
  for (const std::string& word : words) {
    const std::string_view quote = word.find_first_not_of(kPlain) == std::string::npos ? "" : "'";
    text.append(" ").append(quote);
    for (const char letter : word) text += letter == '\'' ? R"('\'')" : std::string{letter};
    text += quote;
  }
  return text;
}

void silence_value_warnings(Writer& out, Device device) {
  out.comment("The program may hold tests with a known outcome, and paths that its inputs never take.");
  if (device == Device::Cuda) {
    out.directive("#ifdef __CUDACC__");
    out.directive("#pragma nv_diag_suppress 39, 68, 111, 128, 175, 177, 186, 514, 549, 550");
    out.directive("#endif");
    out.directive("#ifndef __CUDACC_RTC__");
  }
  for (const char* warning :
       {"pragmas", "unknown-warning-option", "array-bounds", "bool-compare", "maybe-uninitialized",
        "tautological-compare", "type-limits", "uninitialized", "unused-parameter"}) {
    out.directive(fmt::format("#pragma GCC diagnostic ignored \"-W{}\"", warning));
  }
  if (device == Device::Cuda) out.directive("#endif");
  out.blank();
}

}  // namespace

std::vector<std::string> floating_point_flags(FpMode mode) {
  std::vector<std::string> flags{"-fno-math-errno", "-fno-trapping-math",
                                 mode == FpMode::Fast ? "-ffp-contract=fast" : "-ffp-contract=off"};
  if (mode != FpMode::Exact) return flags;
  // A compiler that knows a math function folds or rewrites calls, and rounds otherwise than the library does.
  for (auto op = static_cast<int>(Op::Pow); op <= static_cast<int>(Op::Atanh); ++op) {
    for (const Type type : {Type::F32, Type::F64}) {
      flags.push_back("-fno-builtin-" + c_function(static_cast<Op>(op), type));
    }
  }
  return flags;
}

std::vector<Expr> size_conditions(const Program& program) {
  std::vector<Expr> conditions;
  const auto add = [&](const Expr& condition) {
    if (!condition.is_true() && std::ranges::find(conditions, condition) == conditions.end()) {
      conditions.push_back(condition);
    }
  };
  for (const Expr& assumption : program.assumptions) add(assumption);
  for (const ContainerPtr& argument : program.arguments) {
    for (const Expr& extent : argument->shape) add(at_least(extent, Expr::integer(0)));
  }
  return conditions;
}

bool has_matmul(const Program& program) {
  return std::ranges::any_of(program.body.nodes, [](const NodePtr& node) {
    return any_node(*node, [](const Node& part) { return part.as<MatMul>() != nullptr; });
  });
}

std::string parameter_declaration(const Container& container, const Identifiers& names, bool written) {
  if (!is_pointer(container)) return fmt::format("{} {}", c_type(container.type), names[container.name]);
  return fmt::format("{}{}* {}{}", written ? "" : "const ", c_type(container.type),
                     container.may_alias ? "" : "__restrict__ ", names[container.name]);
}

Entry::Entry(const Program& scheduled, const Identifiers& names, Device device)
    : program_(scheduled), names_(names), device_(device), name_(sanitized(scheduled.name.substr(0, kLongestName))) {
  if (scheduled.name.empty() || name_ == "sdf") name_ = "program";
}

// The header cannot undefine its host's macros, so a name that one might replace goes in a comment there.
std::string Entry::parameter(const std::string& type, const std::string& name, Part part) const {
  const std::string& identifier = names_[name];
  const bool hides = part == Part::Header && is_macro_like(identifier);
  return hides ? fmt::format("{} /*{}*/", type, identifier) : type + " " + identifier;
}

std::string Entry::size_signature(Part part) const {
  std::vector<std::string> parameters;
  parameters.reserve(program_.symbols.size());
  for (const std::string& symbol : program_.symbols) parameters.push_back(parameter("int64_t", symbol, part));
  return fmt::format("size_t {}_workspace_size({})", name_, parameters.empty() ? "void" : joined(parameters));
}

std::string Entry::run_signature(Part part) const {
  std::vector<std::string> parameters;
  parameters.reserve(program_.arguments.size());
  for (const ContainerPtr& argument : program_.arguments) {
    parameters.push_back(parameter(argument_type(*argument), argument->name, part));
  }
  for (const std::string& symbol : program_.symbols) parameters.push_back(parameter("int64_t", symbol, part));
  parameters.emplace_back("void* workspace");
  if (device_ == Device::Cuda) parameters.emplace_back("void* stream");
  if (device_ == Device::Cuda && has_matmul(program_)) parameters.emplace_back("void* blas");
  return fmt::format("int {}_run({})", name_, joined(parameters));
}

std::string Entry::header() const {
  Writer out;
  out.comment(fmt::format("Generated by sdfuse from the program {}.", name_));
  out.append("#pragma once\n\n#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n\n");
  out.append("#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n");
  out.comment(fmt::format("The bytes of workspace that {}_run needs for these sizes.", name_));
  out.line(size_signature(Part::Header) + ";");
  out.blank();
  out.comment("Runs the program. Arrays are row-major, and must not overlap, unless noted.");
  for (const ContainerPtr& argument : program_.arguments) out.comment(describe_argument(*argument, names_));
  out.comment("  workspace: aligned to 16 bytes, or better 64; its contents do not matter");
  if (device_ == Device::Cuda) {
    out.comment("  stream: a cudaStream_t. All pointers are to device memory.");
    if (has_matmul(program_)) out.comment("  blas: a cublasHandle_t");
  }
  for (const Expr& assumption : program_.assumptions) out.comment("Assumes " + to_string(assumption) + ".");
  out.comment(fmt::format(
      "Returns {} when done. With nothing written, it returns {} if the sizes break an assumption or give an argument "
      "a negative extent, and {} if a workspace is needed but null or misaligned.{}{}",
      kStatusDone, kStatusBadSizes, kStatusBadWorkspace,
      has_matmul(program_) ? fmt::format(" {} means that BLAS failed or cannot take the sizes.", kStatusLibraryFailed)
                           : "",
      device_ == Device::Cuda ? " A positive value is a cudaError_t." : ""));
  out.line(run_signature(Part::Header) + ";");
  const auto holds_call = [](const NodePtr& node) {
    return any_node(*node, [](const Node& part) { return part.as<Call>() != nullptr; });
  };
  if (std::ranges::any_of(program_.body.nodes, holds_call)) {
    out.blank();
    out.comment(program_.foreign.empty() ? "The host defines these."
                                         : "The host defines those that the source does not.");
    declare_foreign_functions(program_, name_, "", out);
  }
  out.append("\n#ifdef __cplusplus\n}\n#endif\n");
  return out.text();
}

void Entry::print_banner(Writer& out, const GeneratedCode& code) const {
  out.comment(fmt::format("Generated by sdfuse from the program {0}. {0}.h describes its interface.", name_));
  out.directive("// Build with:" + shell_words(code.flags));
  if (!code.libraries.empty()) out.directive("// Link with:" + shell_words(code.libraries));
  out.blank();
}

void Entry::print_prelude(Writer& out, ExprPrinter& exprs) const {
  out.blank();
  silence_value_warnings(out, device_);
  if (!names_.macro_like().empty()) out.comment("System headers may define any of these names.");
  for (const std::string& name : names_.macro_like()) out.directive("#undef " + name);
  out.blank();
  declare_foreign_functions(program_, name_, "extern \"C\" ", out);
  out.append(
      exprs.helpers().definitions(device_ == Device::Cuda ? "static inline __host__ __device__" : "static inline"));
}

void Entry::print_workspace_size(Writer& out, ExprPrinter& exprs) const {
  out.blank();
  out.open("extern \"C\" " + size_signature(Part::Source));
  const std::vector<Expr> slots = slot_bytes(program_, thread_capacity());
  const NamedSizes named(slots, exprs, out);
  if (!slots.empty()) out.line("size_t sdf_bytes = 0;");
  for (const Expr& bytes : slots) out.line(fmt::format("sdf_bytes += size_t({});", exprs.index(bytes)));
  out.line(slots.empty() ? "return 0;" : "return sdf_bytes;");
  out.close();
}

void Entry::open_run(Writer& out, ExprPrinter& exprs) const {
  out.blank();
  out.open("extern \"C\" " + run_signature(Part::Source));
  for (const Expr& condition : size_conditions(program_)) {
    out.line(fmt::format("if ({}) return {};", exprs.value(negation(condition)), kStatusBadSizes));
  }
  const std::vector<Expr> slots = slot_bytes(program_, thread_capacity());
  const NamedSizes named(slots, exprs, out);
  if (!slots.empty()) {
    std::vector<std::string> sizes;
    sizes.reserve(program_.symbols.size());
    for (const std::string& symbol : program_.symbols) sizes.push_back(names_[symbol]);
    out.line(fmt::format("if ((!workspace || size_t(workspace) % 16 != 0) && ::{}_workspace_size({}) != 0) return {};",
                         name_, joined(sizes), kStatusBadWorkspace));
  }
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const auto slot = static_cast<int>(i);
    const std::string start =
        i == 0 ? "static_cast<char*>(workspace)" : slot_name(slot - 1) + " + (" + exprs.index(slots[i - 1]) + ")";
    out.line(fmt::format("char* const {} = {};", slot_name(slot), start));
  }
  out.blank();
}

std::string Entry::uniform_wrappers() const {
  std::vector<std::string> sizes;
  sizes.reserve(program_.symbols.size());
  for (std::size_t i = 0; i < program_.symbols.size(); ++i) sizes.push_back(fmt::format("sizes[{}]", i));
  std::vector<std::string> values;
  values.reserve(program_.arguments.size());
  for (const ContainerPtr& argument : program_.arguments) {
    values.push_back(fmt::format("{}static_cast<{}*>(arguments[{}])", is_pointer(*argument) ? "" : "*",
                                 c_type(argument->type), values.size()));
  }
  values.insert(values.end(), sizes.begin(), sizes.end());
  values.emplace_back("workspace");
  if (device_ == Device::Cuda) values.emplace_back("stream");
  if (device_ == Device::Cuda && has_matmul(program_)) values.emplace_back("blas");

  Writer out;
  out.open("extern \"C\" size_t sdf_workspace_size(const int64_t* sizes)");
  out.line(fmt::format("return {}_workspace_size({});", name_, joined(sizes)));
  out.close();
  out.open(
      "extern \"C\" int sdf_run(void* const* arguments, const int64_t* sizes, void* workspace, void* stream, "
      "void* blas)");
  out.line(fmt::format("return {}_run({});", name_, joined(values)));
  out.close();
  return "\n" + out.text();
}

}  // namespace sdfuse::core
