#include "codegen/fortran/replacement.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "codegen/entry.h"

namespace sdfuse::core::fortran {
namespace {

constexpr std::size_t kLongestLabelPart = 30;

std::string interoperable_type(const TypeSpec& type) {
  // No C type matches a default logical.
  if (type.base == TypeSpec::Base::Logical) return "type(*)";
  if (type.base == TypeSpec::Base::Real) return type.kind == 4 ? "real(c_float)" : "real(c_double)";
  return fmt::format("integer(c_int{}_t)", 8 * type.kind);
}

class HeadWriter {
 public:
  HeadWriter(const Routine& routine, const Program& source, Device device)
      : routine_(routine), source_(source), device_(device), out_(routine.files[routine.home].is_fixed_form) {}

  std::string write(const std::string& entry) {
    out_.comment("Added by sdfuse. The original statements below serve the");
    out_.comment("calls that the generated code does not.");
    out_.open("sdfuse_call: block");
    declare(entry);
    for (const Shared& shared : routine_.shared) require_usable(shared);
    gather_facts();
    std::vector<std::string> actuals;
    for (const Shared& shared : routine_.shared) {
      if (shared.leaf().type.is_number()) actuals.push_back(designator(shared));
    }
    actuals.insert(actuals.end(), {"sdfuse_facts", "sdfuse_texts", "sdfuse_outcome"});
    out_.line(fmt::format("call sdfuse_entry({})", joined(actuals)));
    finish();
    out_.close("end block sdfuse_call");
    return out_.text();
  }

 private:
  std::string designator(const Shared& shared) const {
    return shared.designator(shared.visible_as.empty() ? aliases_.at({shared.module, shared.path.front().name})
                                                       : shared.visible_as);
  }

  void declare(const std::string& entry) {
    out_.line("use, intrinsic :: iso_c_binding, only: sdfuse_i4 => c_int32_t, sdfuse_i8 => c_int64_t");
    std::set<std::string> intrinsics = {"size",       "lbound",        "present", "allocated",
                                        "associated", "is_contiguous", "char",    "kind"};
    for (const Shared& shared : routine_.shared) {
      intrinsics.erase(shared.visible_as);
      const std::string& name = shared.path.front().name;
      if (!shared.visible_as.empty() || aliases_.contains({shared.module, name})) continue;
      if (shared.is_private) {
        throw Error(
            fmt::format("the replacement of '{}' cannot pass '{}', which is private to the module '{}'; make it public",
                        routine_.name, name, shared.module));
      }
      const std::string alias = fmt::format("sdfuse_{}", aliases_.size() + 1);
      aliases_[{shared.module, name}] = alias;
      out_.line(fmt::format("use {}, only: {} => {}", shared.module, alias, name));
    }
    out_.line("intrinsic :: " + joined({intrinsics.begin(), intrinsics.end()}));
    declare_bridge(entry + "_fortran");
    if (intrinsics.contains("kind")) require_default_real();
    out_.line(
        fmt::format("integer(sdfuse_i8) :: sdfuse_facts({})", std::max<std::size_t>(facts_of(routine_).size(), 1)));
    out_.line(fmt::format("integer(sdfuse_i4) :: sdfuse_texts({}), sdfuse_outcome",
                          std::max<std::size_t>(texts_of(routine_).size(), 1)));
  }

  /// A literal without a kind has the precision of the flags that sdfuse was given. No type would show a mismatch.
  void require_default_real() {
    const auto is_given = [&](const char* flag) { return std::ranges::count(routine_.flags, flag) > 0; };
    const int kind = is_given("-fdefault-real-8") || is_given("-freal-4-real-8") ? 8 : 4;
    out_.comment("If this fails, tell sdfuse the model's default real kind.");
    out_.line(fmt::format("real({0} - (kind(1.0) - {0})**4) :: sdfuse_default_real_{0}(0)", kind));
  }

  void declare_bridge(std::string_view label) {
    std::vector<std::string> names;
    std::map<std::string, std::vector<std::string>> declarations;
    for (const Shared& shared : routine_.shared) {
      if (!shared.leaf().type.is_number()) continue;
      const auto argument = std::ranges::find(source_.arguments, shared.name, &Container::name);
      const bool is_written = argument != source_.arguments.end() && (*argument)->role != Role::In;
      names.push_back(fmt::format("a{}", names.size() + 1));
      declarations[fmt::format("{}, intent({}){}", interoperable_type(shared.leaf().type), is_written ? "inout" : "in",
                               shared.presence.empty() ? "" : ", optional")]
          .push_back(names.back() + (shared.shape.empty() ? "" : "(*)"));
    }
    names.insert(names.end(), {"facts", "texts", "outcome"});
    std::vector<std::string> parts;
    for (; !label.empty(); label.remove_prefix(std::min(label.size(), kLongestLabelPart)))
      parts.push_back(fmt::format("'{}'", label.substr(0, kLongestLabelPart)));
    out_.open("interface");
    out_.open(fmt::format("{}subroutine sdfuse_entry({}) bind(c, name={})", routine_.is_pure ? "pure " : "",
                          joined(names), joined(parts, " // ")));
    out_.line("use, intrinsic :: iso_c_binding");
    for (const auto& [type, dummies] : declarations) out_.line(type + " :: " + joined(dummies));
    out_.line("integer(c_int64_t), intent(in) :: facts(*)");
    out_.line("integer(c_int32_t), intent(out) :: texts(*), outcome");
    out_.close("end subroutine");
    out_.close("end interface");
  }

