! Calls the code that `sdfuse emit --fortran` has written.
program emitted
  use, intrinsic :: iso_c_binding
  use fall_interface
  implicit none
  integer(c_int64_t), parameter :: columns = 3, levels = 2
  real(c_double) :: water(columns, levels), ground(columns)

  water = 2
  ground = 0
  if (fall_workspace_size(levels, columns) /= 0) error stop "fusion has left a temporary array"
  if (fall_run(0.5_c_double, water, ground, levels, columns, c_null_ptr) /= 0) error stop "the sizes were refused"
  print "(a, 3f5.1)", "the ground gets", ground
  if (any(nint(ground) /= 2) .or. any(nint(water) /= 1)) error stop "wrong result"
end program
