!> Calls the scheme for blocks of columns from its own OpenMP loop. It knows nothing of sdfuse.
!>   model          writes the final state to the file `state`
!>   model FILE     compares it with that file instead
program model
  use physics
  use showers
  implicit none
  integer, parameter :: columns = 20011, ncol = 64, nlev = 90, blocks = ceiling(real(columns) / ncol), steps = 10
  real(wp), allocatable, dimension(:, :, :) :: p_half, t, q, cloud
  real(wp), allocatable :: rain(:, :), state(:), expected(:)
  character(200) :: errmsg, file
  integer :: errflg, step, b, unit
  integer(8) :: started, ended, rate

  call initialize()
  call system_clock(started)
  do step = 1, steps
    !$omp parallel do private(errmsg, errflg)
    do b = 1, blocks
      call showers_run(1, min(ncol, columns - (b - 1) * ncol), ncol, nlev, 300.0_wp, tuning(), p_half(:, :, b), &
                       t(:, :, b), q(:, :, b), cloud(:, :, b), rain(:, b), errmsg, errflg)
      if (errflg /= 0) error stop trim(errmsg)
    end do
  end do
  call system_clock(ended, rate)
  print '(a, f0.6, a, f0.2, a)', 'mean rain ', sum(rain) / columns, ' mm, ', 1d3 * (ended - started) / rate / steps, &
    ' ms for each step'

  state = [t / 300, q * 100, cloud * 1000, rain]
  if (command_argument_count() == 0) then
    open (newunit=unit, file='state', access='stream', status='replace')
    write (unit) state
  else
    call get_command_argument(1, file)
    allocate (expected, mold=state)
    open (newunit=unit, file=file, access='stream', status='old')
    read (unit) expected
    if (.not. all(abs(state - expected) < 1.0e-11_wp)) error stop 'the states differ'
    print '(a)', 'the states agree'
  end if

contains

  subroutine initialize()
    real(wp) :: place, level
    integer :: i, k
    allocate (p_half(ncol, 0:nlev, blocks), t(ncol, nlev, blocks), q(ncol, nlev, blocks), cloud(ncol, nlev, blocks))
    allocate (rain(ncol, blocks))
    cloud = 0
    rain = 0
    do b = 1, blocks
      do i = 1, ncol
        place = sin(0.01_wp * ((b - 1) * ncol + i))
        p_half(i, :, b) = [(1.0e4_wp + 9.0e4_wp * k / nlev, k = 0, nlev)]
        do k = 1, nlev
          level = real(k, wp) / nlev
          t(i, k, b) = 215 + 75 * level + 5 * place
          q(i, k, b) = saturation(t(i, k, b), p_half(i, k, b)) * (0.8_wp + 0.4_wp * place * sin(4 * level))
        end do
      end do
    end do
  end subroutine
end program
