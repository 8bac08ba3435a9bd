#include <fmt/core.h>

#include <map>
#include <nlohmann/json.hpp>

#include "graph/print.h"
#include "graph/tally.h"
#include "graph/validate.h"
#include "io/json/document.h"
#include "io/json/field.h"
#include "io/json/json.h"
#include "io/json/spelling.h"
#include "io/text/expr_parser.h"

namespace sdfuse::core {
namespace {

using namespace json_words;

template <typename Meaning, std::size_t Count>
Meaning meaning_of(const JsonField& field, const std::array<Word<Meaning>, Count>& words) {
  JsonField::Words texts;
  for (const Word<Meaning>& word : words) texts.push_back(word.text);
  return words[field.one_of(texts)].meaning;
}

Type type_of(const JsonField& field) {
  JsonField::Words names;
  for (int number = 0; number <= static_cast<int>(Type::F64); ++number) {
    names.push_back(name_of(static_cast<Type>(number)));
  }
  return static_cast<Type>(field.one_of(names));
}

int count_or_zero(const JsonField& object, std::string_view key) {
  const std::optional<JsonField> field = object.find(key);
  return field ? field->count() : 0;
}

bool is_set(const JsonField& object, std::string_view key) {
  const std::optional<JsonField> field = object.find(key);
  return field && field->boolean();
}

Expr parse_at(const JsonField& field, const NameResolver& names) {
  if (field.is_integer()) return Expr::integer(field.integer());
  const std::string& text = field.string();
  try {
    return parse_expr(text, names);
  } catch (const Error& error) {
    field.fail(error.what());
  }
}

/// A name stands for itself, unless it is in backticks.
std::string name_at(const JsonField& field) {
  if (!field.string().starts_with('`')) return field.string();
  const Expr quoted = parse_at(field, {.value = [](const std::string& name, const std::vector<Expr>& /*subscripts*/) {
                                 return std::optional(Operand{Expr::variable(name)});
                               }});
  if (!quoted.is(Op::Variable)) field.fail("expected a name");
  return quoted.name();
}

Mapping mapping_at(const JsonField& field) {
  field.allow_keys({"level", "axis", "width"});
  return {meaning_of(field["level"], kLevels), count_or_zero(field, "axis"), count_or_zero(field, "width")};
}

ForeignSource foreign_source_at(const JsonField& field) {
  field.allow_keys({"functions", "lines"});
  ForeignSource source;
  for (const JsonField& function : field.items("functions")) source.functions.push_back(name_at(function));
  for (const JsonField& line : field["lines"].items()) source.lines.push_back(name_at(line));
  return source;
}

class Reader {
 public:
  /// With `paths_as_sources`, a source location is the part's JSON path, followed by what the file gives.
  explicit Reader(bool paths_as_sources = false) : paths_as_sources_(paths_as_sources) {}

  Program program(const JsonField& root) {
    check_version(root);
    root.allow_keys({"$schema", "format", "version", "name", "symbols", "assumptions", "arguments", "foreign", "body"});
    Program program{.name = name_at(root["name"])};
    for (const JsonField& symbol : root.items("symbols")) {
      count_node(symbol);
      program.symbols.push_back(declare(symbol, nullptr));
    }
    program.assumptions = exprs(root, "assumptions");
    for (const JsonField& argument : root.items("arguments")) program.arguments.push_back(container(argument, true));
    if (const auto source = root.find("foreign")) program.foreign = foreign_source_at(*source);
    program.body = body(root["body"]);
    return program;
  }

 private:
  static void check_version(const JsonField& root) {
    root["format"].one_of({kFormat});
    const JsonField version = root["version"];
    if (version.count() == 0) version.fail("versions count from 1");
    if (version.count() > kJsonFormatVersion) {
      throw Error(fmt::format("the file has format version {}, but this sdfuse reads up to version {}; use a newer one",
                              version.count(), kJsonFormatVersion));
    }
  }

  void count_node(const JsonField& field) {
    try {
      tally_.add_node();
    } catch (const Error& error) {
      field.fail(error.what());
    }
  }

  /// No container means a symbol or an index.
  std::string declare(const JsonField& field, ContainerPtr container) {
    std::string name = name_at(field);
    if (name.empty() || name.find('\0') != std::string::npos) field.fail("a name cannot be empty or hold a NUL");
    if (!visible_.emplace(name, std::move(container)).second) field.fail(quote_name(name) + " is already declared");
    return name;
  }

