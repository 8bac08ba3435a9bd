! Loads a program, compiles it and runs it on the first columns of a block.
program host
  use, intrinsic :: iso_c_binding, only: c_double
  use sdfuse
  implicit none
  integer, parameter :: block_size = 8, columns = 3, levels = 2
  real(c_double), target :: water(block_size, levels), ground(block_size)  ! The program's water[K, N] and ground[N].
  type(sdfuse_program) :: scheme
  type(sdfuse_options) :: options
  type(sdfuse_executable) :: executable
  type(sdfuse_arguments) :: arguments
  character(:), allocatable :: key

  call check(scheme%load("fall.sfg"))
  call check(scheme%set_layout("water", sdfuse_row_major))
  call check(options%set("fp", "exact"))
  call check(scheme%cache_key(key, options))
  call check(executable%compile(scheme, options))

  water = 2
  ground = -1
  if (arguments%bind("ground", ground(::2)) /= sdfuse_error) error stop "it took an array with gaps"
  call check(arguments%bind("water", water, extents=[columns, levels]))
  call check(arguments%bind("ground", ground, extents=[columns]))
  if (executable%run(arguments) == sdfuse_ok) error stop "it ran without the share"
  print "(a)", "as expected: " // sdfuse_last_error()
  call check(arguments%set("share", 0.5_c_double))
  call check(executable%run(arguments))
  print "(a, 3f5.1)", key // ": the ground gets", ground(:columns)
  if (any(nint(ground) /= [2, 2, 2, -1, -1, -1, -1, -1]) .or. nint(sum(water)) /= 26) error stop "wrong result"

  call arguments%destroy()
  call executable%destroy()
  call options%destroy()
  call scheme%destroy()

contains

  subroutine check(status)
    integer, intent(in) :: status
    if (status /= sdfuse_ok) error stop sdfuse_last_error()
  end subroutine
end program
