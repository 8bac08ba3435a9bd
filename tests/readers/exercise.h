#pragma once

#include <string_view>

// What each reader owes to any bytes: a result that survives saving and loading, or an Error that names the file.
// These return whether the bytes were accepted, and throw if the reader did anything else.
namespace sdfuse::core {

/// Also goes through gzip and the encodings.
bool exercise_text(std::string_view bytes);
/// sdfuse JSON or a DaCe SDFG, as the content says.
bool exercise_json(std::string_view bytes);
/// A Fortran source, a NUL, and what gfortran has dumped of it. Each routine in that is lowered.
bool exercise_fortran(std::string_view bytes);
bool exercise_npy(std::string_view bytes);

}  // namespace sdfuse::core