  std::optional<Operand> look_up(const std::string& name, const std::vector<Expr>& subscripts) const {
    const auto found = visible_.find(name);
    if (found == visible_.end()) return std::nullopt;
    if (found->second) return Operand{Expr::load(found->second, subscripts)};
    if (!subscripts.empty()) throw Error(quote_name(name) + " is not an array");
    return Operand{Expr::variable(name)};
  }

  Expr expr(const JsonField& field) const {
    Expr value = parse_at(field, {.value = [this](const auto& name, const auto& at) { return look_up(name, at); }});
    try {
      tally_.add(value);
    } catch (const Error& error) {
      field.fail(error.what());
    }
    return value;
  }

  std::vector<Expr> exprs(const JsonField& object, std::string_view key) const {
    std::vector<Expr> result;
    for (const JsonField& item : object.items(key)) result.push_back(expr(item));
    return result;
  }

  Expr element(const JsonField& field) const {
    Expr load = expr(field);
    if (!load.is(Op::Load)) field.fail("expected an element of a container, such as a[i]");
    return load;
  }

  SourceLocation source_of(const JsonField& object) {
    SourceLocation given = given_source_of(object);
    if (!paths_as_sources_) return given;
    const std::string origin = given.known() ? " (" + to_string(given) + ")" : "";
    return {std::make_shared<const std::string>(object.path() + origin)};
  }

  SourceLocation given_source_of(const JsonField& object) {
    const std::optional<JsonField> source = object.find("source");
    if (!source) return {};
    source->allow_keys({"file", "line", "column"});
    SourceLocation location{.line = count_or_zero(*source, "line"), .column = count_or_zero(*source, "column")};
    if (const auto file = source->find("file")) {
      std::string name = name_at(*file);
      if (!last_file_ || *last_file_ != name) last_file_ = std::make_shared<const std::string>(std::move(name));
      location.file = last_file_;
    }
    return location;
  }

  ContainerPtr container(const JsonField& field, bool is_argument) {
    JsonField::Words keys = {"name", "type", "shape", "strides", "may_alias", "carried", "space", "slot", "source"};
    if (is_argument) keys.insert(keys.end(), {"role", "complex"});
    field.allow_keys(keys);
    count_node(field);
    Container container{.name = name_at(field["name"]),
                        .type = type_of(field["type"]),
                        .shape = exprs(field, "shape"),
                        .role = is_argument ? meaning_of(field["role"], kRoles) : Role::Transient,
                        .strides = exprs(field, "strides"),
                        .may_alias = is_set(field, "may_alias"),
                        .is_complex = is_set(field, "complex"),
                        .carried = is_set(field, "carried"),
                        .location = source_of(field)};
    if (const auto space = field.find("space")) container.space = meaning_of(*space, kSpaces);
    if (const auto slot = field.find("slot")) container.slot = slot->count();
    ContainerPtr made = make_container(std::move(container));
    declare(field["name"], made);
    return made;
  }

  Body body(const JsonField& field) {
    if (depth_++ > kMaxNesting) throw Error(fmt::format("bodies are nested more than {} deep", kMaxNesting));
    field.allow_keys({"locals", "nodes"});
    Body body;
    for (const JsonField& local : field.items("locals")) body.locals.push_back(container(local, false));
    for (const JsonField& item : field["nodes"].items()) {
      count_node(item);
      NodeKind kind = kind_of(item);
      body.nodes.push_back(make_node({count_or_zero(item, "id"), source_of(item)}, std::move(kind)));
    }
    for (const ContainerPtr& local : body.locals) visible_.erase(local->name);
    --depth_;
    return body;
  }

  static void allow_node_keys(const JsonField& node, JsonField::Words keys) {
    keys.insert(keys.end(), {"kind", "id", "source"});
    node.allow_keys(keys);
  }

