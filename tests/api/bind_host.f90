! Binds each kind of array that Fortran has. It is used in place or refused, and never through a temporary copy.
program bind_host
  use, intrinsic :: iso_c_binding
  use sdfuse
  implicit none
  type cell
    real(c_double) :: p, q
  end type
  type block
    integer :: number
    real(c_double) :: fixed(3)
    real(c_double), allocatable :: field(:)
  end type
  type(cell), target :: cells(3)
  type(block), target :: blocks(2)
  real(c_double), target :: table(3, 4), shifted(-1:1), gain
  real(c_double), allocatable, target :: late(:)
  real(c_double), pointer :: alias(:)
  integer(c_int64_t), target :: extent(1) = 3, stride(1) = 2
  type(sdfuse_program) :: scheme
  type(sdfuse_options) :: options
  type(sdfuse_executable) :: executable
  type(sdfuse_arguments) :: arguments

  call check(scheme%load_fortran([character(40) :: "examples/fortran/showers.F90", "examples/fortran/physics.f90"], &
                                 "showers_run", ["-DUNUSED"]))
  call check(scheme%parse("program p; symbol N; in gain: f64; inout q: f64[N]; map i in 0:N { q[i] = gain * (i + 1) }"))
  call check(scheme%set_layout("q", sdfuse_strided))
  call check(options%set("target", "interp"))
  call check(executable%compile(scheme, options))
  gain = 2
  call check(arguments%bind("gain", gain))

  call refused(arguments%bind("q", cells%q), "'q' is not contiguous")
  call refused(arguments%bind("q", cells%p), "'q' is not contiguous")
  call refused(arguments%bind("q", cells(2:3)%q), "'q' is not contiguous")
  call refused(arguments%bind("q", blocks%fixed(2)), "'q' is not contiguous")
  call refused(arguments%bind("q", table(2, :)), "'q' is not contiguous")
  call refused(arguments%bind("q", shifted(1:-1:-1)), "'q' is not contiguous")
  call refused(arguments%bind("q", table(:2, :)), "'q' is not contiguous")
  alias => cells%q
  call refused(arguments%bind("q", alias), "'q' is not contiguous")
  alias => null()
  call refused(arguments%bind("q", alias), "'q' is not allocated")
  call refused(arguments%bind("q", late), "'q' is not allocated")

  allocate(late(3), blocks(2)%field(3), source=0.0_c_double)
  call run(arguments%bind("q", late))
  call filled(late)
  call run(arguments%bind("q", blocks(2)%field))
  call filled(blocks(2)%field)
  call run(arguments%bind("q", blocks(2)%fixed))
  call filled(blocks(2)%fixed)
  call run(arguments%bind("q", shifted))
  call filled(shifted)
  call run(arguments%bind("q", table(:, 2)))
  call filled(table(:, 2))
  call run(arguments%bind("q", table(:0, 2)))
  call bind_dummy(table(:, 3))
  call filled(table(:, 3))
  alias => table(:, 4)
  call run(arguments%bind("q", alias))
  call filled(table(:, 4))

  cells%p = 7
  cells(1)%q = 2
  call check(arguments%bind("gain", cells(1)%q))
  call run(arguments%bind("q", table(:, 1)))
  call filled(table(:, 1))
  call check(arguments%bind("gain", gain))
  call run(arguments%bind("q", sdfuse_array(c_loc(cells(1)%q), c_loc(extent), c_loc(stride), 1, sdfuse_f64)))
  call filled(cells%q)
  if (any(nint(cells%p) /= 7)) error stop "the other component has changed"

  call arguments%destroy()
  call executable%destroy()
  call options%destroy()
  call scheme%destroy()
  deallocate(late, blocks(2)%field)

contains

  subroutine check(status)
    integer, intent(in) :: status
    if (status /= sdfuse_ok) error stop sdfuse_last_error()
  end subroutine

  subroutine run(status)
    integer, intent(in) :: status
    call check(status)
    call check(executable%run(arguments))
  end subroutine

  subroutine bind_dummy(array)
    real(c_double), target :: array(:)
    call run(arguments%bind("q", array))
  end subroutine

  subroutine filled(array)
    real(c_double), intent(in) :: array(:)
    if (any(nint(array) /= [2, 4, 6])) error stop "the results have not reached the array"
  end subroutine

  subroutine refused(status, cause)
    integer, intent(in) :: status
    character(*), intent(in) :: cause
    if (status /= sdfuse_error) error stop "it was accepted, though " // cause
    if (index(sdfuse_last_error(), cause) == 0) error stop sdfuse_last_error()
  end subroutine
end program
