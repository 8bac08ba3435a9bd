/* Loads a program and runs it on an array with padded rows. */
#include <sdfuse/c_api.h>
#include <stdio.h>
#include <stdlib.h>

static void check(sdfuse_status status) {
  if (status == SDFUSE_OK) return;
  fprintf(stderr, "%s\n", sdfuse_last_error());
  exit(1);
}

int main(void) {
  sdfuse_program* dense = NULL;
  sdfuse_program* padded = NULL;
  sdfuse_options* options = NULL;
  sdfuse_executable* executable = NULL;
  check(sdfuse_program_load("fall.sfg", &dense));
  check(sdfuse_program_with_layout(dense, "water", SDFUSE_ROW_MAJOR, &padded));
  check(sdfuse_options_create(&options));
  check(sdfuse_options_set(options, "fp", "exact"));
  check(sdfuse_compile(padded, options, &executable));

  double water[2][4] = {{2, 4, 6, -1}, {8, 10, 12, -1}};
  double ground[3] = {0};
  const int64_t shape[] = {2, 3};
  const int64_t strides[] = {4, 1};
  sdfuse_arguments* arguments = NULL;
  check(sdfuse_arguments_create(&arguments));
  check(sdfuse_arguments_bind(arguments, "water", &(sdfuse_array){water, shape, strides, 2, SDFUSE_F64, 0}));
  check(sdfuse_arguments_bind(arguments, "ground", &(sdfuse_array){ground, shape + 1, NULL, 1, SDFUSE_F64, 0}));
  check(sdfuse_arguments_set_real(arguments, "share", 0.5));
  check(sdfuse_run(executable, arguments));
  printf("the ground gets %g, %g and %g\n", ground[0], ground[1], ground[2]);

  sdfuse_arguments_destroy(arguments);
  sdfuse_executable_destroy(executable);
  sdfuse_options_destroy(options);
  sdfuse_program_destroy(padded);
  sdfuse_program_destroy(dense);
  return ground[2] == 9 && water[1][0] == 4 && water[0][3] == -1 ? 0 : 1;
}