  NodeKind kind_of(const JsonField& node) {
    const JsonField::Words kinds = {"tasklet", "map",  "for",     "while",    "branch", "pack",
                                    "matmul",  "call", "barrier", "transfer", "break"};
    const std::string_view kind = kinds[node["kind"].one_of(kinds)];
    if (kind == "tasklet") return tasklet(node);
    if (kind == "map" || kind == "for") return loop(node, kind == "map" ? LoopKind::Map : LoopKind::For);
    if (kind == "branch") return branch(node);
    if (kind == "matmul") return product(node);
    if (kind == "call") return call(node);
    if (kind == "while") {
      allow_node_keys(node, {"condition", "body"});
      return While{expr(node["condition"]), body(node["body"])};
    }
    if (kind == "pack") {
      allow_node_keys(node, {"members"});
      return Pack{body(node["members"])};
    }
    if (kind == "transfer") {
      allow_node_keys(node, {"target", "value"});
      return Transfer{element(node["target"]), element(node["value"])};
    }
    allow_node_keys(node, {});
    return kind == "break" ? NodeKind(Break{}) : NodeKind(Barrier{});
  }

  Tasklet tasklet(const JsonField& node) const {
    allow_node_keys(node, {"target", "value", "resolve", "tree_depth"});
    Tasklet tasklet{element(node["target"]), expr(node["value"]), std::nullopt, count_or_zero(node, "tree_depth")};
    if (const auto resolve = node.find("resolve")) tasklet.resolve = meaning_of(*resolve, kResolutions);
    return tasklet;
  }

  Loop loop(const JsonField& node, LoopKind kind) {
    allow_node_keys(node, {"index", "begin", "end", "step", "independent", "mapping", "body"});
    Loop loop{.kind = kind, .begin = expr(node["begin"]), .end = expr(node["end"])};
    if (const auto step = node.find("step")) loop.step = step->integer();
    if (const auto independent = node.find("independent")) loop.independent = independent->boolean();
    if (const auto mapping = node.find("mapping")) loop.mapping = mapping_at(*mapping);
    loop.index = declare(node["index"], nullptr);
    loop.body = body(node["body"]);
    visible_.erase(loop.index);
    return loop;
  }

  Branch branch(const JsonField& node) {
    allow_node_keys(node, {"condition", "then", "else"});
    Branch branch{expr(node["condition"]), body(node["then"]), {}};
    if (const auto otherwise = node.find("else")) branch.otherwise = body(*otherwise);
    return branch;
  }

  MatrixView view(const JsonField& field) const {
    field.allow_keys({"origin", "row_dim", "column_dim"});
    return {element(field["origin"]), field["row_dim"].count(), field["column_dim"].count()};
  }

  MatMul product(const JsonField& node) const {
    allow_node_keys(node, {"a", "b", "c", "rows", "columns", "depth"});
    return {view(node["a"]),    view(node["b"]),       view(node["c"]),
            expr(node["rows"]), expr(node["columns"]), expr(node["depth"])};
  }

  Call call(const JsonField& node) const {
    allow_node_keys(node, {"function", "arguments"});
    Call call{.function = name_at(node["function"])};
    for (const JsonField& argument : node.items("arguments")) {
      argument.allow_keys({"mode", "value"});
      const CallArgument::Mode mode = meaning_of(argument["mode"], kModes);
      const JsonField value = argument["value"];
      call.arguments.push_back({mode, mode == CallArgument::Mode::Value ? expr(value) : element(value)});
    }
    return call;
  }

  std::map<std::string, ContainerPtr> visible_;
  std::shared_ptr<const std::string> last_file_;
  mutable Tally tally_;
  int depth_ = 0;
  bool paths_as_sources_;
};

Program valid_program(const JsonField& root) {
  Program program = Reader().program(root);
  try {
    validate(program);
  } catch (const Error&) {
    validate(Reader(true).program(root));  // Fails in the same way, and says where in this file.
    throw;
  }
  return program;
}

template <typename Read>
Program in_file(const std::string& file_name, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error(file_name + ": " + error.what());
  }
}

}  // namespace

bool is_sdfuse_json(const nlohmann::json& document) {
  if (!document.is_object()) return false;
  if (document.contains("body") && (document.contains("format") || document.contains("version"))) return true;
  const auto format = document.find("format");
  return format != document.end() && format->is_string() && format->get_ref<const std::string&>() == kFormat;
}

Program program_from_json(const nlohmann::json& document, const std::string& file_name) {
  return in_file(file_name, [&] { return valid_program(JsonField(document)); });
}

Program parse_json(std::string_view text, const std::string& file_name) {
  const nlohmann::json document = parse_json_document(std::string(text), file_name);
  return in_file(file_name, [&] { return Reader().program(JsonField(document)); });
}

}  // namespace sdfuse::core
