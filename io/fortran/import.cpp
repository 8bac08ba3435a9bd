#include "io/fortran/import.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <deque>

#include "io/encoding.h"
#include "io/file.h"
#include "io/fortran/lowering.h"

namespace sdfuse::core::fortran {
namespace {

namespace fs = std::filesystem;

constexpr auto kFixedExtensions = std::to_array<std::string_view>({".f", ".for", ".ftn", ".f77", ".fpp"});
constexpr auto kFreeExtensions = std::to_array<std::string_view>({".f90", ".f95", ".f03", ".f08", ".f18"});
constexpr std::size_t kLongestMessage = 4000;

std::string text_of(const fs::path& path) {
  std::string text = read_document(path);
  if (text.find('\0') != std::string::npos) throw Error(display_name(path) + ": this is binary data, not Fortran");
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  return text;
}

struct Input {
  std::string name;
  SourceFile file;
  std::vector<std::string> flags;
  std::optional<Source> source;
};

class Reader {
 public:
  explicit Reader(Request request) : request_(std::move(request)) {
    for (const fs::path& path : request_.files) {
      const auto is_same = [&](const Input& input) { return input.file.path == fs::absolute(path).lexically_normal(); };
      if (std::ranges::none_of(inputs_, is_same)) scan(path);
    }
    for (Input& input : inputs_) put_in_order(input);
    for (std::size_t i = 0; i < ordered_.size(); ++i) units_.add(dump_of(*ordered_[i]), *ordered_[i]->source, i);
  }

  Imported import(const std::string& entry) {
    Imported result = lower_units(units_, entry, inputs_.back().name);
    for (const Input* input : ordered_) result.routine.files.push_back(input->file);
    result.routine.reads = reads_;
    result.routine.compiler = request_.compiler;
    result.routine.flags = request_.flags;
    return result;
  }

 private:
  /// As gfortran decides it: by the extension, unless a flag says otherwise.
  SourceForm settle_form(SourceFile& file) const {
    const std::string extension = file.path.extension();
    SourceForm form{.is_fixed = std::ranges::count(kFixedExtensions, lower_case(extension)) > 0};
    file.is_preprocessed = extension.starts_with(".F") || extension == ".fpp" || file.text.starts_with('#') ||
                           file.text.find("\n#") != std::string::npos;
    for (const std::string& flag : request_.flags) {
      if (flag == "-ffixed-form" || flag == "-ffree-form") form.is_fixed = flag == "-ffixed-form";
      if (flag == "-cpp" || flag == "-nocpp") file.is_preprocessed = flag == "-cpp";
      if (flag == "-fopenmp") form.has_openmp = true;
      if (constexpr std::string_view kWidth = "-ffixed-line-length-"; flag.starts_with(kWidth)) {
        form.fixed_width = 0;
        std::from_chars(flag.data() + kWidth.size(), flag.data() + flag.size(), form.fixed_width);
        if (form.fixed_width < SourceForm{}.fixed_width) form.fixed_width = kMaxDocumentBytes;
      }
    }
    file.is_fixed_form = form.is_fixed;
    return form;
  }

  void scan(const fs::path& path) {
    Input& input =
        inputs_.emplace_back(Input{display_name(path), {fs::absolute(path).lexically_normal(), text_of(path)}});
    const SourceForm form = settle_form(input.file);
    input.flags = flags_for(input.file, request_.flags);
    std::string text = input.file.text;
    if (input.file.is_preprocessed) {
      replace_file(request_.scratch / kCopy, text);
      compile(input, {"-E", kCopy, "-o", "preprocessed"});
      text = read_file(request_.scratch / "preprocessed", kMaxDocumentBytes);
    }
    input.source.emplace(text, input.name, kCopy, form, [&](const std::string& name) -> std::optional<IncludedFile> {
      const std::optional<fs::path> file = search(input, name);
      return file ? std::optional(IncludedFile{file->string(), text_of(*file)}) : std::nullopt;
    });
    input.file.modules = input.source->modules();
    reads_.insert(input.file.path);
    for (const std::string& name : input.source->marked_files()) search(input, name);
    for (const std::string& module : input.source->used_modules()) search(input, module + ".mod");
  }

