#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "graph/algebra.h"
#include "graph/tally.h"
#include "graph/validate.h"
#include "io/text/expr_parser.h"
#include "io/text/spelling.h"
#include "io/text/text.h"

namespace sdfuse::core {
namespace {

constexpr auto kUpdateOps =
    std::to_array({Op::Add, Op::Sub, Op::Mul, Op::Div, Op::FloorDiv, Op::Mod, Op::PowInt, Op::BitAnd, Op::BitOr,
                   Op::BitXor, Op::Shl, Op::Shr, Op::Min, Op::Max, Op::FMin, Op::FMax});

class Reader {
 public:
  Reader(std::string_view text, const std::string& file_name)
      : lexer_(text, {std::make_shared<const std::string>(file_name), 1, 1}),
        names_{.value = [this](const std::string& name, const std::vector<Expr>& at) { return look_up(name, at); }} {}

  Program read() {
    skip_separators();
    if (!lexer_.accept("program")) lexer_.fail_expecting("'program NAME'");
    program_.name = lexer_.expect_name("the program's name");
    end_statement();
    while (lexer_.peek().kind != Token::Kind::End) statement(program_.body);
    return std::move(program_);
  }

 private:
  // Names

  std::optional<Operand> look_up(const std::string& name, const std::vector<Expr>& subscripts) const {
    const auto found = visible_.find(name);
    if (found == visible_.end()) return std::nullopt;
    if (found->second) return Operand{Expr::load(found->second, subscripts)};
    if (!subscripts.empty()) throw Error(fmt::format("'{}' is not an array", name));
    return Operand{Expr::variable(name)};
  }

  Token name_token(std::string_view what) {
    if (!lexer_.peek().is_name()) lexer_.fail_expecting(what);
    return lexer_.next();
  }

  void declare(const Token& name, ContainerPtr container = nullptr) {
    if (name.text.empty() || name.text.find('\0') != std::string::npos)
      lexer_.fail(name, "a name cannot be empty or hold a NUL");
    if (!visible_.emplace(name.text, std::move(container)).second) {
      lexer_.fail(name, fmt::format("'{}' is already declared", name.text));
    }
  }

  // Values

  template <typename Make>
  auto located(const Token& token, const Make& make) {
    try {
      return make();
    } catch (const Error& error) {
      lexer_.fail(token, error.what());
    }
  }

  void count_node(const Token& token) {
    located(token, [&] { tally_.add_node(); });
  }

  Expr counted(const Token& token, Expr expr) {
    located(token, [&] { tally_.add(expr); });
    return expr;
  }

  Operand operand() {
    const Token first = lexer_.peek();
    Operand value = parse_operand(lexer_, names_);
    counted(first, value.expr);
    return value;
  }

  Expr condition() { return coerced(Type::Bool, operand()); }

  Expr index() {
    const Token first = lexer_.peek();
    const Operand value = operand();
    return located(first, [&] { return as_index(value); });
  }

  std::vector<Expr> indices(std::string_view close) {
    std::vector<Expr> list;
    while (!lexer_.accept(close)) {
      if (list.size() == kMaxRank)
        lexer_.fail(lexer_.peek(), fmt::format("an array has at most {} dimensions", kMaxRank));
      list.push_back(index());
      if (!lexer_.accept(",") && !lexer_.peek().is(close)) lexer_.fail_expecting(fmt::format("',' or '{}'", close));
    }
    return list;
  }

  int small_number(std::string_view what) {
    const Token first = lexer_.peek();
    const std::int64_t number = index().as_int().value_or(-1);
    if (number < 0 || number > std::numeric_limits<int>::max()) {
      lexer_.fail(first, fmt::format("{} must be a small whole number", what));
    }
    return static_cast<int>(number);
  }

  template <std::size_t Size>
  int one_of(const std::array<std::string_view, Size>& words, std::string_view what) {
    for (std::size_t i = 0; i < Size; ++i) {
      if (lexer_.accept(words[i])) return static_cast<int>(i);
    }
    lexer_.fail_expecting(what);
  }

  bool accept_attribute(std::string_view word) {
    if (!lexer_.accept(word)) return false;
    lexer_.expect("(");
    return true;
  }

