#include "io/load.h"

#include <fmt/core.h>

#include <array>
#include <memory>
#include <nlohmann/json.hpp>

#include "io/dace/import/import.h"
#include "io/encoding.h"
#include "io/file.h"
#include "io/json/document.h"
#include "io/json/json.h"
#include "io/text/text.h"

namespace sdfuse::core {
namespace {

void refuse_other_formats(std::string_view text, const std::string& name) {
  static constexpr auto kSignatures = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"PK\x03\x04", "a zip archive; unpack it"},
      {"BZh", "compressed with bzip2; unpack it, or use gzip"},
      {"\xfd\x37zXZ", "compressed with xz; unpack it, or use gzip"},
      {"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it, or use gzip"},
      {"\x93NUMPY", "a NumPy array, not a program"},
      {"version https://git-lfs", "a Git LFS pointer; fetch the file with 'git lfs pull'"},
  });
  for (const auto& [signature, what] : kSignatures) {
    if (text.starts_with(signature)) throw Error(fmt::format("{}: this is {}", name, what));
  }
  if (text.find('\0') != std::string::npos) {
    throw Error(name + ": this is binary data, not sdfuse text, sdfuse JSON or a DaCe SDFG");
  }
}

Program from_json(const nlohmann::json& document, const std::string& name, const LoadOptions& options) {
  if (is_sdfuse_json(document)) return program_from_json(document, name);
  if (const auto type = document.find("type"); type != document.end() && *type == "SDFG") {
    return import_dace(document, name, options);
  }
  throw Error(name + R"(: this JSON is no program: it has neither "format": "sdfuse" nor DaCe's "type": "SDFG")");
}

}  // namespace

Program load_program(const std::filesystem::path& path, const LoadOptions& options) {
  return load_program_from(read_file(path, kMaxDocumentBytes), display_name(path), options);
}

Program load_program_from(std::string bytes, const std::string& name, const LoadOptions& options) {
  std::string text = decode_document(std::move(bytes), name);
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string::npos) throw Error(name + ": the file is empty");
  refuse_other_formats(text, name);
  // A slash can only be a comment that someone gave to JSON.
  if (text[first] != '{' && text[first] != '[' && text[first] != '/') return parse_text(text, name);
  // In a statement of its own, so that the text is freed first: a real file can be hundreds of megabytes.
  nlohmann::json document = parse_json_document(std::move(text), name);
  const std::unique_ptr<nlohmann::json, void (*)(nlohmann::json*)> at_exit(
      &document, [](nlohmann::json* all) { dismantle(*all); });
  return from_json(document, name, options);
}

}  // namespace sdfuse::core
