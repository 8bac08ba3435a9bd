#include <algorithm>
#include <array>
#include <charconv>

#include "graph/limits.h"
#include "io/fortran/syntax.h"

namespace sdfuse::core::fortran {
namespace {

int label_on(std::string_view line) {
  int label = 0;
  std::from_chars(line.data(), line.data() + line.size(), label);
  return label;
}

std::string_view without_label(std::string_view line) {
  return line.substr(std::min(line.find_first_not_of("0123456789 "), line.size()));
}

class CodeReader {
 public:
  explicit CodeReader(const Scope& procedure)
      : lines_(procedure.code), source_(*procedure.source), scope_(&procedure) {}

  Block run() {
    if (lines_.empty()) return {};
    if (source_.statements().empty()) throw Error("gfortran's dump shows code, but the file has none");
    find_start();
    Block body = block();
    if (position_ < lines_.size()) fail();
    return body;
  }

 private:
  using Kind = Statement::Kind;

  [[noreturn]] void fail() const {
    throw PlacedError(here().location, "this construct is not supported: gfortran's dump of it has '" +
                                           std::string(peek().substr(0, 40)) + "'");
  }

  const SourceStatement& here() const { return source_.statements()[at_]; }
  std::string_view peek() const { return position_ < lines_.size() ? std::string_view(lines_[position_]) : ""; }

  /// The author's labels may recur in other procedures, so the first label that is unique shows where this one is.
  void find_start() {
    std::vector<int> before;
    for (const std::string& line : lines_) {
      const std::vector<std::size_t> found = source_.labelled(label_on(line));
      if (!found.empty()) at_ = found.front();
      if (found.size() == 1) break;
      if (!found.empty()) before.insert(before.begin(), label_on(line));
    }
    for (const int label : before) {
      const std::vector<std::size_t> found = source_.labelled(label);
      const auto after = std::ranges::lower_bound(found, at_);
      if (after != found.begin()) at_ = *std::prev(after);
    }
  }

  void move_to_label(int label) {
    const std::vector<std::size_t> found = source_.labelled(label);
    const auto next = std::ranges::lower_bound(found, at_);
    if (!found.empty()) at_ = next == found.end() ? found.back() : *next;
  }

  void move_to_next(std::string_view start) {
    const auto& all = source_.statements();
    const auto found = std::find_if(all.begin() + at_ + 1, all.end(), [&](const SourceStatement& statement) {
      return statement.label == 0 && statement.key.starts_with(start);
    });
    if (found != all.end()) at_ = found - all.begin();
  }

  bool ends_block() const {
    const std::string_view line = peek();
    return position_ == lines_.size() || (line.starts_with("END") && !line.starts_with("ENDFILE")) ||
           line.starts_with("ELSE") || line.starts_with("CASE ");
  }

  bool skip(std::string_view line) { return peek() == line && ++position_ > 0; }
  void close(std::string_view line) {
    if (!skip(line)) fail();
  }

  Block block() {
    if (++depth_ > kMaxNesting) throw PlacedError(here().location, "constructs are nested too deeply");
    Block body;
    while (!ends_block()) {
      Statement& statement = body.emplace_back();
      statement.label = label_on(peek());
      move_to_label(statement.label);
      statement.source = &here();
      // The label of some constructs has a line of its own.
      if (without_label(peek()).empty()) ++position_;
      if (position_ == lines_.size()) fail();
      read(statement, without_label(lines_[position_++]));
    }
    --depth_;
    return body;
  }

  /// Parses a line. What is not understood is only an error if it turns out to be reached.
  void attempt(Statement& statement, std::string_view text, const std::function<void(LineReader&)>& parse) const {
    LineReader line(text);
    line.set_unnamed_calls(unnamed_calls_in(here()));
    try {
      parse(line);
      line.expect_end();
    } catch (const Error& error) {
      statement.kind = Kind::Unknown;
      statement.name = text.find(" % _vptr % ") == std::string_view::npos
                           ? error.what()
                           : "it calls a procedure that is bound to a polymorphic object";
      statement.source = &here();
    }
  }

