! Calls the scheme in many ways. It prints each result, and with SERVED whether the generated code gave it.
program model
  use scheme
  implicit none
  type(settings) :: given
  real(8) :: field(12, 0:5), total(12), source(12)
  character(30) :: message
  integer :: status, i, first
#ifdef SERVED
  interface
    integer(8) function served() bind(c, name='mix_fortran_served')
    end function
  end interface
#endif
  field = reshape([(mod(i * i, 17), i = 1, size(field))], shape(field))
  source = [(i, i = 1, 12)]
  total = 0
  given%rate = 0.5d0
  given%top = 2
  given%method = 'once'
  allocate (given%profile(-1:5))
  given%profile = [(i, i = 1, 7)]
  call prepare(1.5d0)

  call mix(1, 12, given, .true., field, total, message, status)
  call show('all columns')
  given%method = 'twice'
  call mix(3, 7, given, .true., field, total, message, status, source)
  call show('some columns, with a source')
  call mix(5, 4, given, .true., field, total, message, status)
  call show('no columns')
  call mix(1, 12, given, .false., field, total, message, status)
  call show('another switch')
  call mix(1, 6, given, .true., field(::2, :), total, message, status)
  call show('a section with gaps')
  total(9) = 2000
  call mix(8, 10, given, .true., field, total, message, status)
  call show('a message')
  total(9) = 0
#ifdef _OPENMP
  !$omp parallel do private(message, status) num_threads(4)
  do first = 1, 12, 3
    do i = 1, 9
      call mix(first, first + 2, given, .true., field, total, message, status)
    end do
  end do
  call show('threads')
#endif

contains

  subroutine show(what)
    character(*), intent(in) :: what
    integer(8), save :: before = 0
    print '(a, 1x, a, i2, /, (6z17))', what, message, status, field, total
#ifdef SERVED
    if (served() > before) write (0, '(2a)') 'served: ', what
    before = served()
#endif
  end subroutine
end program