  Expr element(bool first_by_default = false) {
    const Token name = name_token("an array or a scalar");
    const auto found = visible_.find(name.text);
    if (found == visible_.end()) lexer_.fail(name, fmt::format("unknown name '{}'", name.text));
    const ContainerPtr container = found->second;
    if (!container) lexer_.fail(name, fmt::format("'{}' is a symbol or an index, not an array or a scalar", name.text));
    std::vector<Expr> subscripts(first_by_default ? container->rank() : 0, Expr::integer(0));
    const bool has_subscripts = lexer_.accept("[");
    if (has_subscripts) subscripts = indices("]");
    const Expr load = located(name, [&] { return Expr::load(container, subscripts); });
    return has_subscripts ? load : counted(name, load);
  }

  // Declarations

  bool declaration(Body& body) {
    const Token first = lexer_.peek();
    const auto* role = std::ranges::find_if(kRoleWords, [&](std::string_view word) { return first.is(word); });
    if (role == kRoleWords.end() && !first.is("symbol") && !first.is("assume") && !first.is("foreign")) return false;
    if (depth_ > 0 && !first.is("tmp")) lexer_.fail(first, fmt::format("'{}' belongs at the top level", first.text));
    lexer_.next();
    if (role != kRoleWords.end()) {
      containers(static_cast<Role>(role - kRoleWords.begin()), first.is("tmp") ? body.locals : program_.arguments);
      return true;
    }
    if (first.is("foreign")) {
      foreign_source();
      return true;
    }
    do {
      first.is("symbol") ? symbol() : assumption();
    } while (lexer_.accept(","));
    return true;
  }

  void foreign_source() {
    ForeignSource& source = program_.foreign;
    for (bool more = !lexer_.peek().is("{"); more; more = lexer_.accept(",")) {
      source.functions.push_back(lexer_.expect_name("a function's name"));
    }
    lexer_.expect("{");
    for (skip_separators(); !lexer_.accept("}"); skip_separators()) {
      if (lexer_.peek().kind != Token::Kind::Quoted) lexer_.fail_expecting("a line of source in backticks");
      source.lines.push_back(lexer_.next().text);
    }
  }

  void symbol() {
    const Token name = name_token("a symbol's name");
    count_node(name);
    declare(name);
    program_.symbols.push_back(name.text);
  }

  void assumption() {
    const Token first = lexer_.peek();
    program_.assumptions.push_back(condition());
    if (program_.assumptions.back().has_load()) lexer_.fail(first, "an assumption may use symbols only");
  }

  void containers(Role role, std::vector<ContainerPtr>& list) {
    std::vector<Token> names;
    do {
      count_node(names.emplace_back(name_token("a name")));
    } while (lexer_.accept(","));
    lexer_.expect(":");
    const std::optional<Type> type = type_named(lexer_.peek().text);
    if (!type) lexer_.fail_expecting("a type (bool, i8 to i64, u8 to u64, f32 or f64)");
    lexer_.next();
    Container container{.type = *type, .role = role};
    if (lexer_.accept("[")) container.shape = indices("]");
    while (container_attribute(container)) {
    }
    for (const Token& name : names) {
      // Each name gets a copy of the layout.
      if (&name != names.data()) {
        for (const Expr& extent : container.shape) counted(name, extent);
      }
      container.name = name.text;
      container.location = lexer_.location_of(name);
      declare(name, list.emplace_back(make_container(container)));
    }
  }

  bool container_attribute(Container& container) {
    if (lexer_.accept("may_alias")) {
      container.may_alias = true;
    } else if (lexer_.accept("complex")) {
      container.is_complex = true;
    } else if (lexer_.accept("carried")) {
      container.carried = true;
    } else if (accept_attribute("strides")) {
      container.strides = indices(")");
    } else if (accept_attribute("space")) {
      container.space = static_cast<Space>(one_of(kSpaceWords, "host, global, shared or private"));
      lexer_.expect(")");
    } else if (accept_attribute("slot")) {
      container.slot = small_number("a slot");
      lexer_.expect(")");
    } else {
      return false;
    }
    return true;
  }

  // Statements

  void skip_separators() {
    while (lexer_.peek().kind == Token::Kind::Newline || lexer_.peek().is(";")) lexer_.next();
  }