  void read(Statement& statement, std::string_view text) {
    LineReader line(text);
    if (line.accept("DO CONCURRENT")) return concurrent(statement, Kind::Concurrent, line.rest(), "END DO");
    if (line.accept("FORALL")) return concurrent(statement, Kind::Forall, line.rest(), "END FORALL");
    if (line.accept("DO WHILE")) return arms(statement, Kind::While, line.rest(), "END DO");
    if (line.accept("DO ")) return counted(statement, line.rest());
    if (line.accept("WHERE")) return arms(statement, Kind::Where, line.rest(), "END WHERE");
    if (line.accept("SELECT CASE")) return select(statement, line.rest());
    if (line.accept("ASSOCIATE")) return scoped(statement, line.rest(), "END ASSOCIATE");
    if (line.accept("BLOCK")) return scoped(statement, "", "END BLOCK");
    const std::string_view action = here().action();
    const bool is_arithmetic = !action.empty() && action.front() >= '0' && action.front() <= '9';
    if (!is_arithmetic && line.accept("IF ")) return arms(statement, Kind::If, line.rest(), "ENDIF");
    for (const char* keyword :
         {"WRITE", "READ", "OPEN", "CLOSE", "FLUSH", "REWIND", "BACKSPACE", "ENDFILE", "INQUIRE"}) {
      if (line.accept(keyword)) return input_output(statement, keyword, line.rest());
    }
    attempt(statement, text, [&](LineReader& simple) { read_simple(statement, simple); });
  }

  void read_simple(Statement& statement, LineReader& line) const {
    const auto is = [&](std::string_view start, Kind kind) {
      statement.kind = kind;
      return line.accept(start);
    };
    if (is("ASSIGN ", Kind::Assign) || is("POINTER ASSIGN ", Kind::Point)) {
      for (int side = 0; side < 2; ++side) statement.terms.push_back(line.term());
    } else if (is("CALL ", Kind::Call)) {
      statement.terms.push_back({.kind = Term::Kind::Call, .name = line.word(), .operands = line.arguments()});
    } else if (is("CYCLE", Kind::Cycle) || is("EXIT", Kind::Exit)) {
      const std::string_view keyword = statement.kind == Kind::Cycle ? "cycle" : "exit";
      if (!here().action().starts_with(keyword)) throw Error("its place in the source was lost");
      statement.name = here().action().substr(keyword.size());
    } else if (is("GOTO ", Kind::Goto) || is("IF ", Kind::ArithmeticIf)) {
      if (statement.kind == Kind::ArithmeticIf) statement.terms.push_back(line.term());
      do statement.targets.push_back(line.integer());
      while (line.accept(","));
    } else if (is("STOP", Kind::Stop) || is("ERROR STOP", Kind::Stop)) {
      line = LineReader("");
    } else if (is("ALLOCATE ", Kind::Allocate) || is("DEALLOCATE ", Kind::Deallocate)) {
      statement.terms.resize(2);
      if (line.accept("STAT=")) statement.terms[1] = line.term();
      if (line.accept("ERRMSG=")) line.term();
      if (line.accept("SOURCE=")) statement.terms[0] = line.term();
      while (!line.at_end()) statement.terms.push_back(line.term());
    } else if (!is("RETURN", Kind::Return) && !is("CONTINUE", Kind::Nothing)) {
      line.expect("NOP");
    }
  }

  void input_output(Statement& statement, std::string_view keyword, std::string_view control) {
    statement.kind = Kind::InputOutput;
    statement.name = lower_case(keyword);
    if (keyword != "WRITE" && keyword != "READ") return;
    while (position_ < lines_.size() && !peek().starts_with("DT_END")) ++position_;
    const bool is_plain = skip("DT_END") && control.find("IOSTAT=") == std::string_view::npos;
    if (!is_plain && peek().starts_with("DT_END ")) ++position_;
    if (keyword != "WRITE" || !is_plain) return;
    attempt(statement, control, [&](LineReader& line) {
      line.expect("UNIT=");
      statement.terms.push_back(line.term());
      line = LineReader("");
    });
  }

