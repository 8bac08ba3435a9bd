#include "io/dace/import/records.h"

#include <fmt/core.h>

#include <ranges>

#include "io/dace/format/python_text.h"
#include "io/dace/import/operations.h"
#include "io/lower/complex.h"

namespace sdfuse::core::dace {
namespace {

/// One field of the record that `text` evaluates to: an argument of `type(field=...)`, or else what the text gives
/// when each record in it stands for that field, as in `x if x.key < y.key else y`.
Operand field_of(const std::string& text, const std::string& field, const Names& names, const Expr& target) {
  if (const std::optional<CallText> call = as_call(text)) {
    for (const std::string& argument : call->arguments) {
      const auto sign = argument.find('=');
      if (sign != std::string::npos && trimmed(argument.substr(0, sign)) == field) {
        return parse_for(target, argument.substr(sign + 1), names);
      }
    }
    refuse(fmt::format("a record that leaves out the field '{}'", field));
  }
  const Lookup& lookup = names.lookup;
  const auto field_or_name = [&](const std::string& name, const std::vector<Expr>& subscripts) {
    const std::optional<Operand> member =
        name.find('.') == std::string::npos ? lookup(name + "." + field, subscripts) : std::nullopt;
    return member ? member : lookup(name, subscripts);
  };
  return parse_for(target, text, {field_or_name, names.dialect});
}

/// All fields are computed before any is stored, since each may read the others.
std::map<std::string, Expr> computed_fields(Context& context, const SourceLocation& location, const Section& target,
                                            const std::string& text, const Lookup& lookup, Body& body) {
  std::map<std::string, Expr> fields;
  for (const std::string& name : *target.window.record->members) {
    const Expr field = fields[name] = context.scratch_like(target.member(name), body, name, {}).at({});
    context.store(location, field, field_of(text, name, {lookup, context.dialect}, field), "", body);
  }
  return fields;
}

}  // namespace

Window record_window(const Descriptor& data, Layout layout,
                     const std::function<Window(const std::string& name, const Descriptor& member)>& declare) {
  const auto member = [declare, members = data.members,
                       known = std::make_shared<std::map<std::string, Window>>()](const std::string& name) {
    if (const auto found = known->find(name); found != known->end()) return found->second;
    const Descriptor& part = members->at(name);
    if (!part.unsupported.empty()) refuse(fmt::format("{} (the member '{}')", part.unsupported, name));
    return known->emplace(name, declare(name, part)).first->second;
  };
  const auto names = std::views::keys(*data.members);
  auto members = std::make_shared<const std::set<std::string>>(names.begin(), names.end());
  return {.layout = std::move(layout),
          .record = std::make_shared<const Record>(Record{std::move(members), data.is_structure, member})};
}

bool can_show(const Descriptor& data, const Section& section) {
  if (const auto& record = section.window.record) return data.members && data.is_structure == record->is_structure;
  return !data.members && data.type == section.type() && data.is_complex == section.is_complex();
}

void assign_record(Context& context, const SourceLocation& location, const Port& output, const Indices& subscripts,
                   const std::string& text, const Lookup& lookup, Body& body) {
  const Section& target = output.section;
  std::map<std::string, Expr> fields = computed_fields(context, location, target, text, lookup, body);
  if (!output.resolution.empty()) {
    const Lambda lambda = parse_lambda(output.resolution);
    const auto parameter = [&](const std::string& path, const std::vector<Expr>&) -> std::optional<Operand> {
      const auto [record, field] = split_path(path);
      if (!fields.contains(field) || (record != lambda.old_name && record != lambda.new_name)) return std::nullopt;
      return value_at(record == lambda.old_name ? target.member(field).at(subscripts) : fields.at(field));
    };
    fields = computed_fields(context, location, target, lambda.body, parameter, body);
    context.require_order();
  }
  for (const auto& [name, field] : fields) {
    context.store(location, target.member(name).at(subscripts), value_at(field), "", body);
  }
}

}  // namespace sdfuse::core::dace
