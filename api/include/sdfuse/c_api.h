#pragma once

/* The C interface, over the C++ one: see docs/c-and-fortran.md.
 *
 * No exception leaves a function. One that fails has changed nothing, except that a run may have begun, and has set its
 * results to NULL. Each *_destroy and sdfuse_text_free accepts NULL, and a NULL for options means the defaults. */
#include <stddef.h>  // NOLINT(modernize-deprecated-headers)
#include <stdint.h>  // NOLINT(modernize-deprecated-headers)

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

typedef enum sdfuse_status {
  SDFUSE_OK = 0,
  SDFUSE_ERROR = 1, /* Bad input, or a request that cannot be met. */
  SDFUSE_OUT_OF_MEMORY = 2,
  SDFUSE_INTERNAL_ERROR = 3
} sdfuse_status;

/* An int that holds one of these is passed wherever a type, a layout or a source language is wanted. */
enum {
  SDFUSE_BOOL = 0,
  SDFUSE_I8 = 1,
  SDFUSE_I16 = 2,
  SDFUSE_I32 = 3,
  SDFUSE_I64 = 4,
  SDFUSE_U8 = 5,
  SDFUSE_U16 = 6,
  SDFUSE_U32 = 7,
  SDFUSE_U64 = 8,
  SDFUSE_F32 = 9,
  SDFUSE_F64 = 10
};
enum { SDFUSE_ROW_MAJOR = 0, SDFUSE_COLUMN_MAJOR = 1, SDFUSE_STRIDED = 2 };
enum { SDFUSE_AS_THE_FILE_SHOWS = 0, SDFUSE_FROM_PYTHON = 1, SDFUSE_FROM_FORTRAN = 2 };
/* The flags of an array. */
enum { SDFUSE_ON_DEVICE = 1, SDFUSE_READ_ONLY = 2 };

typedef struct sdfuse_program sdfuse_program;
typedef struct sdfuse_options sdfuse_options;
typedef struct sdfuse_executable sdfuse_executable;
typedef struct sdfuse_arguments sdfuse_arguments;

typedef struct sdfuse_array {
  void* data;
  const int64_t* shape;
  const int64_t* strides; /* In elements. NULL means dense and row-major. */
  int rank;
  int type;
  int flags;
} sdfuse_array;

const char* sdfuse_version(void);
/* The message of this thread's last failure. It is good until the next. */
const char* sdfuse_last_error(void);
/* Makes this the last failure and returns SDFUSE_ERROR, for layers over this interface. */
sdfuse_status sdfuse_fail(const char* message);
/* For each `char**` result. */
void sdfuse_text_free(char* text);

/* Options */

sdfuse_status sdfuse_options_create(sdfuse_options** options);
void sdfuse_options_destroy(sdfuse_options* options);
/* The keys are target, arch, optimize, fp, define, size, disable, assume, independent, choices, block, max-registers,
 * check-resources, allow-foreign-source, cpu, caches, flags and blas, with values as on the command line, such as
 * "cuda", "N=100" or "32,8". A switch takes "0" or "1". */
sdfuse_status sdfuse_options_set(sdfuse_options* options, const char* key, const char* value);
/* Later releases may add fields at the end. */
typedef struct sdfuse_proposal {
  const char* rule;
  const char* message;
  const int* nodes;
  int node_count;
  double bytes;
} sdfuse_proposal;
/* Returns nonzero to forbid the fusion. */
typedef int (*sdfuse_veto)(void* context, const sdfuse_proposal* proposal);
sdfuse_status sdfuse_options_set_veto(sdfuse_options* options, sdfuse_veto veto, void* context);

/* Programs, which are immutable */