  void add_arm(Statement& statement, std::string_view condition) {
    Arm arm{.source = &here()};
    attempt(statement, condition, [&](LineReader& line) {
      if (Term test = line.at_end() ? Term{} : line.term()) arm.tests.push_back(std::move(test));
    });
    arm.body = block();
    statement.arms.push_back(std::move(arm));
  }

  void arms(Statement& statement, Kind kind, std::string_view condition, std::string_view end) {
    statement.kind = kind;
    add_arm(statement, condition);
    while (kind != Kind::While && peek().starts_with("ELSE")) {
      LineReader line(lines_[position_++]);
      if (line.accept("ELSE IF")) move_to_next("elseif(");
      if (line.accept("ELSE WHERE")) move_to_next("elsewhere");
      line.accept("ELSE");
      add_arm(statement, line.rest());
    }
    close(end);
  }

  void counted(Statement& statement, std::string_view header) {
    statement.kind = Kind::Do;
    attempt(statement, header, [&](LineReader& line) {
      statement.terms.push_back(line.term());
      line.expect("=");
      statement.terms.push_back({.kind = Term::Kind::Range, .operands = {line.term(), line.term(), line.term()}});
    });
    add_arm(statement, "");
    close("END DO");
  }

  void concurrent(Statement& statement, Kind kind, std::string_view header, std::string_view end) {
    statement.kind = kind;
    std::vector<Term> mask;
    attempt(statement, header, [&](LineReader& line) {
      while (!line.at_end()) {
        Term next = line.term();
        if (line.rest().starts_with(' ') && !line.at_end()) {
          statement.terms.push_back(std::move(next));
          statement.terms.push_back(line.subscript());
        } else if (next) {
          mask.push_back(std::move(next));
        }
        line.accept(",");
      }
    });
    add_arm(statement, "");
    statement.arms.back().tests = std::move(mask);
    close(end);
  }

  void select(Statement& statement, std::string_view selector) {
    statement.kind = Kind::Select;
    attempt(statement, selector, [&](LineReader& line) { statement.terms.push_back(line.term()); });
    while (peek().starts_with("CASE ")) {
      std::vector<Term> ranges;
      attempt(statement, lines_[position_++], [&](LineReader& line) {
        for (line.expect("CASE"); line.accept("("); line.expect(")")) {
          Term range{.kind = Term::Kind::Range, .operands = {line.term(), line.term(), {}}};
          if (range.operands[0] || range.operands[1]) ranges.push_back(std::move(range));
        }
      });
      add_arm(statement, "");
      statement.arms.back().tests = std::move(ranges);
    }
    close("END SELECT");
  }

  void scoped(Statement& statement, std::string_view names, std::string_view end) {
    statement.kind = Kind::Scoped;
    attempt(statement, names, [&](LineReader& line) {
      while (!line.at_end()) {
        statement.terms.push_back({.kind = Term::Kind::Variable, .name = line.word()});
        line.expect("=");
        statement.terms.push_back(line.term());
      }
    });
    const auto scope = std::make_shared<Scope>();
    *scope = {.parent = scope_, .source = &source_, .file = scope_->file};
    read_symbols(lines_, position_, *scope);
    const std::string given = here().construct_name();
    for (const Symbol& symbol : scope->symbols) {
      if (symbol.has("LABEL") && symbol.entity.name.starts_with("block@")) scope->name = symbol.entity.name;
    }
    if (!given.empty()) scope->name = given;
    statement.scope = scope;
    scope_ = scope.get();
    add_arm(statement, "");
    scope_ = scope->parent;
    close(end);
  }

  const std::vector<std::string>& lines_;
  const Source& source_;
  const Scope* scope_;
  std::size_t position_ = 0;
  std::size_t at_ = 0;  ///< The current statement of the source.
  int depth_ = 0;
};

}  // namespace

Block read_code(const Scope& procedure) { return CodeReader(procedure).run(); }

}  // namespace sdfuse::core::fortran