  void end_statement() {
    const Token& token = lexer_.peek();
    if (token.kind != Token::Kind::Newline && token.kind != Token::Kind::End && !token.is(";") && !token.is("}")) {
      lexer_.fail_expecting("the end of the statement");
    }
    skip_separators();
  }

  Origin next_origin() {
    count_node(lexer_.peek());
    return {++last_id_, lexer_.location_of(lexer_.peek())};
  }

  // The operator of `+=` or `min=`, if one is this many tokens ahead.
  std::optional<Op> update_at(std::size_t ahead) {
    const Token& token = lexer_.peek(ahead);
    std::string_view spelling = token.text;
    if (token.kind == Token::Kind::Word) {
      const Token& sign = lexer_.peek(ahead + 1);
      if (!sign.is("=") || sign.column != token.column + std::ssize(spelling)) return std::nullopt;
    } else if (token.kind == Token::Kind::Symbol && spelling.ends_with('=')) {
      spelling.remove_suffix(1);
    } else {
      return std::nullopt;
    }
    const auto* op = std::ranges::find(kUpdateOps, spelling, [](Op known) { return info(known).spelling; });
    return op == kUpdateOps.end() ? std::nullopt : std::optional(*op);
  }

  // Words such as `map` and `out` also serve as names.
  bool at_assignment() {
    return lexer_.peek().is_name() && (lexer_.peek(1).is("[") || lexer_.peek(1).is("=") || update_at(1));
  }

  void statement(Body& body) {
    const bool assigns = at_assignment();
    if (assigns || !declaration(body)) {
      Origin origin = next_origin();
      body.nodes.push_back(make_node(std::move(origin), assigns ? assignment() : command()));
    }
    end_statement();
  }

  NodeKind command() {
    if (lexer_.accept("map")) return loop(LoopKind::Map);
    if (lexer_.accept("for")) return loop(LoopKind::For);
    if (lexer_.accept("if")) return branch();
    if (lexer_.accept("while")) return While{condition(), block()};
    if (lexer_.accept("break")) return Break{};
    if (lexer_.accept("pack")) return Pack{block()};
    if (lexer_.accept("barrier")) return Barrier{};
    if (lexer_.accept("call")) return call();
    if (lexer_.accept("matmul")) return matmul();
    if (!lexer_.accept("transfer")) lexer_.fail_expecting("a statement");
    Transfer transfer{.target = element()};
    lexer_.expect("=");
    transfer.source = element();
    return transfer;
  }

  template <typename Fill>
  Body nested(const Fill& fill) {
    if (++depth_ > kMaxNesting) lexer_.fail(lexer_.peek(), fmt::format("bodies nest more than {} deep", kMaxNesting));
    Body body;
    fill(body);
    for (const ContainerPtr& local : body.locals) visible_.erase(local->name);
    --depth_;
    return body;
  }

  Body block() {
    const Token open = lexer_.peek();
    lexer_.expect("{");
    skip_separators();
    return nested([&](Body& body) {
      while (!lexer_.accept("}")) {
        if (lexer_.peek().kind == Token::Kind::End) lexer_.fail(open, "this '{' is never closed");
        statement(body);
      }
    });
  }

  // The body of `, j in ...` or `else if`.
  template <typename Read>
  Body only(const Read& read) {
    return nested([&](Body& body) {
      Origin origin = next_origin();
      body.nodes.push_back(make_node(std::move(origin), read()));
    });
  }

  Loop loop(LoopKind kind) {
    const Token name = name_token("an index");
    Loop loop{.kind = kind, .index = name.text};
    lexer_.expect("in");
    loop.begin = index();
    lexer_.expect(":");
    loop.end = index();
    if (lexer_.accept(":")) {
      const Token first = lexer_.peek();
      loop.step = evaluate(index(), {}).value_or(0);
      if (loop.step == 0) lexer_.fail(first, "a step must be a constant other than 0");
    }
    loop.mapping = mapping();
    loop.independent = lexer_.accept("independent");
    declare(name);
    maps_ += loop.is_map() ? 1 : 0;
    loop.body = lexer_.accept(",") ? only([&] { return this->loop(kind); }) : block();
    maps_ -= loop.is_map() ? 1 : 0;
    visible_.erase(name.text);
    return loop;
  }

