#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "sdfuse/error.h"
#include "sdfuse/options.h"

namespace sdfuse {
namespace {

template <typename T>
using Alternatives = std::vector<std::pair<std::string, T>>;

[[noreturn]] void reject(const std::string& text, std::string_view wanted) {
  throw Error(fmt::format("'{}' is not {}", text, wanted));
}

template <typename T>
std::optional<T> number_in(std::string_view text) {
  T number{};
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
  return status == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

template <typename T>
T read_choice(const std::string& text, const Alternatives<T>& choices) {
  std::string names;
  for (const auto& [name, value] : choices) {
    if (name == text) return value;
    names += (names.empty() ? "" : ", ") + name;
  }
  reject(text, "one of " + names);
}

bool read_switch(const std::string& text) { return read_choice<bool>(text, {{"0", false}, {"1", true}}); }

std::pair<std::string, std::string> split_setting(const std::string& text) {
  const std::size_t sign = text.rfind('=');
  if (sign == std::string::npos || sign == 0) reject(text, "of the form NAME=VALUE");
  return {text.substr(0, sign), text.substr(sign + 1)};
}

Number read_number(const std::string& text) {
  if (text == "true" || text == "True") return std::int64_t{1};
  if (text == "false" || text == "False") return std::int64_t{0};
  if (const auto integer = number_in<std::int64_t>(text)) return *integer;
  if (const auto real = number_in<double>(text)) return *real;
  reject(text, "a number");
}

void set_target(Options& options, const std::string& text) {
  options.target = read_choice<Target>(text, {{"cpu", Target::Cpu},
                                              {"cuda", Target::Cuda},
                                              {"cuda-emu", Target::CudaEmulated},
                                              {"interp", Target::Interpreter}});
}

void set_fp(Options& options, const std::string& text) {
  options.fp =
      read_choice<FpMode>(text, {{"exact", FpMode::Exact}, {"precise", FpMode::Precise}, {"fast", FpMode::Fast}});
}

void add_define(Options& options, const std::string& text) {
  const auto [name, value] = split_setting(text);
  options.defines[name] = read_number(value);
}

void add_size(Options& options, const std::string& text) {
  const auto [name, value] = split_setting(text);
  const auto size = number_in<std::int64_t>(value);
  if (!size) reject(value, "an integer");
  options.sizes[name] = *size;
}

void disable(Options& options, const std::string& text) {
  Alternatives<std::string> choices;
  for (const Rule& rule : rules()) choices.emplace_back(rule.name, rule.name);
  options.disabled_rules.insert(read_choice(text, choices));
}

void set_block(Options& options, const std::string& text) {
  std::array shape = {1, 1, 1};
  std::size_t start = 0;
  for (int& threads : shape) {
    const std::size_t comma = text.find(',', start);
    const std::string part = text.substr(start, comma - start);
    threads = number_in<int>(part).value_or(0);
    if (threads < 1) reject(part, "a count of 1 or more");
    if (comma == std::string::npos) {
      options.block_shape = shape;
      return;
    }
    start = comma + 1;
  }
  reject(text, "of the form X,Y,Z");
}

// With a shell's quotes and backslashes, but none of its expansions.
std::vector<std::string> read_words(const std::string& text) {
  std::vector<std::string> words;
  std::string word;
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const char next = text[at + 1];
    if (letter == '\\' && next != 0 && (quote == 0 || (quote == '"' && (next == '"' || next == '\\')))) {
      word += text[++at];
    } else if (quote != 0 ? letter == quote : letter == '"' || letter == '\'') {
      quote = quote != 0 ? '\0' : letter;
    } else if (quote != 0 || (letter != ' ' && letter != '\t' && letter != '\n')) {
      word += letter;
    } else if (!word.empty()) {
      words.push_back(std::exchange(word, {}));
    }
  }
  if (quote != 0) reject(text, "a list of words: a quote is left open");
  if (!word.empty()) words.push_back(word);
  return words;
}

void add_flags(Options& options, const std::string& text) {
  for (std::string& word : read_words(text)) options.flags.push_back(std::move(word));
}

void set_max_registers(Options& options, const std::string& text) {
  const auto count = number_in<int>(text);
  if (!count) reject(text, "a number of registers");
  options.max_registers = count;
}

std::int64_t read_bytes(const std::string& text) {
  const int shift = text.ends_with('K') ? 10 : text.ends_with('M') ? 20 : 0;
  const auto count = number_in<std::int32_t>(std::string_view(text).substr(0, text.size() - (shift > 0 ? 1 : 0)));
  if (!count) reject(text, "a number of bytes, such as 65536, 512K or 32M");
  return std::int64_t{*count} << shift;
}

void set_caches(Options& options, const std::string& text) {
  if (text == "native") {
    const std::int64_t core = sysconf(_SC_LEVEL2_CACHE_SIZE);
    if (core <= 0) throw Error("this system does not tell the sizes of its caches; give them as CORE,LAST");
    options.caches = {core, std::max<std::int64_t>(core, sysconf(_SC_LEVEL3_CACHE_SIZE))};
    return;
  }
  const std::size_t comma = text.find(',');
  if (comma == std::string::npos) reject(text, "'native' or of the form CORE,LAST");
  options.caches = {read_bytes(text.substr(0, comma)), read_bytes(text.substr(comma + 1))};
}

// A bare name would be a file in the working folder, which is never what is meant.
void set_blas(Options& options, const std::string& text) {
  options.blas = read_words(text);
  const bool is_name = options.blas.size() == 1 && !options.blas.front().starts_with('-') &&
                       options.blas.front().find_first_of("/.") == std::string::npos;
  if (is_name) options.blas.front().insert(0, "-l");
}

}  // namespace

void set_option(Options& options, const std::string& key, const std::string& value) {
  using Text = const std::string&;
  read_choice<void (*)(Options&, Text)>(
      key, {{"target", set_target},
            {"arch", [](Options& all, Text text) { all.arch = text == "native" ? "" : text; }},
            {"optimize", [](Options& all, Text text) { all.optimize = read_switch(text); }},
            {"fp", set_fp},
            {"define", add_define},
            {"size", add_size},
            {"disable", disable},
            {"assume", [](Options& all, Text text) { all.assumptions.push_back(text); }},
            {"independent", [](Options& all, Text text) { all.independent.push_back(text); }},
            {"block", set_block},
            {"max-registers", set_max_registers},
            {"cpu", [](Options& all, Text text) { all.cpu = text; }},
            {"caches", set_caches},
            {"choices", [](Options& all, Text text) { all.choices = text; }},
            {"flags", add_flags},
            {"blas", set_blas},
            {"allow-foreign-source", [](Options& all, Text text) { all.allow_foreign_source = read_switch(text); }},
            {"check-resources", [](Options& all, Text text) { all.check_resources = read_switch(text); }}})(options,
                                                                                                            value);
}

}  // namespace sdfuse
