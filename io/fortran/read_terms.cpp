#include <algorithm>
#include <charconv>

#include "io/fortran/syntax.h"

namespace sdfuse::core::fortran {
namespace {

// Each level takes a few frames here and in the lowering. A sum of n terms has n levels.
constexpr int kDeepestTerm = 400;
// A single-precision number is written with 9 digits, a double-precision one with 17.
constexpr std::size_t kSingleDigits = 9;
constexpr std::size_t kDoubleDigits = 17;

Term number_term(Value value) { return {.kind = Term::Kind::Number, .value = value}; }

Term term_of(Term::Kind kind, std::string name, Term first) {
  Term term{.kind = kind, .name = std::move(name)};
  term.operands.push_back(std::move(first));
  return term;
}

}  // namespace

std::vector<std::string> unnamed_calls_in(const SourceStatement& statement) {
  std::vector<std::string> names = statement.words();
  std::erase_if(names, [&](const std::string& word) {
    const bool is_one = word == "erf" || word == "erfc" || word == "derf" || word == "derfc" || word == "erfc_scaled" ||
                        word.starts_with("bessel_");
    return !is_one || statement.key.find(word + "(") == std::string::npos;
  });
  return names;
}

void LineReader::fail() const {
  constexpr std::size_t kShown = 40;
  throw Error(rest_.empty() ? "gfortran's dump of it ends early"
                            : "gfortran's dump of it has '" + std::string(rest_.substr(0, kShown)) + "'");
}

bool LineReader::at_end() {
  while (touches(" ")) continue;
  return rest_.empty();
}

bool LineReader::touches(std::string_view text) {
  if (!rest_.starts_with(text)) return false;
  rest_.remove_prefix(text.size());
  return true;
}

bool LineReader::accept(std::string_view text) { return !at_end() && touches(text); }

void LineReader::expect(std::string_view text) {
  if (!accept(text)) fail();
}

void LineReader::expect_end() {
  if (!at_end()) fail();
  // A call that was folded away leaves it open which of the others is which.
  const bool are_alike = std::ranges::adjacent_find(unnamed_, std::not_equal_to{}) == unnamed_.end();
  if (unnamed_read_ > 0 && unnamed_read_ != unnamed_.size() && !are_alike)
    throw Error("gfortran's dump does not tell its error functions apart");
}

std::string LineReader::word() {
  at_end();
  const auto is_part = [](char letter) { return is_name_letter(letter) || letter == '@'; };
  const std::string name(rest_.begin(), std::ranges::find_if_not(rest_, is_part));
  if (name.empty()) fail();
  rest_.remove_prefix(name.size());
  return name;
}

int LineReader::integer() {
  at_end();
  int value = 0;
  const auto [end, status] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
  if (status != std::errc()) fail();
  rest_.remove_prefix(end - rest_.data());
  return value;
}

Term LineReader::term() {
  const int depth = depth_;
  const auto deepen = [&] {
    if (++depth_ > kDeepestTerm) throw Error("it is more than " + std::to_string(kDeepestTerm) + " operations deep");
  };
  deepen();
  Term result = primary();
  for (const bool has_parts = result.is(Term::Kind::Variable) || result.is(Term::Kind::List); has_parts; deepen()) {
    if (touches("(FULL)")) continue;
    if (touches(" % ")) {
      result = term_of(Term::Kind::Member, word(), std::move(result));
    } else if (!rest_.starts_with("()") && touches("(")) {
      result = term_of(Term::Kind::Element, "", std::move(result));
      do result.operands.push_back(subscript());
      while (accept(","));
      expect(")");
    } else {
      break;
    }
  }
  depth_ = depth;
  return result;
}

Term LineReader::subscript() {
  const auto part = [&] { return rest_.find_first_of(": ,)") == 0 ? Term{} : term(); };
  at_end();
  Term first = part();
  if (!touches(":")) return first ? first : term();
  Term range = term_of(Term::Kind::Range, "", std::move(first));
  range.operands.push_back(part());
  range.operands.push_back(touches(":") ? term() : Term{});
  return range;
}

std::vector<Term> LineReader::arguments() {
  std::vector<Term> list;
  expect("(");
  while (accept("(")) {
    const std::string_view keyword = leading_name(rest_);
    if (rest_.substr(keyword.size()).starts_with(" = ")) rest_.remove_prefix(keyword.size() + 3);
    list.push_back(accept("(arg not-present)") ? Term{} : term());
    expect(")");
  }
  expect(")");
  return list;
}

Term LineReader::primary() {
  if (at_end()) fail();
  if (touches("()")) return {};
  if (touches(".true.")) return number_term(Value::boolean(true));
  if (touches(".false.")) return number_term(Value::boolean(false));
  if (touches("'")) return text();
  if (touches("(")) return parenthesized();
  return rest_.find_first_of("-0123456789") == 0 ? number() : named();
}

Term LineReader::number() {
  const char* const begin = rest_.data();
  const char* const end = begin + rest_.size();
  std::int64_t whole = 0;
  std::from_chars_result read = std::from_chars(begin, end, whole);
  Value value = rest_.starts_with("-0") ? Value::real(-0.0, Type::F32) : Value::integer(whole);
  if (read.ec == std::errc() && read.ptr != end && *read.ptr == '.') {
    const std::size_t digits = rest_.find('e') - rest_.find('.');
    if (digits != kSingleDigits && digits != kDoubleDigits) throw Error("it has a real of more than 64 bits");
    double real = 0;
    read = std::from_chars(begin, end, real);
    value = Value::real(real, digits == kSingleDigits ? Type::F32 : Type::F64);
  }
  if (read.ec != std::errc()) fail();
  rest_.remove_prefix(read.ptr - begin);
  const bool is_wide = touches("_") && integer() == size_of(Type::F64);
  if (is_wide && value.type() == Type::F32) value = convert(value, Type::F64);
  return number_term(value);
}

Term LineReader::text() {
  Term result{.kind = Term::Kind::Text};
  while (true) {
    if (rest_.empty()) fail();
    if (touches("'") && !rest_.starts_with('\'')) return result;
    unsigned code = static_cast<unsigned char>(rest_.front());
    const bool is_escape = rest_.size() > 4 && rest_.starts_with("\\x") &&
                           std::from_chars(&rest_[2], &rest_[4], code, 16).ptr == &rest_[4];
    result.name += is_escape ? static_cast<char>(code) : rest_.front();
    rest_.remove_prefix(is_escape ? 4 : 1);
  }
}

Term LineReader::named() {
  Term result{.kind = Term::Kind::Call};
  if (touches("<intrinsic>")) {
    if (unnamed_read_ == unnamed_.size()) throw Error("gfortran's dump does not name a function that it calls");
    result.name = "__" + unnamed_[unnamed_read_++];
  } else {
    result.name = word();
  }
  if (touches(":")) return {.kind = Term::Kind::Variable, .name = word(), .scope = result.name};
  if (touches("[")) {
    const bool is_resolved = touches("[");
    result.operands = arguments();
    expect(is_resolved ? "]]" : "]");
    return result;
  }
  if (!touches("(")) fail();
  result.kind = Term::Kind::Structure;
  if (touches(")")) return result.name == "NULL" ? Term{} : result;
  do result.operands.push_back(term());
  while (accept(","));
  expect(")");
  return result;
}

Term LineReader::parenthesized() {
  if (rest_.starts_with("(/")) return implied_do();
  Term result{.kind = Term::Kind::Operation, .name = std::string(rest_.substr(0, rest_.find(' ')))};
  rest_.remove_prefix(result.name.size());
  // `(/ a b)` is a quotient, and `(/ a , b /)` a list.
  const bool may_be_list = result.name == "/";
  while (!accept(")")) {
    if (may_be_list && accept("/)")) return {.kind = Term::Kind::List, .operands = std::move(result.operands)};
    if (may_be_list) accept(",");
    result.operands.push_back(term());
  }
  return result;
}

Term LineReader::implied_do() {
  Term result = term_of(Term::Kind::ImpliedDo, "", term());
  result.operands.push_back(term());
  Term range{.kind = Term::Kind::Range};
  for (const char* before : {"=", ",", ","}) {
    expect(before);
    range.operands.push_back(term());
  }
  result.operands.push_back(std::move(range));
  expect(")");
  return result;
}

}  // namespace sdfuse::core::fortran
