! Each routine is refused at the line that says so, with those words.
module shared_state
  implicit none
  real, allocatable :: field(:)
  type shape
    real :: size
  contains
    procedure :: area
  end type
  type holder
    real, allocatable :: values(:)
  end type
contains
  real function area(self)
    class(shape), intent(in) :: self
    area = self%size
  end function

  subroutine bound_procedure(item, y)
    class(shape), intent(in) :: item
    real :: y
    y = item%area()  ! refused: a procedure that is bound to a polymorphic object
  end subroutine

  subroutine allocation(n)
    integer :: n
    allocate (field(n))  ! refused: allocation of anything but a local variable
  end subroutine

  subroutine arrays_in_arrays(items, y)
    type(holder) :: items(2)
    real :: y
    y = items(1)%values(1)  ! refused: 'values' in the caller's array of records
  end subroutine

  subroutine writing_to_records(items)
    type(shape) :: items(2)
    items(1)%size = 0  ! refused: writing to 'size' in the caller's array of records
  end subroutine

  recursive subroutine recursion(n)
    integer :: n
    if (n > 0) call recursion(n - 1)  ! refused: the recursion of 'recursion'
  end subroutine

  function array_result(y)
    real :: y, array_result(2)
    array_result = y  ! refused: an entry whose result is no number
  end function
end module

subroutine output(y)
  y = 1
  print *, y  ! refused: 'print' is not supported where every call reaches it
end

subroutine input(y)
  read (5, *) y  ! refused: 'read' is not supported where every call reaches it
end

subroutine stopping(y)
  y = 1
  stop  ! refused: 'stop' is not supported where every call reaches it
end

subroutine missing_subroutine(y)
  call elsewhere(y)  ! refused: the call of 'elsewhere', which no file that was given defines
end

subroutine missing_function(y)
  y = unknown(y)  ! refused: the function 'unknown' cannot be inlined
end

subroutine intrinsic_subroutine(y)
  call random_number(y)  ! refused: the call of an intrinsic subroutine
end

subroutine unknown_intrinsic(y)
  y = spacing(y)  ! refused: the intrinsic function 'spacing'
end

subroutine complex_numbers(y)
  complex :: z
  z = y  ! refused: complex
  y = abs(z)
end

subroutine wide_reals(y)
  real(16) :: z
  z = y  ! refused: a number of kind 16
end

subroutine common_block(y)
  common /constants/ g
  y = g  ! refused: 'g' in a common block
end

subroutine equivalent(y)
  equivalence (z, k)
  k = 1  ! refused: 'k' in an equivalence
  y = z
end

subroutine state(y)
  real :: total = 0
  total = total + y  ! refused: 'total' may keep a value from the call before
  y = total
end

subroutine procedure_argument(f, y)
  external f
  y = f(y)  ! refused: the function 'f' cannot be inlined
end

subroutine jump_into_a_branch(y)
  if (y > 1) goto 10  ! refused: a jump into a construct or a loop
  if (y > 0) then
10  y = 2
  end if
end

subroutine real_counter(y)
  do z = 1, 3  ! refused: a loop whose variable is no integer
    y = y + z
  end do
end

subroutine chosen_pointer(y, z)
  real, target :: y, z
  real, pointer :: p
  p => y
  if (z > 0) p => z  ! refused: pointing 'p' at a target that depends on the path taken
  p = 1
end

subroutine two_shapes(y, n)
  real, allocatable :: t(:)
  allocate (t(n))
  deallocate (t)
  allocate (t(2 * n))  ! refused: allocating 't' with several shapes
end

subroutine overlapping_forall(y)
  real :: y(5)
  forall (i = 2:5) y(i) = y(i - 1)  ! refused: a 'forall' that reads other elements of its target
end

subroutine chosen_dimension(y, z, k)
  real :: y(2, 2), z(2)
  z = sum(y, k)  ! refused: a 'dim' that is no constant
end

subroutine local_text(y)
  character(4) :: word
  word = 'rain'
  y = ichar(word(1:1))  ! refused: computing with a character value
end

subroutine changed_text(y)
  character(4) :: word
  word = 'rain'
  word(1:1) = 'p'
  if (word == 'pain') y = 1  ! refused: comparing texts
end

subroutine two_texts(y, one, other)
  character(*) :: one, other
  if (one == other) y = 1  ! refused: comparing texts
end

subroutine shortened_text(y, given)
  character(*) :: given
  character(1) :: letter
  letter = given
  if (letter == 'w') y = 1  ! refused: comparing texts
end

subroutine range_of_texts(y, given)
  character(*) :: given
  select case (given)  ! refused: a range of texts
  case ('a':'f')
    y = 1
  end select
end

subroutine orphaned_loop(y)
  real :: y(5)
  !$omp do
  do i = 1, 5  ! refused: '!$omp do' in the caller's parallel region
    y(i) = 0
  end do
end

subroutine mismatched_argument(k)
  call output(k)  ! refused: an argument of another type than 'y'
end
