#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "analysis/bounds/subset.h"
#include "analysis/bounds/symbolic.h"
#include "codegen/entry.h"
#include "codegen/fortran/bridge_support.h"
#include "codegen/fortran/replacement.h"
#include "graph/names.h"

namespace sdfuse::core::fortran {
namespace {

// For an assumed-size array whose subscripts have no bound.
constexpr std::int64_t kAnyLength = (std::int64_t{1} << 31) - 1;

std::string fortran_storage(const TypeSpec& type) {
  return type.base == TypeSpec::Base::Real ? (type.kind == 4 ? "float" : "double")
                                           : fmt::format("int{}_t", 8 * type.kind);
}

class BridgeWriter {
 public:
  BridgeWriter(const Routine& routine, const Program& source, const Program& scheduled, const Options& options)
      : routine_(routine),
        source_(with_unique_names(source)),
        scheduled_(scheduled),
        options_(options),
        effects_(Effects::of_scope(source_.body)),
        entry_(entry_name(scheduled, options.device)),
        names_(Program{.symbols = source.symbols, .arguments = source.arguments}),
        exprs_(names_) {}

  std::string write() {
    write_function();
    out_.blank();
    out_.line(fmt::format("extern \"C\" int64_t {}_fortran_served() {{ return sdf_served_calls; }}", entry_));
    const bool is_cuda = options_.device == Device::Cuda;
    std::size_t most_axes = 1;
    for (const ContainerPtr& argument : source_.arguments) most_axes = std::max(most_axes, argument->rank());
    return fmt::format(
        "\n// What the replacement of the Fortran routine calls.\n#include <stdint.h>\n#include <stdlib.h>\n#include "
        "<string.h>\n{}\n"
        "namespace sdf_fortran {{\n\nenum {{ sdf_declined, sdf_served, sdf_device_failed, "
        "sdf_declined_with_device_data }};\n"
        "constexpr int sdf_most_axes = {};\nconstexpr int sdf_array_count = {};\n{}{}\n{}{}\n}}  // namespace "
        "sdf_fortran\n",
        is_cuda ? kDeviceBridgeDeclarations : "", most_axes, std::max<std::size_t>(arrays_.size(), 1), kBridgeSupport,
        is_cuda ? kDeviceBridgeSupport : kHostBridgeSupport, exprs_.helpers().definitions("static inline"),
        out_.text());
  }

 private:
  ContainerPtr argument(const std::string& name) const {
    const auto found = std::ranges::find(source_.arguments, name, &Container::name);
    return found == source_.arguments.end() ? nullptr : *found;
  }
  std::string address(const Shared& shared) const { return "sdf_at_" + names_[shared.name]; }

  /// One end of the subscripts of these accesses along a dimension, in symbols. Nothing if there is no such bound.
  Expr reach(const Container& array, std::size_t d, bool upper, bool with_reads) const {
    const StorageEffects* storage = effects_.find(array);
    std::vector<Expr> ends;
    for (const Site* site : storage != nullptr ? storage->sites() : std::vector<const Site*>{}) {
      if (!with_reads && !writes(site->use)) continue;
      const auto is_known = [&](const Expr& part) {
        return !any_part(part, [&](const Expr& each) {
          return each.is(Op::Load) || (each.is(Op::Variable) && std::ranges::count(source_.symbols, each.name()) == 0);
        });
      };
      const std::vector<const Loop*> loops = loops_of(*site);
      const Expr end = BoundSearch(loops, is_known, [](auto&, const Expr&, bool) {
                         return Expr();
                       }).bound(site->memlet.operand(d), upper);
      if (!end) return {};
      if (std::ranges::count(ends, end) == 0) ends.push_back(end);
    }
    Expr result = ends.empty() ? Expr::integer(upper ? -1 : 0) : ends.front();
    for (const Expr& end : ends) result = upper ? maximum(result, end) : minimum(result, end);
    return result;
  }

