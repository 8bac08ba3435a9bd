#include "sdfuse/c_api.h"

#include <cstdlib>
#include <cstring>

#include "sdfuse/sdfuse.h"

struct sdfuse_program {
  sdfuse::Program value;
};
struct sdfuse_options {
  sdfuse::Options value;
};
struct sdfuse_executable {
  sdfuse::Executable value;
};
struct sdfuse_arguments {
  sdfuse::Arguments value;
};

namespace {

using sdfuse::Error;

static_assert(SDFUSE_U8 == static_cast<int>(sdfuse::Type::U8) && SDFUSE_F64 == static_cast<int>(sdfuse::Type::F64));
static_assert(SDFUSE_COLUMN_MAJOR == static_cast<int>(sdfuse::Layout::ColumnMajor));

thread_local std::string last_error;

sdfuse_status fail(sdfuse_status status, const char* message) noexcept {
  try {
    last_error = message;
  } catch (const std::bad_alloc&) {
    last_error.clear();
  }
  return status;
}

template <typename Work>
sdfuse_status guarded(const Work& work) noexcept {
  try {
    work();
    return SDFUSE_OK;
  } catch (const Error& error) {
    return fail(SDFUSE_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    return fail(SDFUSE_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return fail(SDFUSE_INTERNAL_ERROR, error.what());
  } catch (...) {
    return fail(SDFUSE_INTERNAL_ERROR, "a callback has thrown an exception");
  }
}

template <typename T>
T* required(T* pointer, const char* what) {
  if (pointer == nullptr) throw Error(std::string(what) + " is NULL");
  return pointer;
}

const sdfuse::Program& of(const sdfuse_program* program) { return required(program, "the program")->value; }
const sdfuse::Executable& of(const sdfuse_executable* built) { return required(built, "the executable")->value; }
sdfuse::Arguments& of(sdfuse_arguments* arguments) { return required(arguments, "the set of arguments")->value; }
sdfuse::Options of(const sdfuse_options* options) { return options != nullptr ? options->value : sdfuse::Options(); }
std::string name_in(const char* name) { return required(name, "the name"); }

sdfuse::SourceLanguage language_of(int language) {
  static_assert(SDFUSE_FROM_FORTRAN == static_cast<int>(sdfuse::SourceLanguage::Fortran));
  if (language < SDFUSE_AS_THE_FILE_SHOWS || language > SDFUSE_FROM_FORTRAN)
    throw Error("the source language is unknown");
  return static_cast<sdfuse::SourceLanguage>(language);
}

/// Sets `*result` to `make()`, or to NULL if that fails.
template <typename Result, typename Make>
sdfuse_status giving(Result** result, const Make& make) noexcept {
  return guarded([&] {
    *required(result, "the place for the result") = nullptr;
    if constexpr (std::is_same_v<Result, char>) {
      *result = strdup(make().c_str());
      if (*result == nullptr) throw std::bad_alloc();
    } else {
      *result = new Result{make()};  // NOLINT(bugprone-unhandled-exception-at-new): `guarded` catches it.
    }
  });
}

sdfuse::ArrayView view_of(const std::string& name, const sdfuse_array& array) {
  const bool has_shape = array.rank == 0 || (array.rank > 0 && array.shape != nullptr);
  if (!has_shape || array.type < SDFUSE_BOOL || array.type > SDFUSE_F64) {
    throw Error("the argument '" + name + (has_shape ? "' has an unknown type" : "' has no shape"));
  }
  if ((array.flags & ~(SDFUSE_ON_DEVICE | SDFUSE_READ_ONLY)) != 0)
    throw Error("the argument '" + name + "' has an unknown flag");
  return {array.data,
          static_cast<sdfuse::Type>(array.type),
          {array.shape, array.shape + array.rank},
          {array.strides, array.strides + (array.strides != nullptr ? array.rank : 0)},
          (array.flags & SDFUSE_ON_DEVICE) != 0,
          (array.flags & SDFUSE_READ_ONLY) != 0};
}

void call(const std::string& name, sdfuse_function function, void* context,
          const std::vector<sdfuse::ArrayView>& views) {
  std::vector<sdfuse_array> arrays;
  arrays.reserve(views.size());
  for (const sdfuse::ArrayView& view : views) {
    arrays.push_back({view.data, view.shape.data(), view.strides.data(), static_cast<int>(view.shape.size()),
                      static_cast<int>(view.type),
                      (view.on_device ? SDFUSE_ON_DEVICE : 0) | (view.read_only ? SDFUSE_READ_ONLY : 0)});
  }
  if (const int status = function(context, arrays.data(), static_cast<int>(arrays.size()))) {
    throw Error("the function '" + name + "' has returned " + std::to_string(status));
  }
}

}  // namespace

const char* sdfuse_version() { return sdfuse::version(); }
const char* sdfuse_last_error() { return last_error.c_str(); }
sdfuse_status sdfuse_fail(const char* message) { return fail(SDFUSE_ERROR, message != nullptr ? message : ""); }
void sdfuse_text_free(char* text) { std::free(text); }

sdfuse_status sdfuse_options_create(sdfuse_options** options) {
  return giving(options, [] { return sdfuse::Options(); });
}

void sdfuse_options_destroy(sdfuse_options* options) { delete options; }

sdfuse_status sdfuse_options_set(sdfuse_options* options, const char* key, const char* value) {
  return guarded([&] {
    set_option(required(options, "the set of options")->value, required(key, "the key"), required(value, "the value"));
  });
}

sdfuse_status sdfuse_options_set_veto(sdfuse_options* options, sdfuse_veto veto, void* context) {
  return guarded([&] {
    auto& held = required(options, "the set of options")->value.veto;
    held = nullptr;
    if (veto == nullptr) return;
    held = [=](const sdfuse::Proposal& fusion) {
      const sdfuse_proposal proposal{fusion.rule.c_str(), fusion.message.c_str(), fusion.nodes.data(),
                                     static_cast<int>(fusion.nodes.size()), fusion.bytes};
      return veto(context, &proposal) != 0;
    };
  });
}

sdfuse_status sdfuse_program_load(const char* file, sdfuse_program** program) {
  return sdfuse_program_load_as(file, SDFUSE_AS_THE_FILE_SHOWS, program);
}

sdfuse_status sdfuse_program_parse(const char* bytes, size_t length, sdfuse_program** program) {
  return sdfuse_program_parse_as(bytes, length, SDFUSE_AS_THE_FILE_SHOWS, program);
}

sdfuse_status sdfuse_program_load_as(const char* file, int language, sdfuse_program** program) {
  return giving(program,
                [&] { return sdfuse::Program::load_as(required(file, "the file's name"), language_of(language)); });
}

sdfuse_status sdfuse_program_parse_as(const char* bytes, size_t length, int language, sdfuse_program** program) {
  return giving(program, [&] {
    return sdfuse::Program::parse_as({required(bytes, "the text"), length}, "<memory>", language_of(language));
  });
}

sdfuse_status sdfuse_program_load_fortran(const char* const* files, const char* entry, const char* const* flags,
                                          sdfuse_program** program) {
  return giving(program, [&] {
    sdfuse::FortranSources sources{.entry = entry != nullptr ? entry : ""};
    for (required(files, "the list of files"); *files != nullptr; ++files) sources.files.emplace_back(*files);
    for (; flags != nullptr && *flags != nullptr; ++flags) sources.flags.emplace_back(*flags);
    return load_fortran(sources);
  });
}

void sdfuse_program_destroy(sdfuse_program* program) { delete program; }

sdfuse_status sdfuse_program_save(const sdfuse_program* program, const char* file) {
  return guarded([&] { of(program).save(required(file, "the file's name")); });
}

sdfuse_status sdfuse_program_to_text(const sdfuse_program* program, char** text) {
  return giving(text, [&] { return of(program).to_text(); });
}

sdfuse_status sdfuse_program_with_layout(const sdfuse_program* program, const char* argument, int layout,
                                         sdfuse_program** result) {
  return giving(result, [&] {
    if (layout < SDFUSE_ROW_MAJOR || layout > SDFUSE_STRIDED)
      throw Error("there is no layout " + std::to_string(layout));
    return of(program).with_layout(name_in(argument), static_cast<sdfuse::Layout>(layout));
  });
}

sdfuse_status sdfuse_program_in_place(const sdfuse_program* program, const char* argument, const char* other,
                                      sdfuse_program** result) {
  return giving(result, [&] { return of(program).in_place(name_in(argument), name_in(other)); });
}

sdfuse_status sdfuse_describe(const sdfuse_program* program, char** json) {
  return giving(json, [&] { return describe(of(program)); });
}

sdfuse_status sdfuse_dataflow(const sdfuse_program* program, char** json) {
  return giving(json, [&] { return to_json(dataflow(of(program))); });
}

sdfuse_status sdfuse_effects(const sdfuse_program* program, int node, char** json) {
  return giving(json, [&] { return to_json(effects(of(program), node)); });
}

sdfuse_status sdfuse_dependences(const sdfuse_program* program, int first, int second, char** json) {
  return giving(json, [&] { return to_json(dependences(of(program), first, second)); });
}

sdfuse_status sdfuse_why_not_fuse(const sdfuse_program* program, int first, int second, const sdfuse_options* options,
                                  char** json) {
  return giving(json, [&] { return to_json(why_not_fuse(of(program), first, second, of(options))); });
}

sdfuse_status sdfuse_explain(const sdfuse_program* program, const sdfuse_options* options, char** json) {
  return giving(json, [&] { return to_json(explain(of(program), of(options))); });
}

sdfuse_status sdfuse_optimize(const sdfuse_program* program, const sdfuse_options* options, sdfuse_program** result) {
  return giving(result, [&] { return optimize(of(program), of(options)); });
}

sdfuse_status sdfuse_cache_key(const sdfuse_program* program, const sdfuse_options* options, char** key) {
  return giving(key, [&] { return cache_key(of(program), of(options)); });
}

sdfuse_status sdfuse_emit(const sdfuse_program* program, const sdfuse_options* options, const char* folder,
                          int with_fortran) {
  return guarded(
      [&] { save(emit(of(program), of(options)), required(folder, "the folder's name"), with_fortran != 0); });
}

sdfuse_status sdfuse_compile(const sdfuse_program* program, const sdfuse_options* options,
                             sdfuse_executable** executable) {
  return giving(executable, [&] { return sdfuse::Executable(of(program), of(options)); });
}

void sdfuse_executable_destroy(sdfuse_executable* executable) { delete executable; }

sdfuse_status sdfuse_arguments_create(sdfuse_arguments** arguments) {
  return giving(arguments, [] { return sdfuse::Arguments(); });
}

void sdfuse_arguments_destroy(sdfuse_arguments* arguments) { delete arguments; }

sdfuse_status sdfuse_arguments_bind(sdfuse_arguments* arguments, const char* name, const sdfuse_array* array) {
  return guarded([&] {
    const std::string argument = name_in(name);
    of(arguments).bind(argument, view_of(argument, *required(array, "the array")));
  });
}

sdfuse_status sdfuse_arguments_set_integer(sdfuse_arguments* arguments, const char* name, int64_t value) {
  return guarded([&] { of(arguments).set(name_in(name), value); });
}

sdfuse_status sdfuse_arguments_set_real(sdfuse_arguments* arguments, const char* name, double value) {
  return guarded([&] { of(arguments).set(name_in(name), value); });
}

sdfuse_status sdfuse_arguments_set_function(sdfuse_arguments* arguments, const char* name, sdfuse_function function,
                                            void* context) {
  return guarded([&] {
    required(function, "the function");
    of(arguments).set_function(name_in(name), [=, called = name_in(name)](const std::vector<sdfuse::ArrayView>& views) {
      call(called, function, context, views);
    });
  });
}

sdfuse_status sdfuse_arguments_set_workspace(sdfuse_arguments* arguments, void* workspace, size_t bytes) {
  return guarded([&] { of(arguments).set_workspace(workspace, bytes); });
}

sdfuse_status sdfuse_arguments_set_stream(sdfuse_arguments* arguments, void* stream, void* blas) {
  return guarded([&] { of(arguments).set_stream(stream, blas); });
}

sdfuse_status sdfuse_workspace_size(const sdfuse_executable* executable, sdfuse_arguments* arguments, size_t* bytes) {
  return guarded([&] { *required(bytes, "the place for the result") = of(executable).workspace_size(of(arguments)); });
}

sdfuse_status sdfuse_run(const sdfuse_executable* executable, sdfuse_arguments* arguments) {
  return guarded([&] { of(executable).run(of(arguments)); });
}
