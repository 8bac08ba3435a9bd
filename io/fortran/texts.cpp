#include <fmt/core.h>

#include "io/fortran/lowering.h"
#include "io/lower/limits.h"

// Schemes choose between options by comparing character variables with literals. So a text is known by the number of
// the literal that it equals, as long as it is only copied. Nothing else is computed with texts.
namespace sdfuse::core::fortran {

Datum Lowering::literal(const std::string& text) {
  return {.type = {.base = TypeSpec::Base::Character, .length = std::ssize(text)},
          .code = [this, text] { return builder_.code_of(text); }};
}

/// Nothing if it may have been cut short in a way that is not known.
Expr Lowering::code_in(const Datum& text, const TypeSpec& holder) {
  const Expr code = text.code ? text.code() : Expr();
  if (!code || !holder.length) return {};
  if (code.as_int()) return builder_.code_of(builder_.literals().at(*code.as_int() - 1).substr(0, *holder.length));
  return text.type.length && text.type.length <= holder.length ? code : Expr();
}

Datum Lowering::local_text(const Symbol& symbol, Builder::Locals& locals) {
  const std::string key = fmt::format("{}", static_cast<const void*>(&symbol));
  Datum result{.type = symbol.entity.type};
  if (findings_.written.contains(key)) return result;
  const Datum number = builder_.local_in(locals, symbol.entity.name, Type::I64, {});
  result.code = [this, number] { return builder_.read(number); };
  result.set_code = [this, number, key](const Expr& code) {
    if (code) return builder_.store(number, {}, code);
    findings_.note_written(key);
  };
  return result;
}

Datum Lowering::saved_text(const Symbol& symbol) {
  const std::string key = fmt::format("{}", static_cast<const void*>(&symbol));
  const Term& value = value_of(symbol);
  if (!value.is(Term::Kind::Text) || symbol.entity.rank > 0 || findings_.written.contains(key))
    return {.type = symbol.entity.type};
  Datum result = literal(value.name.substr(0, symbol.entity.type.length.value_or(0)));
  result.set_code = [this, key](const Expr&) { findings_.note_written(key); };
  return result;
}

/// A substring, or a dummy argument of another length. Whatever is stored in it leaves the whole unknown.
Datum Lowering::part_of_text(const Datum& whole) {
  Datum result{.type = whole.type, .is_variable = whole.is_variable, .present = whole.present};
  if (whole.set_code) result.set_code = [set = whole.set_code](const Expr&) { set({}); };
  return result;
}

Datum Lowering::text_argument(const Datum& actual, const TypeSpec& dummy) {
  if (!actual.is_text()) return {.type = dummy};
  if (!dummy.length || dummy.length == actual.type.length) return actual;
  Datum result = part_of_text(actual);
  if (Expr code = actual.set_code ? Expr() : code_in(actual, dummy)) result.code = [code] { return code; };
  result.type = dummy;
  return result;
}

Expr Lowering::are_equal_texts(const Datum& a, const Datum& b) {
  const Expr first = a.code ? a.code() : Expr();
  const Expr second = b.code ? b.code() : Expr();
  if (!first || !second || (!first.as_int() && !second.as_int()))
    lower::refuse("comparing texts, unless one is a literal and the other has only been copied,");
  return equal(first, second);
}

}  // namespace sdfuse::core::fortran
