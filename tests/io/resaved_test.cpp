#include <nlohmann/json.hpp>

#include "io/file.h"
#include "io/json/json.h"
#include "io/load.h"
#include "tests/io/resave.h"
#include "tests/io/scratch.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

using Forms = std::map<std::string, std::string>;

// `text` is ASCII.
Forms in_other_encodings(const std::string& text) {
  const std::u16string utf16(text.begin(), text.end());
  return {{"mark", "\xef\xbb\xbf" + text},
          {"CRLF", replaced(text, '\n', "\r\n")},
          {"CR", replaced(text, '\n', "\r")},
          {"blank lines", "\n \t\n" + replaced(text, '\n', " \n\n")},
          {"UTF-16LE", wide_bytes(u"\ufeff" + utf16, false)},
          {"UTF-16BE, no mark", wide_bytes(utf16, true)},
          {"UTF-32LE", wide_bytes(U"\ufeff" + std::u32string(text.begin(), text.end()), false)},
          {"gzip", gzipped(text)},
          {"gzip twice", gzipped(gzipped(text))},
          {"gzip of UTF-16", gzipped(wide_bytes(utf16, false))}};
}

void reverse_keys(nlohmann::ordered_json& value) {
  if (!value.is_structured()) return;
  for (nlohmann::ordered_json& part : value) reverse_keys(part);
  if (!value.is_object()) return;
  nlohmann::ordered_json reversed = nlohmann::ordered_json::object();
  for (auto member = value.rbegin(); member != value.rend(); ++member) reversed[member.key()] = std::move(*member);
  value = std::move(reversed);
}

Forms in_other_layouts(const std::string& json) {
  auto document = nlohmann::ordered_json::parse(json);
  Forms forms = in_other_encodings(document.dump(1, '\t'));
  forms["compact"] = document.dump();
  forms["sorted keys"] = nlohmann::json::parse(json).dump(4);
  reverse_keys(document);
  forms["reversed keys"] = document.dump();
  return forms;
}

class Resaved : public WithFolder {
 protected:
  void expect_same_program(const std::string& original, const Forms& forms) const {
    const std::string expected = to_text(load_program_from(original, "original"));
    for (const auto& [form, bytes] : forms) {
      const std::filesystem::path file = folder / (form + " (copie é).SDFGZ");
      replace_file(file, bytes);
      EXPECT_EQ(to_text(load_program(file)), expected) << form;
    }
  }
};

TEST_F(Resaved, Text) {
  const std::string text = read_file("examples/rain.sfg");
  Forms forms = in_other_encodings(text);
  forms["no-break spaces"] = replaced(text, ' ', "\u00a0");
  forms["Latin-1 comment"] = "# caf\xe9\n" + text;
  expect_same_program(text, forms);
}

TEST_F(Resaved, Json) {
  const std::string json = to_json(load_program("examples/rain.sfg"));
  expect_same_program(json, in_other_layouts(json));
}

TEST_F(Resaved, Dace) {
  const std::string json = read_document("tests/dace/graphs/csr_spmv.dace2.sdfgz");
  expect_same_program(json, in_other_layouts(json));
}

TEST(LineEnds, AllEndACommentAndCountAsOneLine) {
  EXPECT_THAT(parse("out a: f64\na = 1 # one\ra = 2 + \\\r\n 3"), HasBody("a = 1; a = 2 + 3"));
  EXPECT_THAT([] { parse_text("program p\r\n\r\r\n\nx = 1", "p"); }, FailsWith("p:5:1: unknown name 'x'"));
}

TEST(Load, NamesWhatItCannotRead) {
  for (const auto& [bytes, message] : Forms{{"PK\3\4", "f: this is a zip archive"},
                                            {"\x28\xb5\x2f\xfd", "f: this is compressed with zstd"},
                                            {"version https://git-lfs", "f: this is a Git LFS pointer"},
                                            {"// note\n{}", "f:1:1: this is not valid JSON: it cannot hold comments"},
                                            {"program p; out é: f64", "f:1:16: unexpected character 'é'; only"}}) {
    EXPECT_THAT([&bytes = bytes] { load_program_from(bytes, "f"); }, FailsWith(message));
  }
}

}  // namespace
}  // namespace sdfuse::core
