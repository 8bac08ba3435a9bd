#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "sdfuse/error.h"
#include "sdfuse/options.h"

#pragma GCC visibility push(default)
namespace sdfuse {

enum class Type : std::uint8_t { Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64 };

/// Elements that the program does not write keep their values, so Out only says that it needs none of them.
enum class Role : std::uint8_t { In, Out, InOut };

/// Which strides of an array each call gives.
enum class Layout : std::uint8_t {
  RowMajor,     ///< All but the last, which is 1. So the rows may be padded.
  ColumnMajor,  ///< All but the first, which is 1.
  Strided,      ///< All.
};

/// What a DaCe graph was made from, which decides what its `/`, `%` and `round` mean. Other formats ignore it.
enum class SourceLanguage : std::uint8_t { AsTheFileShows, Python, Fortran };

struct Parameter {
  std::string name;
  Type type = Type::F64;
  std::vector<std::string> shape;  ///< Expressions in the program's symbols. Empty for a scalar.
  Role role = Role::In;
  std::vector<std::string> strides;  ///< In elements. Empty means dense and row-major.
  bool is_complex = false;           ///< The last dimension, of 2, holds a real and an imaginary part.
};

/// A valid, immutable graph. Copies are cheap, and threads may share one.
class Program {
 public:
  /// Reads sdfuse text, sdfuse JSON or a DaCe SDFG, plain or gzipped, recognised by content. `-` is standard input.
  /// A file that is named as Fortran goes to load_fortran.
  static Program load(const std::filesystem::path& file);
  /// The same for such a file's bytes. `name` stands for the file in messages.
  static Program parse(std::string bytes, const std::string& name = "<memory>");
  /// Both again, for a DaCe graph that does not show its source language.
  static Program load_as(const std::filesystem::path& file, SourceLanguage language);
  static Program parse_as(std::string bytes, const std::string& name, SourceLanguage language);
  /// What reading the file found that the user should know. A program that is derived from this one has none.
  const std::vector<std::string>& warnings() const;

  const std::string& name() const;
  const std::vector<std::string>& symbols() const;
  std::vector<Parameter> parameters() const;

  /// The same program for an argument in another layout. Each stride that this leaves open is a new symbol,
  /// which parameters() names and a call infers from the array.
  Program with_layout(const std::string& argument, Layout layout) const;
  /// The same program for one array as both arguments. `other` leaves the interface. Executable does this by itself.
  Program in_place(const std::string& argument, const std::string& other) const;

  std::string to_text() const;
  std::string to_json() const;
  /// In the format that the extension names: `.sfg`, `.json` or DaCe's `.sdfg`. The file is replaced whole or left as
  /// it was.
  void save(const std::filesystem::path& file) const;

 private:
  friend struct Internals;
  struct Data;
  explicit Program(std::shared_ptr<const Data> data);

  std::shared_ptr<const Data> data_;
};

/// The program after fusion and storage shrinking, not yet mapped to threads.
Program optimize(const Program& program, const Options& options = {});

/// Equal in every process for one release of sdfuse, one program and one set of options, whatever the program's file is
/// called. Code for equal keys differs at most in its comments. The key cannot take Options::veto into account.
std::string cache_key(const Program& program, const Options& options = {});

}  // namespace sdfuse
#pragma GCC visibility pop