  Mapping mapping() {
    if (!lexer_.peek().is("grid") && !lexer_.peek().is("block")) return {};
    Mapping mapping{.level = lexer_.next().is("grid") ? Mapping::Level::Grid : Mapping::Level::Block};
    if (!lexer_.accept("(")) return mapping;
    mapping.axis = one_of(kAxisWords, "x, y or z");
    if (lexer_.accept(",")) mapping.width = small_number("a width");
    lexer_.expect(")");
    return mapping;
  }

  Branch branch() {
    Branch branch{condition(), block(), {}};
    const std::size_t ahead = lexer_.peek().kind == Token::Kind::Newline ? 1 : 0;
    if (!lexer_.peek(ahead).is("else")) return branch;
    skip_separators();
    lexer_.expect("else");
    if (!lexer_.peek().is("if")) {
      branch.otherwise = block();
    } else {
      branch.otherwise = only([&] { return command(); });
    }
    return branch;
  }

  Tasklet assignment() {
    const Expr target = element();
    const Token sign = lexer_.peek();
    std::optional<Op> op = update_at(0);
    if (!op || sign.kind == Token::Kind::Word) {
      if (op) lexer_.next();
      lexer_.expect("=");
    } else {
      lexer_.next();
    }
    const Operand value = operand();
    if (!op) return {target, coerced(target.type(), value)};

    if (is_float(target.type()) && op == Op::Min) op = Op::FMin;
    if (is_float(target.type()) && op == Op::Max) op = Op::FMax;
    int tree_depth = 0;
    if (accept_attribute("tree")) {
      tree_depth = small_number("a tree's depth");
      lexer_.expect(")");
    }
    const bool resolves = lexer_.accept("resolved") || maps_ > 0 || tree_depth > 0;
    return located(sign, [&]() -> Tasklet {
      if (!resolves) return {target, coerced(target.type(), promoted(*op, {{target}, value}))};
      const Expr update = coerced(target.type(), value);
      if (op == Op::Sub) return {target, Expr::make(Op::Neg, {update}), Op::Add, tree_depth};
      return {target, update, op, tree_depth};
    });
  }

  Call call() {
    Call call{.function = lexer_.expect_name("a function's name")};
    lexer_.expect("(");
    while (!lexer_.accept(")")) {
      if (lexer_.peek().is("in") || (lexer_.peek().is("inout") && lexer_.peek(1).is_name())) {
        const auto mode = lexer_.next().is("in") ? CallArgument::Mode::Read : CallArgument::Mode::ReadWrite;
        call.arguments.push_back({mode, element(true)});
      } else {
        call.arguments.push_back({CallArgument::Mode::Value, operand().expr});
      }
      if (!lexer_.accept(",") && !lexer_.peek().is(")")) lexer_.fail_expecting("',' or ')'");
    }
    return call;
  }

  MatrixView matrix() {
    MatrixView view{element(true)};
    if (!accept_attribute("dims")) return view;
    view.row_dim = small_number("a dimension");
    lexer_.expect(",");
    view.column_dim = small_number("a dimension");
    lexer_.expect(")");
    return view;
  }

  MatMul matmul() {
    const MatrixView c = matrix();
    lexer_.expect("=");
    const MatrixView a = matrix();
    lexer_.expect("@");
    const MatrixView b = matrix();
    const Token word = lexer_.peek();
    const std::vector<Expr> extents = accept_attribute("extents") ? indices(")") : std::vector<Expr>();
    if (extents.size() != 3) lexer_.fail(word, "expected 'extents(rows, columns, depth)'");
    return {a, b, c, extents[0], extents[1], extents[2]};
  }

  Lexer lexer_;
  NameResolver names_;
  Program program_;
  std::unordered_map<std::string, ContainerPtr> visible_;  // Null for a symbol or an index.
  Tally tally_;
  int last_id_ = 0;
  int depth_ = 0;
  int maps_ = 0;
};

}  // namespace

Program parse_text(std::string_view text, const std::string& file_name) {
  Program program = Reader(text, file_name).read();
  try {
    validate(program);
  } catch (const Error& error) {
    // A fault of the whole program has no line.
    const bool names_file = file_name.empty() || std::string_view(error.what()).starts_with(file_name + ":");
    throw Error(names_file ? error.what() : file_name + ": " + error.what());
  }
  return program;
}

}  // namespace sdfuse::core
