#include "tests/readers/exercise.h"

#include <optional>
#include <string>

#include "io/encoding.h"
#include "io/fortran/import.h"
#include "io/json/json.h"
#include "io/load.h"
#include "io/npy/npy.h"
#include "io/text/text.h"

namespace sdfuse::core {
namespace {

constexpr const char* kName = "input";
// Less than the real limit, which a few bytes of gzip would spend seconds on reaching.
constexpr std::size_t kLongestText = std::size_t{1} << 20;

template <typename Read>
auto unless_refused(const Read& read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(kName)) return std::nullopt;
    throw InternalError(std::string("a refusal does not name the file: ") + error.what());
  }
}

void require_stable(const std::string& saved, std::string (*save)(const Program&)) {
  const std::string again = save(load_program_from(saved, "saved"));
  if (again != saved) throw InternalError("this:\n" + saved + "\nreads back as:\n" + again);
}

bool survives_saving(const std::optional<Program>& program) {
  if (!program) return false;
  require_stable(to_text(*program), to_text);
  require_stable(to_json(*program), to_json);
  return true;
}

}  // namespace

bool exercise_text(std::string_view bytes) {
  return survives_saving(
      unless_refused([&] { return parse_text(decode_document(std::string(bytes), kName, kLongestText), kName); }));
}

bool exercise_json(std::string_view bytes) {
  return survives_saving(unless_refused([&] { return load_program_from(std::string(bytes), kName); }));
}

bool exercise_fortran(std::string_view bytes) {
  const std::string_view text = bytes.substr(0, bytes.find('\0'));
  const auto source = unless_refused([&] {
    const auto nowhere = [](const std::string&) { return std::optional<fortran::IncludedFile>(); };
    return fortran::Source(text, kName, kName, {.is_fixed = text.starts_with('C')}, nowhere);
  });
  if (!source) return false;
  source->modules();
  fortran::Units units;
  units.add(bytes.substr(std::min(text.size() + 1, bytes.size())), *source, 0);
  bool is_accepted = false;
  for (const fortran::Scope* procedure : units.procedures()) {
    try {
      is_accepted = survives_saving(fortran::lower_units(units, procedure->name, kName).program);
    } catch (const Error& error) {
      // The preprocessor's markers may name any file.
      if (std::string_view(error.what()).starts_with("saved")) throw InternalError(error.what());
    }
  }
  return is_accepted;
}

bool exercise_npy(std::string_view bytes) {
  const std::optional<NpyArray> array = unless_refused([&] { return parse_npy(std::string(bytes), kName); });
  if (!array) return false;
  auto size = static_cast<std::size_t>(size_of(array->type));
  for (const std::int64_t extent : array->shape) size *= static_cast<std::size_t>(extent);
  if (size != array->bytes.size()) throw InternalError("an array's bytes do not match its shape");
  return true;
}

}  // namespace sdfuse::core