  void write_function() {
    std::vector<std::string> parameters;
    for (const Shared& shared : routine_.shared) {
      if (shared.leaf().type.is_number())
        parameters.push_back(fortran_storage(shared.leaf().type) + "* " + address(shared));
    }
    parameters.insert(parameters.end(), {"const int64_t* sdf_facts", "int32_t* sdf_texts", "int32_t* sdf_outcome"});
    out_.open(fmt::format("extern \"C\" void {}_fortran({})", entry_, joined(parameters)));
    take_scalars();
    list_arrays();
    const std::string count = std::to_string(arrays_.size());
    out_.open(fmt::format("if (!({}))", exprs_.value(is_suitable())));
    out_.line(fmt::format("*sdf_outcome = {};",
                          options_.device == Device::Cuda ? "sdf_decline(sdf_arrays, " + count + ")" : "sdf_declined"));
    out_.line("return;");
    out_.close();
    call(count);
    out_.line("if (*sdf_outcome != sdf_served) return;");
    out_.line("++sdf_served_calls;");
    give_scalars();
    out_.close();
  }

  void take_scalars() {
    const auto declare = [&](const std::string& name, const std::string& value) {
      const ContainerPtr scalar = argument(name);
      out_.line(
          fmt::format("[[maybe_unused]] {} {} = {};", c_type(scalar ? scalar->type : Type::I64), names_[name], value));
    };
    int position = 0;
    for (const Fact& fact : facts_of(routine_)) declare(fact.name, fmt::format("sdf_facts[{}]", position++));
    if (!routine_.deferred.empty()) declare(routine_.deferred, "0");
    for (const Shared& shared : routine_.shared) {
      if (!shared.texts.empty()) declare(shared.name, "0");
      if (!shared.leaf().type.is_number() || !shared.shape.empty()) continue;
      declare(shared.name,
              fmt::format(fmt::runtime(shared.presence.empty() ? "*{0}" : "{0} ? *{0} : 0"), address(shared)));
      if (argument(shared.name) && argument(shared.name)->role != Role::In)
        out_.line(fmt::format("const auto sdf_was_{0} = {0};", names_[shared.name]));
    }
    for (const Shared& shared : routine_.shared) {
      if (shared.leaf().shape != Shape::AssumedSize) continue;
      const ContainerPtr array = argument(shared.name);
      const Expr last = array ? reach(*array, 0, true, true) : Expr();
      if (!last && (!array || options_.device == Device::Cuda || is_kept(*array)))
        throw Error("the replacement cannot tell how much of the assumed-size array '" + shared.leaf().name +
                    "' is used");
      if (!last) unbounded_.push_back(array);
      const std::string length = exprs_.index(last ? maximum(last + 1, Expr::integer(0)) : Expr::integer(kAnyLength));
      declare(shared.extents.back(), fmt::format("{} ? {} : 0", address(shared), length));
    }
  }

  bool is_kept(const Container& array) const {
    return routine_.defers_late && array.role == Role::InOut && !array.is_scalar();
  }

  void list_arrays() {
    out_.open("sdf_array sdf_arrays[sdf_array_count] =");
    for (const ContainerPtr& array : source_.arguments) {
      if (array->is_scalar() && array->role == Role::In) continue;
      const bool is_copied = array->role != Role::In && (is_kept(*array) || options_.device == Device::Cuda);
      std::vector<std::string> extents;
      std::vector<std::string> firsts;
      std::vector<std::string> lasts;
      for (std::size_t d = array->rank(); d-- > 0;) {
        extents.push_back(d == 0 && std::ranges::count(unbounded_, array) > 0 ? "1" : exprs_.index(array->shape[d]));
        if (!is_copied) continue;
        const auto end = [&](bool upper, const Expr& utmost) {
          const Expr found = reach(*array, d, upper, false);
          return exprs_.index(found ? found : utmost);
        };
        firsts.push_back(end(false, whole_extent(array->shape[d]).first));
        lasts.push_back(end(true, whole_extent(array->shape[d]).last));
      }
      out_.line(fmt::format("{{{}{}, {}, {}, {}, {{{}}}, {{{}}}, {{{}}}, nullptr}},",
                            array->is_scalar() ? "&" : "sdf_at_", names_[array->name], size_of(array->type),
                            array->role != Role::In, array->rank(), joined(extents), joined(firsts), joined(lasts)));
      arrays_.push_back(array);
    }
    out_.close(";");
  }