  /// Looks in the include folders, and notes what it finds as read.
  std::optional<fs::path> search(const Input& input, const std::string& name) {
    for (const std::string& flag : input.flags) {
      fs::path file = (fs::path(flag.substr(flag.starts_with("-I") ? 2 : 0)) / name).lexically_normal();
      std::error_code ignored;
      if (!flag.starts_with("-I") || !fs::is_regular_file(file, ignored)) continue;
      reads_.insert(file);
      return file;
    }
    return std::nullopt;
  }

  void put_in_order(Input& input) {
    if (!visited_.insert(&input).second) return;
    for (const std::string& module : input.source->used_modules()) {
      for (Input& other : inputs_) {
        if (other.file.modules.contains(module)) put_in_order(other);
      }
    }
    ordered_.push_back(&input);
  }

  std::pair<bool, std::string> attempt(const Input& input, const std::vector<std::string>& arguments) const {
    std::vector<std::string> words = input.flags;
    words.insert(words.end(), arguments.begin(), arguments.end());
    return request_.run(words);
  }

  /// On a copy of the file's own text, whose messages are the ones that its author knows.
  void compile(const Input& input, const std::vector<std::string>& arguments) const {
    auto [succeeded, messages] = attempt(input, arguments);
    if (succeeded) return;
    messages.resize(std::min(messages.find_last_not_of('\n') + 1, kLongestMessage));
    for (std::size_t at = 0; (at = messages.find(kCopy, at)) != std::string::npos; at += input.name.size())
      messages.replace(at, std::string_view(kCopy).size(), input.name);
    const bool lacks_module = messages.find("Cannot open module file") != std::string::npos;
    const bool mixes_kinds =
        messages.find("REAL(4)") != std::string::npos || messages.find("and kind") != std::string::npos;
    const char* advice = lacks_module  ? "\nName the module's source too, or the folder of its .mod file with -I"
                         : mixes_kinds ? "\nIf the model is built with -fdefault-real-8, give that with --fortran-flags"
                                       : "";
    throw Error(fmt::format("{}: {} rejects it:\n{}{}", input.name, request_.compiler, messages, advice));
  }

  std::string dump_of(const Input& input) const {
    constexpr const char* kLabelled = "labelled.f90";
    replace_file(request_.scratch / kLabelled, input.source->labelled_text());
    const auto [succeeded, dump] = attempt(
        input, {"-nocpp", "-ffixed-line-length-none", "-O0", "-fsyntax-only", "-fdump-fortran-original", kLabelled});
    if (succeeded) return dump;
    replace_file(request_.scratch / kCopy, input.file.text);
    compile(input, {"-fsyntax-only", kCopy});
    // It cannot dump a few constructs, and stops there.
    const std::size_t error = std::min(dump.find("Error"), dump.find("internal compiler error"));
    throw Error(fmt::format(
        "{}: {} compiles it, but cannot dump its statements: {}", input.name, request_.compiler,
        error == std::string::npos ? "it gives no reason" : dump.substr(error, dump.find('\n', error) - error)));
  }

  static constexpr const char* kCopy = "sdfuse_source.F90";

  Request request_;
  std::deque<Input> inputs_;
  std::set<const Input*> visited_;
  std::vector<const Input*> ordered_;
  Units units_;
  std::set<std::string> reads_;
};

}  // namespace

bool is_source_name(const fs::path& file) {
  const std::string extension = lower_case(file.extension().string());
  return std::ranges::count(kFixedExtensions, extension) + std::ranges::count(kFreeExtensions, extension) > 0;
}

Importer read_files(const Request& request) {
  return [reader = std::make_shared<Reader>(request)](const std::string& entry) { return reader->import(entry); };
}

Imported lower_units(Units& units, const std::string& entry, const std::string& name) {
  const Scope& scope = units.entry(entry, name);
  for (Findings findings;; findings.are_new = false) {
    Imported result;
    try {
      Lowering lowering(units, scope, findings);
      result.program = lowering.run(result.routine);
      result.warnings = lowering.warnings();
    } catch (const Error&) {
      // It may have come from what was wrongly taken for granted.
      if (!findings.are_new) throw;
    }
    if (!findings.are_new) return result;
  }
}

}  // namespace sdfuse::core::fortran