  /// Empty for data that are always there.
  std::string is_there(const Shared& shared) const {
    const Entity& leaf = shared.leaf();
    if (!leaf.is_optional && !leaf.is_dynamic()) return "";
    return fmt::format("{}({})",
                       leaf.is_optional  ? "present"
                       : leaf.is_pointer ? "associated"
                                         : "allocated",
                       designator(shared));
  }

  void require_usable(const Shared& shared) {
    const Entity& leaf = shared.leaf();
    const std::string there = is_there(shared);
    if (leaf.type.base == TypeSpec::Base::Derived && !there.empty())
      out_.line(fmt::format("if (.not. {}) exit sdfuse_call", there));
    if (!leaf.type.is_number() || leaf.rank == 0 || (leaf.shape != Shape::AssumedShape && !leaf.is_pointer)) return;
    if (!there.empty()) out_.open(fmt::format("if ({}) then", there));
    out_.line(fmt::format("if (.not. is_contiguous({})) exit sdfuse_call", designator(shared)));
    if (!there.empty()) out_.close("end if");
  }

  void gather_choice(const Shared& text, int position) {
    if (!text.presence.empty()) out_.open(fmt::format("if ({}) then", is_there(text)));
    for (std::size_t i = 0; i < routine_.literals.size(); ++i) {
      out_.line(fmt::format("if ({} == {}) sdfuse_facts({}) = {}", designator(text), text_literal(routine_.literals[i]),
                            position, i + 1));
    }
    if (!text.presence.empty()) out_.close("end if");
  }

  void gather_facts() {
    out_.line("sdfuse_facts = 0");
    int position = 0;
    for (const auto& [kind, shared, dimension, name] : facts_of(routine_)) {
      if (kind == Fact::Kind::Choice) {
        gather_choice(*shared, ++position);
        continue;
      }
      const std::string value =
          kind == Fact::Kind::Presence
              ? "1"
              : fmt::format("{}({}, {}, sdfuse_i8)", kind == Fact::Kind::Extent ? "size" : "lbound",
                            designator(*shared), dimension);
      out_.line(fmt::format("{}sdfuse_facts({}) = {}",
                            shared->presence.empty() ? "" : "if (" + is_there(*shared) + ") ", ++position, value));
    }
  }

  void finish() {
    const auto is = [](Outcome outcome) { return fmt::format("if (sdfuse_outcome == {})", static_cast<int>(outcome)); };
    if (device_ == Device::Cuda) {
      out_.line(is(Outcome::DeviceFailed) + " error stop " + text_literal(routine_.name + ": a CUDA call failed"));
      out_.line(
          is(Outcome::DeclinedWithDeviceData) + " error stop " +
          text_literal(routine_.name + ": only the original can serve this call, but its arrays are on the device"));
    }
    out_.open(is(Outcome::Served) + " then");
    int position = 0;
    for (const Shared* shared : texts_of(routine_)) {
      ++position;
      for (std::size_t i = 0; i < shared->texts.size(); ++i)
        out_.line(fmt::format("if (sdfuse_texts({}) == {}) {} = {}", position, i + 1, designator(*shared),
                              text_literal(shared->texts[i])));
    }
    out_.line("return");
    out_.close("end if");
  }

  const Routine& routine_;
  const Program& source_;
  Device device_;
  FortranWriter out_;
  std::map<std::pair<std::string, std::string>, std::string> aliases_;  ///< By module and name.
};

}  // namespace

std::vector<Fact> facts_of(const Routine& routine) {
  std::vector<Fact> facts;
  for (const Shared& shared : routine.shared) {
    const int rank = shared.leaf().rank;
    for (int d = 0; d < rank; ++d) {
      const bool is_unknown = shared.leaf().shape == Shape::AssumedSize && d + 1 == rank;
      if (!shared.extents[d].empty() && !is_unknown)
        facts.push_back({Fact::Kind::Extent, &shared, d + 1, shared.extents[d]});
      if (!shared.lower_bounds[d].empty())
        facts.push_back({Fact::Kind::LowerBound, &shared, d + 1, shared.lower_bounds[d]});
    }
    if (!shared.presence.empty()) facts.push_back({Fact::Kind::Presence, &shared, 0, shared.presence});
    if (!shared.choice.empty()) facts.push_back({Fact::Kind::Choice, &shared, 0, shared.choice});
  }
  return facts;
}

std::vector<const Shared*> texts_of(const Routine& routine) {
  std::vector<const Shared*> texts;
  for (const Shared& shared : routine.shared) {
    if (!shared.texts.empty()) texts.push_back(&shared);
  }
  return texts;
}

bool can_replace(const Routine& routine) {
  return std::ranges::none_of(routine.shared,
                              [](const Shared& shared) { return shared.is_private && shared.visible_as.empty(); });
}

std::string head_of(const Routine& routine, const Program& source, const std::string& entry, Device device) {
  return HeadWriter(routine, source, device).write(entry);
}

std::string entry_name(const Program& scheduled, Device device) {
  const Identifiers names(scheduled);
  return Entry(scheduled, names, device).name();
}

}  // namespace sdfuse::core::fortran
