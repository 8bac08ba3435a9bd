#include "io/load.h"

#include <nlohmann/json.hpp>

#include "graph/validate.h"
#include "io/dace/import.h"
#include "io/file.h"
#include "io/json/field.h"
#include "io/json/json.h"
#include "io/text/text.h"

namespace sdfuse::core {
namespace {

Program from_json(const nlohmann::json& document, const std::string& name) {
  if (is_sdfuse_json(document)) return program_from_json(document, name);
  if (const auto type = document.find("type"); type != document.end() && *type == "SDFG") {
    return import_dace(document, name);
  }
  throw Error(name + R"(: this JSON is no program: it has neither "format": "sdfuse" nor DaCe's "type": "SDFG")");
}

}  // namespace

Program load_program(const std::filesystem::path& path) {
  return load_program_from(read_file(path, kMaxDocumentBytes), display_name(path));
}

Program load_program_from(std::string bytes, const std::string& name) {
  std::string text = decode_document(std::move(bytes), name);
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string::npos) throw Error(name + ": the file is empty");
  if (text.find('\0') != std::string::npos) {
    throw Error(name + ": this is binary data, not sdfuse text, sdfuse JSON or a DaCe SDFG");
  }
  if (text[first] != '{' && text[first] != '[') return parse_text(text, name);

  const nlohmann::json document = parse_json_document(text, name);
  std::string().swap(text);  // A real file can be hundreds of megabytes.
  Program program = from_json(document, name);
  try {
    validate(program);
  } catch (const Error& error) {
    throw Error(name + ": " + error.what());
  }
  return program;
}

}  // namespace sdfuse::core