  Expr is_suitable() const {
    Expr suits = negation(routine_.defers_if);
    for (const auto& [name, value] : options_.defines) {
      const Expr given = argument(name) ? Expr::load(argument(name)) : Expr::variable(name);
      suits = both(suits, equal(given, Expr::constant(convert(value, given.type()))));
    }
    for (const Expr& condition : size_conditions(scheduled_)) suits = both(suits, condition);
    return suits;
  }

  void call(const std::string& count) {
    std::vector<std::string> sizes;
    sizes.reserve(scheduled_.symbols.size());
    for (const std::string& symbol : scheduled_.symbols) sizes.push_back(names_[symbol]);
    std::vector<std::string> values;
    for (const ContainerPtr& passed : scheduled_.arguments) {
      const auto array = std::ranges::find(arrays_, passed->name, &Container::name);
      values.push_back(array == arrays_.end() ? names_[passed->name]
                                              : fmt::format("static_cast<{}*>(sdf_arrays[{}].given)",
                                                            c_type(passed->type), array - arrays_.begin()));
    }
    values.insert(values.end(), sizes.begin(), sizes.end());
    values.emplace_back("sdf_workspace");
    if (options_.device == Device::Cuda) values.emplace_back("nullptr");
    std::vector<std::string> keeps;
    keeps.reserve(arrays_.size());
    for (const ContainerPtr& array : arrays_) keeps.emplace_back(is_kept(*array) ? "true" : "false");
    out_.line(fmt::format("static const bool sdf_keeps[sdf_array_count] = {{{}}};", joined(keeps)));
    out_.open("const auto sdf_call = [&](void* sdf_workspace)");
    out_.line(fmt::format("return ::{}_run({});", entry_, joined(values)));
    out_.close(";");
    out_.line(fmt::format("*sdf_outcome = sdf_serve(sdf_arrays, {}, sdf_keeps, {}, ::{}_workspace_size({}), sdf_call);",
                          count, routine_.defers_late ? "&" + names_[routine_.deferred] : "nullptr", entry_,
                          joined(sizes)));
  }

  /// Threads may share a variable that none of them changes, so an unchanged value is not stored.
  void give_scalars() {
    int position = 0;
    for (const Shared& shared : routine_.shared) {
      if (!shared.texts.empty()) out_.line(fmt::format("sdf_texts[{}] = {};", position++, names_[shared.name]));
      const ContainerPtr scalar = shared.leaf().type.is_number() ? argument(shared.name) : nullptr;
      if (!scalar || !scalar->is_scalar() || scalar->role == Role::In) continue;
      // An undefined logical may hold any bits.
      const std::string is_undefined = scalar->type == Type::Bool && scalar->role == Role::Out ? "true || " : "";
      out_.line(fmt::format("if ({0} && ({2}memcmp(&{1}, &sdf_was_{1}, sizeof {1}) != 0)) *{0} = {1};", address(shared),
                            names_[shared.name], is_undefined));
    }
  }

  const Routine& routine_;
  const Program source_;
  const Program& scheduled_;
  const Options& options_;
  const Effects effects_;
  const std::string entry_;
  const Identifiers names_;
  ExprPrinter exprs_;
  Writer out_;
  std::vector<ContainerPtr> arrays_;
  std::vector<ContainerPtr> unbounded_;
};

}  // namespace

std::string bridge_of(const Routine& routine, const Program& source, const Program& scheduled, const Options& options) {
  return BridgeWriter(routine, source, scheduled, options).write();
}

}  // namespace sdfuse::core::fortran
