#include "codegen/c/identifiers.h"

#include <algorithm>
#include <array>

#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

// Keywords of C and C++, lower-case macros of compilers and system headers, and what generated code itself names.
constexpr std::string_view kReservedWords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t char8_t class "
    " co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype "
    " default defined delete do double dynamic_cast else enum explicit export extern false float for friend goto if "
    " inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public "
    " register reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct "
    " switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned "
    " using virtual void volatile wchar_t while xor xor_eq "
    " complex errno i386 imaginary linux math_errhandling noreturn sched_priority stderr stdin stdout unix xdouble "
    " I NULL INT_MAX NAN INFINITY "
    " int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t uintptr_t size_t std sdfuse "
    " fabs fabsf nearbyint nearbyintf memcpy workspace stream blas status "
    " blockDim blockIdx dim3 gridDim threadIdx warpSize ";

constexpr auto kReservedPrefixes = std::to_array<std::string_view>(
    {"sdf_", "sdfuse_", "omp_", "cuda", "CUDA", "cublas", "CUBLAS", "cblas", "Cblas", "atomic"});

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_letter(char c) { return is_upper(c) || (c >= 'a' && c <= 'z'); }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_math_name(std::string_view name) {
  const auto is_function = [](std::string_view word) { return function_named(word).has_value(); };
  return is_function(name) || (name.ends_with('f') && is_function(name.substr(0, name.size() - 1)));
}

bool is_reserved_word(const std::string& name) {
  return kReservedWords.find(" " + name + " ") != std::string_view::npos || is_math_name(name);
}

bool has_reserved_prefix(std::string_view name) {
  return std::ranges::any_of(kReservedPrefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

std::vector<std::string> declared_names(const Program& program) {
  std::vector<std::string> names = program.symbols;
  for (const ContainerPtr& argument : program.arguments) names.push_back(argument->name);
  for_each_local(program.body, [&](const ContainerPtr& local) { names.push_back(local->name); });
  for_each_node(program.body, [&](const Node& node) {
    if (const auto* loop = node.as<Loop>()) names.push_back(loop->index);
  });
  return names;
}

}  // namespace

std::string sanitized(std::string_view name) {
  std::string result;
  for (const char c : name) {
    if (is_letter(c) || is_digit(c)) {
      result += c;
    } else if (!result.empty() && result.back() != '_') {
      result += '_';
    }
  }
  if (result.ends_with('_')) result.pop_back();
  return result.empty() || is_digit(result.front()) ? "v" + result : result;
}

bool is_macro_like(std::string_view identifier) {
  const bool is_numbered_letter = std::all_of(identifier.begin() + 1, identifier.end(), is_digit);
  return is_upper(identifier.front()) && !is_numbered_letter;
}

bool is_free_for_function(const std::string& identifier) {
  // The runtime's own stand-ins for foreign functions start with `sdf_call_`.
  return !is_reserved_word(identifier) && (!identifier.starts_with("sdf_") || identifier.starts_with("sdf_call_"));
}

Identifiers::Identifiers(const Program& program) {
  for_each_node(program.body, [&](const Node& node) {
    if (const auto* call = node.as<Call>()) taken_.insert(call->function);
  });
  // Names that can stay come first, so that no respelled name takes their place.
  const std::vector<std::string> names = declared_names(program);
  for (const std::string& name : names) {
    const bool can_stay = sanitized(name) == name && !is_reserved_word(name) && !has_reserved_prefix(name);
    if (can_stay && !taken_.contains(name)) identifiers_[name] = fresh(name);
  }
  for (const std::string& name : names) {
    if (!identifiers_.contains(name)) identifiers_[name] = fresh(name);
  }
}

const std::string& Identifiers::operator[](const std::string& name) const {
  const auto found = identifiers_.find(name);
  if (found == identifiers_.end()) throw InternalError("'" + name + "' is used but not declared");
  return found->second;
}

std::string Identifiers::fresh(std::string_view wanted) {
  std::string stem = sanitized(wanted);
  if (has_reserved_prefix(stem + "_")) stem = "v_" + stem;
  std::string name = is_reserved_word(stem) ? stem + "_" : stem;
  while (!taken_.insert(name).second) {
    name = stem + "_" + std::to_string(++last_number_.try_emplace(stem, 1).first->second);
  }
  if (is_macro_like(name)) macro_like_.push_back(name);
  return name;
}

}  // namespace sdfuse::core