sdfuse_status sdfuse_program_load(const char* file, sdfuse_program** program);
sdfuse_status sdfuse_program_parse(const char* bytes, size_t length, sdfuse_program** program);
/* Both again, for a DaCe graph that does not show its source language. */
sdfuse_status sdfuse_program_load_as(const char* file, int language, sdfuse_program** program);
sdfuse_status sdfuse_program_parse_as(const char* bytes, size_t length, int language, sdfuse_program** program);
/* A Fortran routine with all that it calls. `entry` may be NULL or empty if no other procedure calls it. `flags` are
   arguments for gfortran, such as -IDIR and -DMACRO. Both lists end with NULL, and `flags` may itself be NULL. */
sdfuse_status sdfuse_program_load_fortran(const char* const* files, const char* entry, const char* const* flags,
                                          sdfuse_program** program);
void sdfuse_program_destroy(sdfuse_program* program);
sdfuse_status sdfuse_program_save(const sdfuse_program* program, const char* file);
sdfuse_status sdfuse_program_to_text(const sdfuse_program* program, char** text);
sdfuse_status sdfuse_program_with_layout(const sdfuse_program* program, const char* argument, int layout,
                                         sdfuse_program** result);
/* For one array as both arguments; `other` leaves the interface. sdfuse_run does this by itself. */
sdfuse_status sdfuse_program_in_place(const sdfuse_program* program, const char* argument, const char* other,
                                      sdfuse_program** result);

/* Queries, which answer in JSON */

sdfuse_status sdfuse_describe(const sdfuse_program* program, char** json);
sdfuse_status sdfuse_dataflow(const sdfuse_program* program, char** json);
sdfuse_status sdfuse_effects(const sdfuse_program* program, int node, char** json);
sdfuse_status sdfuse_dependences(const sdfuse_program* program, int first, int second, char** json);
/* The answer is `null` if they may fuse. */
sdfuse_status sdfuse_why_not_fuse(const sdfuse_program* program, int first, int second, const sdfuse_options* options,
                                  char** json);
sdfuse_status sdfuse_explain(const sdfuse_program* program, const sdfuse_options* options, char** json);

/* Optimizing and compiling */

sdfuse_status sdfuse_optimize(const sdfuse_program* program, const sdfuse_options* options, sdfuse_program** result);
sdfuse_status sdfuse_cache_key(const sdfuse_program* program, const sdfuse_options* options, char** key);
sdfuse_status sdfuse_emit(const sdfuse_program* program, const sdfuse_options* options, const char* folder,
                          int with_fortran);
sdfuse_status sdfuse_compile(const sdfuse_program* program, const sdfuse_options* options,
                             sdfuse_executable** executable);
void sdfuse_executable_destroy(sdfuse_executable* executable);

/* Calls */

sdfuse_status sdfuse_arguments_create(sdfuse_arguments** arguments);
void sdfuse_arguments_destroy(sdfuse_arguments* arguments);
/* The elements stay the caller's. The shape and the strides are copied. */
sdfuse_status sdfuse_arguments_bind(sdfuse_arguments* arguments, const char* name, const sdfuse_array* array);
/* For a symbol or a scalar input. */
sdfuse_status sdfuse_arguments_set_integer(sdfuse_arguments* arguments, const char* name, int64_t value);
sdfuse_status sdfuse_arguments_set_real(sdfuse_arguments* arguments, const char* name, double value);
/* What a `call` of this name runs. It gets values as arrays of rank 0, and returns nonzero to end the run in error. */
typedef int (*sdfuse_function)(void* context, const sdfuse_array* arguments, int count);
sdfuse_status sdfuse_arguments_set_function(sdfuse_arguments* arguments, const char* name, sdfuse_function function,
                                            void* context);
sdfuse_status sdfuse_arguments_set_workspace(sdfuse_arguments* arguments, void* workspace, size_t bytes);
/* A cudaStream_t, and for matrix products a cublasHandle_t, or NULL for sdfuse's own. */
sdfuse_status sdfuse_arguments_set_stream(sdfuse_arguments* arguments, void* stream, void* blas);

sdfuse_status sdfuse_workspace_size(const sdfuse_executable* executable, sdfuse_arguments* arguments, size_t* bytes);
sdfuse_status sdfuse_run(const sdfuse_executable* executable, sdfuse_arguments* arguments);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
