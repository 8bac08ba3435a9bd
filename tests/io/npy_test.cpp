#include "io/npy/npy.h"

#include "io/file.h"
#include "tests/io/scratch.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

std::string npy(const std::string& dictionary, const std::string& data, char version = 1) {
  const std::string length = static_cast<char>(dictionary.size()) + std::string(version == 1 ? 1 : 3, '\0');
  return "\x93NUMPY"s + version + '\0' + length + dictionary + data;
}

std::string header(const std::string& descr, const std::string& shape, const std::string& fortran = "False") {
  return "{'descr': " + descr + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
}

auto parsing(const std::string& bytes) {
  return [bytes] { parse_npy(bytes, "a.npy"); };
}

using Npy = WithFolder;

TEST_F(Npy, WritesWhatNumPyWrites) {
  const std::string data = "\1\0\2\0\3\0"s;
  write_npy(folder / "a.npy", Type::I16, {3}, std::as_bytes(std::span(data)));
  std::string dictionary = "{'descr': '<i2', 'fortran_order': False, 'shape': (3,), }";
  dictionary.resize(117, ' ');
  EXPECT_EQ(read_file(folder / "a.npy"), npy(dictionary + "\n", data));
}

TEST_F(Npy, EveryTypeAndShapeSurvives) {
  const std::vector<std::pair<Extents, int>> shapes = {{{}, 1}, {{0}, 0}, {{4}, 4}, {{2, 0, 3}, 0}, {{2, 3}, 6}};
  for (int number = 0; number <= static_cast<int>(Type::F64); ++number) {
    const auto type = static_cast<Type>(number);
    for (const auto& [shape, count] : shapes) {
      const std::string data(count * size_of(type), '\1');
      write_npy(folder / "a.npy", type, shape, std::as_bytes(std::span(data)));
      EXPECT_THAT(read_npy(folder / "a.npy"), testing::FieldsAre(type, shape, data, false));
    }
  }
}

TEST_F(Npy, ReadsEveryVersionAndSpelling) {
  for (const char version : {'\1', '\2', '\3'}) {
    EXPECT_EQ(parse_npy(npy(header("'|u1'", "(2,)"), "ab", version), "a").bytes, "ab");
  }
  EXPECT_THAT(parse_npy(npy(R"({"shape":(1L,2L),"fortran_order":False,"descr":"i1"})", "ab"), "a").shape,
              ElementsAre(1, 2));
}

TEST_F(Npy, ReadsFortranOrderAndBigEndian) {
  EXPECT_EQ(parse_npy(npy(header("'|u1'", "(2, 3, 2)", "True"), "agciekbhdjfl"), "a").bytes, "abcdefghijkl");
  EXPECT_EQ(parse_npy(npy(header("'>u2'", "(2, 2)", "True"), "AaCcBbDd"), "a").bytes, "aAbBcCdD");
}

TEST_F(Npy, AComplexNumberIsTwoFloatsInAnyOrder) {
  const NpyArray array = parse_npy(npy(header("'>c8'", "(2, 2)", "True"), "0aaa0AAA0ccc0CCC0bbb0BBB0ddd0DDD"), "a");
  EXPECT_THAT(array, testing::FieldsAre(Type::F32, ElementsAre(2, 2, 2), "aaa0AAA0bbb0BBB0ccc0CCC0ddd0DDD0", true));
}

TEST_F(Npy, AnyNonzeroByteIsTrue) { EXPECT_EQ(parse_npy(npy(header("'|b1'", "(2,)"), "\7\0"s), "a").bytes, "\1\0"s); }

TEST_F(Npy, RefusesWithTheCause) {
  EXPECT_THAT(parsing("text"), FailsWith("a.npy: this is not a .npy file"));
  EXPECT_THAT(parsing("PK\3\4"), FailsWith(".npz archive"));
  EXPECT_THAT(parsing(npy(header("'|u1'", "()"), "a", 4)), FailsWith("version 4 is not supported"));
  EXPECT_THAT(parsing(npy(header("'<f2'", "()"), "ab")), FailsWith("the element type '<f2' is not supported"));
  EXPECT_THAT(parsing(npy(header("''", "()"), "")), FailsWith("the element type '' is not supported"));
  EXPECT_THAT(parsing(npy(header("[('x', '<f8')]", "()"), "")), FailsWith("records"));
  EXPECT_THAT(parsing(npy(header("'<f8'", "(-1,)"), "")), FailsWith("expected an extent"));
  EXPECT_THAT(parsing(npy(header("'<f8'", "(4294967296, 4294967296)"), "")), FailsWith("overflows"));
  EXPECT_THAT(parsing(npy(header("'<f8'", "(2,)"), "short")), FailsWith("needs 16 bytes of data, but the file has 5"));
  EXPECT_THAT(parsing(npy("{'descr': '<f8'}", "")), FailsWith("expected all of"));
}

TEST_F(Npy, EveryTruncationIsRefused) {
  const std::string file = npy(header("'<f4'", "(2,)"), "12345678");
  for (std::size_t length = 0; length < file.size(); ++length) {
    EXPECT_THAT(parsing(file.substr(0, length)), FailsWith("a.npy: "));
  }
}

}  // namespace
}  // namespace sdfuse::core
