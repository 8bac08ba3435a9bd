#include <fmt/core.h>

#include <algorithm>

#include "graph/print.h"
#include "io/json/json.h"
#include "io/json/spelling.h"

namespace sdfuse::core {
namespace {

using namespace json_words;

/// The length of the well-formed UTF-8 character that `text` starts with, or 0.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return 1;
  const std::size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6U | (byte & 0x3fU);
  }
  const char32_t least = length == 4 ? 0x10000 : length == 3 ? 0x800 : 0x80;
  return code >= least && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length : 0;
}

/// JSON holds only UTF-8. Other bytes become the `\xNN` of a name in backticks.
std::string with_stray_bytes_escaped(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    if (length == 0) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    result += text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string json_string(std::string_view text) {
  std::string result = "\"";
  for (const char c : with_stray_bytes_escaped(text)) {
    if (c == '"' || c == '\\') result += '\\';
    if (static_cast<unsigned char>(c) < 0x20) {
      result += fmt::format("\\u{:04x}", int{c});
    } else {
      result += c;
    }
  }
  return result + '"';
}

std::string name_string(const std::string& name) {
  const bool stands_for_itself = !name.starts_with('`') && with_stray_bytes_escaped(name) == name;
  return json_string(stands_for_itself ? name : quote_name(name));
}

std::string expr_string(const Expr& expr) { return json_string(to_string(expr)); }

template <typename Meaning, std::size_t Count>
std::string word_string(const std::array<Word<Meaning>, Count>& words, Meaning meaning) {
  const auto found = std::ranges::find(words, meaning, &Word<Meaning>::meaning);
  if (found == words.end()) throw InternalError("a program that is not valid cannot be saved");
  return json_string(found->text);
}

template <typename Item, typename Print>
std::string list_string(const std::vector<Item>& items, Print print) {
  std::string text;
  for (const Item& item : items) text += (text.empty() ? "" : ", ") + print(item);
  return "[" + text + "]";
}

/// An object's members on one line, in the order given.
class Members {
 public:
  Members& add(std::string_view key, std::string_view json) {
    text_ += fmt::format("{}\"{}\": {}", text_.empty() ? "" : ", ", key, json);
    return *this;
  }
  Members& add(std::string_view key, std::int64_t number) { return add(key, std::to_string(number)); }
  Members& add(std::string_view key, const Expr& expr) { return add(key, expr_string(expr)); }

  Members& add_source(const SourceLocation& location) {
    Members source;
    if (location.file) source.add("file", name_string(*location.file));
    if (location.line != 0) source.add("line", location.line);
    if (location.column != 0) source.add("column", location.column);
    return source.text_.empty() ? *this : add("source", source.closed());
  }

  std::string open() const { return "{" + text_; }
  std::string closed() const { return open() + "}"; }

 private:
  std::string text_;
};

std::string container_string(const Container& container) {
  Members members;
  members.add("name", name_string(container.name));
  if (container.is_argument()) members.add("role", word_string(kRoles, container.role));
  members.add("type", json_string(name_of(container.type)));
  if (!container.shape.empty()) members.add("shape", list_string(container.shape, expr_string));
  if (!container.strides.empty()) members.add("strides", list_string(container.strides, expr_string));
  if (container.may_alias) members.add("may_alias", "true");
  if (container.is_complex) members.add("complex", "true");
  if (container.carried) members.add("carried", "true");
  if (container.space != Space::Unassigned) members.add("space", word_string(kSpaces, container.space));
  if (container.slot) members.add("slot", *container.slot);
  return members.add_source(container.location).closed();
}

std::string view_string(const MatrixView& view) {
  return Members().add("origin", view.origin).add("row_dim", view.row_dim).add("column_dim", view.column_dim).closed();
}

std::string argument_string(const CallArgument& argument) {
  return Members().add("mode", word_string(kModes, argument.mode)).add("value", argument.value).closed();
}

Members of_kind(std::string_view kind) { return Members().add("kind", json_string(kind)); }

// What a node holds besides its origin and its bodies.
Members head_of(const Tasklet& tasklet) {
  Members members = of_kind("tasklet").add("target", tasklet.target).add("value", tasklet.value);
  if (tasklet.resolve) members.add("resolve", word_string(kResolutions, *tasklet.resolve));
  if (tasklet.tree_depth != 0) members.add("tree_depth", tasklet.tree_depth);
  return members;
}

Members head_of(const Loop& loop) {
  Members members = of_kind(loop.is_map() ? "map" : "for");
  members.add("index", name_string(loop.index)).add("begin", loop.begin).add("end", loop.end);
  if (loop.step != 1) members.add("step", loop.step);
  if (loop.independent) members.add("independent", "true");
  if (loop.mapping == Mapping{}) return members;
  Members mapping;
  mapping.add("level", word_string(kLevels, loop.mapping.level));
  if (loop.mapping.axis != 0) mapping.add("axis", loop.mapping.axis);
  if (loop.mapping.width != 0) mapping.add("width", loop.mapping.width);
  return members.add("mapping", mapping.closed());
}

Members head_of(const MatMul& product) {
  Members members = of_kind("matmul");
  members.add("a", view_string(product.a)).add("b", view_string(product.b)).add("c", view_string(product.c));
  return members.add("rows", product.rows).add("columns", product.columns).add("depth", product.depth);
}

Members head_of(const Call& call) {
  Members members = of_kind("call").add("function", name_string(call.function));
  return members.add("arguments", list_string(call.arguments, argument_string));
}

Members head_of(const While& loop) { return of_kind("while").add("condition", loop.condition); }
Members head_of(const Branch& branch) { return of_kind("branch").add("condition", branch.condition); }
Members head_of(const Break& /*node*/) { return of_kind("break"); }
Members head_of(const Pack& /*node*/) { return of_kind("pack"); }
Members head_of(const Barrier& /*node*/) { return of_kind("barrier"); }
Members head_of(const Transfer& copy) {
  return of_kind("transfer").add("target", copy.target).add("value", copy.source);
}

/// Gives each container and each node a line of its own, so that files diff well.
class Writer {
 public:
  std::string document(const Program& program) && {
    text_ = fmt::format("{{\n  \"format\": \"{}\",\n  \"version\": {},\n", kFormat, kJsonFormatVersion);
    text_ += fmt::format("  \"name\": {},\n", name_string(program.name));
    text_ += fmt::format("  \"symbols\": {},\n", list_string(program.symbols, name_string));
    text_ += fmt::format("  \"assumptions\": {},\n  ", list_string(program.assumptions, expr_string));
    lines("arguments", program.arguments);
    text_ += ",\n  ";
    if (!program.foreign.empty()) {
      text_ += fmt::format(R"("foreign": {{"functions": {}, )", list_string(program.foreign.functions, name_string));
      lines("lines", program.foreign.lines);
      text_ += "},\n  ";
    }
    body("body", program.body);
    text_ += "\n}\n";
    return std::move(text_);
  }

 private:
  template <typename Item>
  void lines(std::string_view key, const std::vector<Item>& items) {
    text_ += fmt::format("\"{}\": [", key);
    ++depth_;
    for (const Item& item : items) {
      if (&item != items.data()) text_ += ',';
      new_line();
      write(item);
    }
    --depth_;
    if (!items.empty()) new_line();
    text_ += ']';
  }

  void new_line() { text_.append("\n").append(2 * depth_, ' '); }

  void body(std::string_view key, const Body& body) {
    text_ += fmt::format("\"{}\": {{", key);
    if (!body.locals.empty()) {
      lines("locals", body.locals);
      text_ += ", ";
    }
    lines("nodes", body.nodes);
    text_ += '}';
  }

  void inner_body(std::string_view key, const Body& inner) {
    text_ += ", ";
    body(key, inner);
  }

  void write(const std::string& line) { text_ += name_string(line); }
  void write(const ContainerPtr& container) { text_ += container_string(*container); }
  void write(const NodePtr& node) { write(*node); }

  void write(const Node& node) {
    Members members = std::visit([](const auto& kind) { return head_of(kind); }, node.kind);
    if (node.origin.id != 0) members.add("id", node.origin.id);
    text_ += members.add_source(node.origin.location).open();
    if (const auto* loop = node.as<Loop>()) inner_body("body", loop->body);
    if (const auto* loop = node.as<While>()) inner_body("body", loop->body);
    if (const auto* pack = node.as<Pack>()) inner_body("members", pack->members);
    if (const auto* branch = node.as<Branch>()) {
      inner_body("then", branch->then);
      if (branch->otherwise != Body{}) inner_body("else", branch->otherwise);
    }
    text_ += '}';
  }

  std::string text_;
  std::size_t depth_ = 1;
};

}  // namespace

std::string to_json(const Program& program) { return Writer().document(program); }

}  // namespace sdfuse::core
