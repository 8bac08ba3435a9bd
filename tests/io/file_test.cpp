#include "io/file.h"

#include <sys/resource.h>

#include <csignal>

#include "io/encoding.h"
#include "io/load.h"
#include "tests/io/resave.h"
#include "tests/io/scratch.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

class Files : public WithFolder {
 protected:
  auto count_files() const { return std::distance(fs::directory_iterator(folder), {}); }
};

TEST_F(Files, FailuresNameTheFileAndTheCause) {
  EXPECT_THAT([&] { read_file(folder / "absent"); }, FailsWith("absent: cannot read: No such file or directory"));
  EXPECT_THAT([&] { read_file(folder); }, FailsWith("cannot read: Is a directory"));
  EXPECT_THAT([&] { replace_file(folder / "no/file", "x"); }, FailsWith("no/file: cannot write: No such file"));
  EXPECT_THAT([&] { replace_file(folder, "x"); }, FailsWith("cannot write: Is a directory"));
}

TEST_F(Files, GzipIsRecognisedByContent) {
  const std::string text(300000, 'x');
  replace_file(folder / "plain.txt", gzipped(text) + gzipped("!") + "\0\0"s);
  EXPECT_EQ(read_document(folder / "plain.txt"), text + "!");
}

TEST_F(Files, DamagedGzipIsRefused) {
  std::string packed = gzipped("some text to pack");
  for (std::size_t length = 2; length < packed.size(); ++length) {
    EXPECT_THAT([&] { decode_document(packed.substr(0, length), "f"); }, FailsWith("f: the gzip data is cut off"));
  }
  packed[packed.size() - 6] ^= 1;
  EXPECT_THAT([&] { decode_document(packed, "f"); }, FailsWith("f: the gzip data is damaged"));
}

TEST_F(Files, TheLimitHoldsBeforeAndAfterDecompression) {
  const std::string packed = gzipped(std::string(1000, 'x'));
  EXPECT_EQ(decode_document(packed, "f", 1000).size(), 1000);
  EXPECT_THAT([&] { decode_document(packed, "f", 999); }, FailsWith("f: the content is larger than the limit of 999"));
  replace_file(folder / "packed", packed);
  EXPECT_THAT([&] { read_file(folder / "packed", 5); }, FailsWith("limit of 5 bytes"));
}

TEST(Encodings, AllBecomeUtf8) {
  const std::string expected = "{é€😀";
  EXPECT_EQ(decode_document("\xef\xbb\xbf" + expected, "f"), expected);
  for (const bool big_endian : {false, true}) {
    for (const std::string& bytes : {wide_bytes(u"\ufeff{é€😀"s, big_endian), wide_bytes(u"{é€😀"s, big_endian),
                                     wide_bytes(U"\ufeff{é€😀"s, big_endian), wide_bytes(U"{é€😀"s, big_endian)}) {
      EXPECT_EQ(decode_document(bytes, "f"), expected);
    }
  }
  EXPECT_THAT([] { decode_document("\xff\xfe{", "f"); }, FailsWith("cut off"));
  EXPECT_THAT([] { decode_document("\xff\xfe\x01\xdc", "f"); },
              FailsWith("UTF-16 text has no valid character at byte 2"));
}

TEST_F(Files, ReplacingKeepsLinksAndPermissions) {
  replace_file(folder / "real", "old");
  fs::permissions(folder / "real", fs::perms::owner_all);
  fs::create_symlink("real", folder / "link");
  replace_file(folder / "link", "new");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(read_file(folder / "real"), "new");
  EXPECT_EQ(fs::status(folder / "real").permissions(), fs::perms::owner_all);
  EXPECT_EQ(count_files(), 2);
}

TEST_F(Files, AFailedWriteLeavesTheOldFile) {
  replace_file(folder / "file", "old");
  const std::string content(100, 'x');
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{10, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  std::string message;
  try {
    replace_file(folder / "file", content);
  } catch (const Error& error) {
    message = error.what();
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(message, testing::EndsWith("file: cannot write: File too large"));
  EXPECT_EQ(read_file(folder / "file"), "old");
  EXPECT_EQ(count_files(), 1);
}

TEST_F(Files, ABatchReplacesAllOrNone) {
  replace_file(folder / "first", "old");
  {
    FileBatch batch;
    batch.add(folder / "first", "new");
    EXPECT_THAT([&] { batch.add(folder / std::string(300, 'x'), "new"); }, FailsWith("File name too long"));
  }
  EXPECT_EQ(read_file(folder / "first"), "old");
  EXPECT_EQ(count_files(), 1);
}

TEST_F(Files, AnInterruptTakesEffectOnceTheUnfinishedFilesAreGone) {
  static volatile std::sig_atomic_t interrupts = 0;
  interrupts = 0;
  const auto handler = std::signal(SIGINT, [](int) { interrupts = 1; });
  {
    FileBatch batch;
    batch.add(folder / "first", "new");
    std::raise(SIGINT);
    EXPECT_THAT([&] { batch.add(folder / "second", "new"); }, FailsWith("interrupted"));
    EXPECT_EQ(interrupts, 0);
  }
  std::signal(SIGINT, handler);
  EXPECT_EQ(interrupts, 1);
  EXPECT_EQ(count_files(), 0);
}

TEST(Load, SaysWhatAForeignFileIsNot) {
  EXPECT_THAT([] { load_program_from(" \n", "f"); }, FailsWith("f: the file is empty"));
  EXPECT_THAT([] { load_program_from("\177ELF\1\0"s, "f"); }, FailsWith("f: this is binary data"));
  EXPECT_THAT([] { load_program_from(R"({"type": 3})", "f"); }, FailsWith("f: this JSON is no program"));
  EXPECT_THAT([] { load_program_from("[1]", "f"); }, FailsWith("f: this JSON is no program"));
}

TEST(Load, Validates) {
  const std::string json = R"({"format": "sdfuse", "version": 1, "name": "p", "body": {"nodes": [{"kind": "break"}]}})";
  EXPECT_THAT([&] { load_program_from(json, "f.json"); }, testing::AllOf(FailsWith("f.json: "), FailsWith("break")));
}

}  // namespace
}  // namespace sdfuse::core
