#include <algorithm>
#include <array>

#include "io/fortran/syntax.h"

namespace sdfuse::core::fortran {
namespace {

constexpr int kLargestRank = 15;
constexpr std::size_t kDeepestUnit = 8;

/// The lines without their indentation. The dump goes on in the same line after some statements.
std::vector<std::string> lines_of(std::string_view dump) {
  static constexpr auto kRunOn =
      std::to_array<std::string_view>({"  END DO", "  END WHERE", "  ELSE WHERE", "  END FORALL"});
  std::vector<std::string> lines;
  const auto add = [&](std::string_view line) {
    const std::size_t first = line.find_first_not_of(' ');
    if (first != std::string_view::npos) lines.emplace_back(line.substr(first, line.find_last_not_of(' ') + 1 - first));
  };
  std::size_t start = 0;
  bool in_text = false;
  for (std::size_t i = 0; i < dump.size(); ++i) {
    const auto starts_here = [&](std::string_view word) { return dump.substr(i).starts_with(word); };
    if (dump[i] == '\'') in_text = !in_text;
    if (dump[i] != '\n' && (in_text || dump[i] != ' ' || std::ranges::none_of(kRunOn, starts_here))) continue;
    add(dump.substr(start, i - start));
    start = i + 1;
    in_text = false;
  }
  add(dump.substr(start));
  return lines;
}

TypeSpec read_type(LineReader& line) {
  using Base = TypeSpec::Base;
  static const std::map<std::string, Base> kNumbers = {
      {"INTEGER", Base::Integer}, {"REAL", Base::Real}, {"LOGICAL", Base::Logical}, {"UNKNOWN", Base::Unknown}};
  line.expect("(");
  const std::string word = line.word();
  TypeSpec type{.base = Base::Other, .name = lower_case(word)};
  if (word == "DERIVED" || word == "CLASS") {
    type = {.base = Base::Derived, .name = line.word(), .is_polymorphic = word == "CLASS"};
  } else if (word == "CHARACTER") {
    const Term length = line.term();
    type = {.base = Base::Character, .kind = line.integer()};
    if (length.is(Term::Kind::Number)) type.length = length.value.as_int();
  } else if (kNumbers.contains(word)) {
    type = {.base = kNumbers.at(word), .kind = line.integer()};
  }
  while (!line.accept(")")) line.word();
  return type;
}

void read_bounds(LineReader& line, Symbol& symbol) {
  static const std::map<std::string, Shape> kShapes = {{"AS_EXPLICIT", Shape::Explicit},
                                                       {"AS_ASSUMED_SIZE", Shape::AssumedSize},
                                                       {"AS_ASSUMED_SHAPE", Shape::AssumedShape},
                                                       {"AS_DEFERRED", Shape::Deferred}};
  line.expect("(");
  if (line.accept(")")) return;
  const int rank = line.integer();
  if (!line.accept("[0]")) throw Error("it is a coarray");
  const auto shape = kShapes.find(line.word());
  if (shape == kShapes.end() || rank < 0 || rank > kLargestRank) throw Error("its rank is assumed");
  for (int d = 0; d < rank; ++d) {
    symbol.lower.push_back(line.term());
    symbol.upper.push_back(line.term());
  }
  symbol.entity.rank = rank;
  symbol.entity.shape = shape->second;
  line.expect(")");
}

void add_attribute(Symbol& symbol, const std::string& word) {
  const std::size_t open = word.find('(');
  if (word.starts_with("USE-ASSOC(")) symbol.module = word.substr(open + 1, word.size() - open - 2);
  symbol.attributes.insert(word.substr(0, open));
  Entity& entity = symbol.entity;
  entity.is_pointer = symbol.has("POINTER");
  entity.is_allocatable = symbol.has("ALLOCATABLE");
  entity.is_optional = symbol.has("OPTIONAL");
  entity.is_value = symbol.has("VALUE");
  entity.is_intent_out = entity.is_intent_out || word == "DUMMY(OUT)";
}

std::vector<std::string> blank_separated(std::string_view text) {
  std::vector<std::string> words;
  for (std::size_t start = 0; (start = text.find_first_not_of(' ', start)) != std::string_view::npos;) {
    words.emplace_back(text.substr(start, text.find(' ', start) - start));
    start += words.back().size();
  }
  return words;
}

/// `name (REAL 8) POINTER DIMENSION (1 [0] AS_DEFERRED () () ))`
void read_member(LineReader& line, Symbol& type) {
  Symbol& member = type.members.emplace_back(Symbol{.entity = {.name = line.word()}, .scope = type.scope});
  try {
    member.entity.type = read_type(line);
    while (!line.at_end() && !line.rest().starts_with('(')) add_attribute(member, line.word());
    read_bounds(line, member);
  } catch (const Error& error) {
    member.fault = error.what();
  }
}

/// False if the line is no part of a symbol's entry.
bool read_property(std::string_view text, Symbol& symbol) {
  LineReader line(text);
  if (line.accept("type spec :")) {
    symbol.entity.type = read_type(line);
  } else if (line.accept("attributes: (")) {
    for (const std::string& word : blank_separated(line.rest().substr(0, line.rest().size() - 1)))
      add_attribute(symbol, word);
  } else if (line.accept("value:")) {
    symbol.value = line.rest();
  } else if (line.accept("Array spec:")) {
    read_bounds(line, symbol);
  } else if (line.accept("result:")) {
    symbol.result = line.word();
  } else if (line.accept("Formal arglist:")) {
    symbol.formals = blank_separated(line.rest());
  } else if (line.accept("(")) {
    read_member(line, symbol);
  } else {
    return std::ranges::any_of(
        std::array{"components:", "hash:", "Procedure bindings:", "Operator bindings:", "PROCEDURE", "GENERIC", "FINAL",
                   "Generic interfaces:", "Formal namespace", "variables :", "PDT parameters"},
        [&](const char* start) { return text.starts_with(start); });
  }
  return true;
}

/// Null for a name that the host declares.
Symbol* add_symbol(const std::string& text, Scope& scope) {
  const std::size_t middle = text.find("|| symbol: '");
  if (middle == std::string::npos || text.find("from namespace") != std::string::npos) return nullptr;
  const auto quoted = [&](std::size_t from) {
    const std::size_t open = text.find('\'', from) + 1;
    return text.substr(open, text.find('\'', open) - open);
  };
  Symbol& symbol = scope.symbols.emplace_back(Symbol{{.name = quoted(middle)}, quoted(0), &scope});
  scope.by_name.emplace(symbol.entity.name, &symbol);
  return &symbol;
}

/// `Equivalence: s:a, s:b(1)`
void mark_equivalence(const std::string& text, Scope& scope) {
  for (std::size_t colon = text.find(':'); colon != std::string::npos; colon = text.find(':', colon + 1)) {
    const std::string_view name = leading_name(std::string_view(text).substr(colon + 1));
    for (Symbol& symbol : scope.symbols) {
      if (symbol.entity.name == name) symbol.attributes.insert("IN-EQUIVALENCE");
    }
  }
}

}  // namespace

const Symbol* Scope::own_symbol() const {
  for (const Scope* holder : {this, parent}) {
    if (holder == nullptr) continue;
    for (auto [at, end] = holder->by_name.equal_range(name); at != end; ++at) {
      const Symbol& symbol = *at->second;
      if (symbol.module.empty() && (symbol.has("MODULE") || symbol.has("SUBROUTINE") || symbol.has("FUNCTION")))
        return &symbol;
    }
  }
  return nullptr;
}

void read_symbols(const std::vector<std::string>& lines, std::size_t& position, Scope& scope) {
  for (Symbol* symbol = nullptr; position < lines.size(); ++position) {
    const std::string& line = lines[position];
    if (line.starts_with("symtree:")) {
      symbol = add_symbol(line, scope);
    } else if (line.starts_with("Equivalence:")) {
      mark_equivalence(line, scope);
    } else {
      try {
        if (symbol == nullptr || !read_property(line, *symbol)) return;
      } catch (const Error& error) {
        symbol->fault = error.what();
      }
    }
  }
}

std::vector<std::unique_ptr<Scope>> read_dump(std::string_view dump, const Source& source, std::size_t file) {
  std::vector<std::unique_ptr<Scope>> units;
  std::vector<Scope*> open;
  constexpr std::string_view kStart = "Namespace:";
  // Only the indentation shows which unit contains which.
  const auto next_unit = [&](std::size_t from) {
    for (std::size_t at = from; (at = dump.find(kStart, at)) != std::string_view::npos; ++at) {
      const std::size_t line = dump.rfind('\n', at) + 1;
      if (dump.find_first_not_of(' ', line) == at) return std::pair(line, at);
    }
    return std::pair(dump.size(), dump.size());
  };
  for (auto unit = next_unit(0); unit.first < dump.size();) {
    const auto [line, start] = unit;
    unit = next_unit(start + 1);
    const std::vector<std::string> lines = lines_of(dump.substr(start, unit.first - start));
    open.resize(std::min({open.size(), (start - line) / 2, kDeepestUnit}));
    auto scope = std::make_unique<Scope>();
    *scope = {.parent = open.empty() ? nullptr : open.back(), .source = &source, .file = file};
    std::size_t position = 0;
    for (; position < lines.size() && lines[position] != "code:"; ++position) {
      read_symbols(lines, position, *scope);
      if (position == lines.size() || lines[position] == "code:") break;
      LineReader reader(lines[position]);
      if (reader.accept("procedure name = ") && scope->name.empty()) scope->name = reader.rest();
    }
    while (++position < lines.size() && lines[position] != "CONTAINS" && !lines[position].starts_with("-----"))
      scope->code.push_back(lines[position]);
    auto& siblings = open.empty() ? units : open.back()->children;
    open.push_back(siblings.emplace_back(std::move(scope)).get());
  }
  return units;
}

}  // namespace sdfuse::core::fortran
