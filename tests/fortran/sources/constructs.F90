! Each case is compared with what gfortran makes of it. Reals come in between -1 and 1, and integers between -9 and 9.
#define CASE(name) subroutine name(n, m, x, flag, a, b, c, r, ia, s, j)
module helpers
  implicit none
  integer, parameter :: wp = selected_real_kind(12)
  real(wp), parameter :: weights(0:2, 2) = reshape([0.25_wp, 0.5_wp, 0.25_wp, 1.0_wp, 0.0_wp, -1.0_wp], [3, 2])
  type point
    real(wp) :: height = 2
    integer :: level(2) = [3, 1]
  end type
  type pair
    type(point) :: low, high
  end type
  type(point), parameter :: origin = point(0.5_wp, [2, 2])
  interface twice
    module procedure twice_real, twice_integer
  end interface
  interface operator(.mean.)
    module procedure mean
  end interface
contains
  elemental real(wp) function twice_real(y)
    real(wp), intent(in) :: y
    twice_real = 2 * y
  end function

  elemental function twice_integer(k) result(doubled)
    integer, intent(in) :: k
    integer :: doubled
    doubled = k + k
  end function

  pure real(wp) function mean(y, z)
    real(wp), intent(in) :: y, z
    mean = (y + z) / 2
  end function

  elemental subroutine clip(y, count)
    real(wp), intent(inout) :: y
    integer, intent(inout) :: count
    if (y >= 0) return
    y = 0
    count = count + 1
  end subroutine

  function differences(y) result(d)
    real(wp), intent(in) :: y(:)
    real(wp) :: d(size(y) - 1)
    d = y(2:) - y(:size(y) - 1)
  end function

  subroutine number(y, first)
    integer, intent(in) :: first
    real(wp), intent(inout) :: y(first:)
    integer :: k
    do k = lbound(y, 1), ubound(y, 1)
      y(k) = y(k) + k
    end do
  end subroutine

  subroutine ramp(y, count)
    integer, intent(in) :: count
    real(wp), intent(inout) :: y(*)
    integer :: k
    do k = 1, count
      y(k) = y(k) * k
    end do
  end subroutine

  subroutine as_matrix(y, rows, columns)
    integer, intent(in) :: rows, columns
    real(wp), intent(inout) :: y(rows, columns)
    y(rows, :) = y(1, :) + 10
  end subroutine

  subroutine scale(y, by, shift)
    real(wp), intent(inout) :: y(:)
    real(wp), intent(in), optional :: by, shift(:)
    if (present(by)) y = y * by
    if (present(shift)) y = y + shift
  end subroutine

  subroutine advance(k, y, step)
    integer, intent(inout) :: k
    real(wp), intent(inout) :: y
    integer, value :: step
    step = step + 1
    k = k + step
    y = y + k
  end subroutine

  real(wp) function density(phase)
    character, intent(in), optional :: phase
    character :: chosen
    chosen = 'w'
    if (present(phase)) chosen = phase
    density = merge(1000, 917, chosen == 'w')
  end function

  subroutine lift(p)
    type(point), intent(inout) :: p
    p%height = p%height + p%level(1)
  end subroutine
end module

module cases
  use helpers, level_weights => weights
  implicit none
contains
  CASE(literals_keep_their_kind)
    include 'arguments.inc'
    b(:, 1) = a(:, 1) * 0.1
    b(:, 2) = a(:, 1) * 0.1_wp + 1.0 / 3.0
    b(:, 3) = r * 0.1 + 0.0_wp
    b(:, 4) = r / 3 * 0.0 + r / 3.0_wp - 0
    c(:, 0) = twice(-(0.0_wp)) + acos(merge(0.0_wp, 0.0_wp, flag))
    r = r * 1.1 + x
    s = epsilon(s) + tiny(r) + 1 / huge(s) + 7 / 2
  end subroutine

  CASE(sums_keep_their_order)
    include 'arguments.inc'
    b = (a + 1.0e9_wp) - 1.0e9_wp
    c(:, 1:) = a + (1.0e9_wp - b) - (1.0e9_wp + x)
  end subroutine

  CASE(integers_truncate)
    include 'arguments.inc'
    b = ia / 4 + 10 * mod(ia, 4) + 100 * modulo(ia, 4)
    c(:, 1:) = ia / (-3) + 10 * mod(ia, -3) + 100 * modulo(ia, -3)
    j = j / (2 * ia(1, 1) + 1) + (-n) / 2
    ia = sign(3, ia) + dim(ia, 2) + abs(ia)**2 + (-1)**ia + 2**(ia / 3)
  end subroutine

  CASE(conversions)
    include 'arguments.inc'
    ia(:, 1) = 9 * a(:, 1)
    ia(:, 2) = nint(ia(:, 2) / 2.0_wp) + 10 * nint(5 * r)
    ia(:, 3) = floor(5 * a(:, 3)) + 10 * ceiling(5 * a(:, 3)) + 100 * int(5 * b(:, 3))
    b = aint(5 * a) + anint(5 * b) / 16
    c(:, 0) = real(a(:, 1)) + real(j, wp) / 3 + dble(r) + float(j) / 3 + sngl(x)
  end subroutine

  CASE(elemental_functions)
    include 'arguments.inc'
    b(:, 1) = exp(a(:, 1)) + log(2 + a(:, 2)) + log10(2 + a(:, 3)) + sqrt(abs(a(:, 4)))
    b(:, 2) = sin(a(:, 1)) + cos(x) + tan(a(:, 2)) + atan2(a(:, 1), x) + asin(a(:, 3)) + acos(a(:, 4)) + atan(s)
    b(:, 3) = tanh(a(:, 1)) + sinh(a(:, 2)) + cosh(a(:, 3)) + erf(a(:, 4)) + gamma(2 + x) + hypot(x, s)
    b(:, 4) = erfc(a(:, 1)) + log_gamma(3 + a(:, 2)) + erf(x)
    c(:, 0) = max(a(:, 1), a(:, 2), 0.0_wp) + min(x, a(:, 3)) + sign(2.0_wp, a(:, 4)) + dim(a(:, 1), x)
    c(:, 1) = mod(5 * a(:, 1), 0.7_wp) + modulo(5 * a(:, 1), 0.7_wp) + merge(x, 0.0_wp, a(:, 2) > 0)
    c(:, 2) = a(:, 1)**2 + a(:, 2)**3 + abs(a(:, 3))**0.3 + (2 + a(:, 4))**(-2) + (2 + x)**ia(:, 1) + 10**x
    r = amax1(r, 0.0) + alog(2 + r) + dexp(x) + iabs(j) + max0(j, 1)
  end subroutine

  CASE(bits)
    include 'arguments.inc'
    b = merge(1, 0, btest(ia, 1))
    ia = iand(ia, 6) + ior(ia, 1) + ieor(ia, j) + not(ia) + ishft(ia, 2) + ishft(ia, -28)
  end subroutine

  CASE(logicals)
    include 'arguments.inc'
    logical :: wet(n), any_wet
    wet = a(:, 1) > 0 .neqv. flag
    any_wet = any(wet) .and. .not. all(wet)
    if (any_wet .eqv. flag) s = 1
    j = count(wet .or. r < 0)
  end subroutine

  CASE(branches)
    include 'arguments.inc'
    integer :: i
    do i = 1, n
      if (a(i, 1) > 0.5) then
        b(i, 1) = 1
      else if (a(i, 1) > 0) then
        b(i, 1) = 2
      else
        if (flag) b(i, 1) = 3
      end if
      select case (ia(i, 1))
      case (:-5); b(i, 2) = 1
      case default; b(i, 2) = 2
      case (0, 2:4); b(i, 2) = 3
      case (7:); b(i, 2) = 4
      end select
    end do
  end subroutine

  CASE(steps)
    include 'arguments.inc'
    integer :: i, k, step, first, last
    do i = n, 1, -2
      b(i, 1) = i
    end do
    ia(1, 1) = i
    do i = 3, 2
      b(i, 2) = 0
    end do
    ia(2, 1) = i
    step = merge(1, -1, flag)
    first = merge(2, m - 1, flag)
    last = merge(m, 1, flag)
    do k = first, last, step
      b(:, k) = b(:, k) + b(:, k - step)
      last = 0
    end do
    do k = 1, n, 1 + abs(ia(3, 1))
      r(k) = k
    end do
    j = k
  end subroutine

  CASE(a_direction_from_the_inputs)
    include 'arguments.inc'
    integer :: k, step
    if (j > 2) then
      step = -1
    else
      step = 1
    end if
    do k = 3 - step, 3 + step, step
      b(:, k) = b(:, k) + b(:, 3)
    end do
  end subroutine

  CASE(exits)
    include 'arguments.inc'
    integer :: i, k
    columns: do i = 1, n
      do k = 1, m
        if (a(i, k) < -0.6) cycle columns
        if (a(i, k) > 0.6) exit
        if (a(i, k) > 0.3) cycle
        if (ia(i, k) == 9) exit columns
        b(i, k) = 0
      end do
      ia(i, 1) = k
    end do columns
    j = i
    if (flag) return
    s = 5
  end subroutine

  CASE(whiles)
    include 'arguments.inc'
    do while (s < 20 .and. j < 12)
      s = s + 3
      j = j + 1
    end do
    do
      s = s / 2
      if (s < 1) exit
    end do
  end subroutine

  CASE(jumps)
    include 'arguments.inc'
    integer :: i, k
    do 20 k = 1, m
      do 20 i = 1, n
        if (a(i, k) > 0.5) go to 20
        b(i, k) = i
20  continue
    i = 0
30  i = i + 1
    if (a(i, 1) > 0.5) goto 40
    if (i < n) goto 30
    s = -1
40  ia(1, 1) = i
    if (j) 50, 60, 70
50  s = s + 1
60  s = s + 2
70  goto (80, 90), ia(2, 2)
    s = s + 4
80  s = s + 8
90  continue
  end subroutine

  CASE(concurrent_loops)
    include 'arguments.inc'
    integer :: i, k
    do concurrent (i = 1:n, k = 2:m, a(i, k) > 0)
      b(i, k) = a(i, k - 1)
    end do
    forall (i = 1:n) c(i, 0) = a(i, 1) * i
  end subroutine

  CASE(sections_that_overlap)
    include 'arguments.inc'
    b(2:, :) = b(:n - 1, :)
    c(:, 0) = c(n:1:-1, 0)
    c(:, 1:m:2) = c(:, 0:m - 1:2) + c(1, 1)
    r = r / r(2)
    ia(1:3, 1) = ia([3, 1, 2], 1)
  end subroutine

  CASE(lower_bounds)
    include 'arguments.inc'
    real(wp) :: t(-1:n - 2, m:2 * m)
    integer :: k
    t = c
    do k = 1, m
      b(:, k) = t(:, m + k) - t(-1, m + k - 1)
    end do
    j = lbound(t, 1) + 10 * ubound(t, 2) + 100 * size(t) + sum(shape(t(0:, :))) + lbound(t(0:, m), 1)
  end subroutine

  CASE(masks)
    include 'arguments.inc'
    where (b > 0.5)
      b = -b
      c(:, 1:) = b
    elsewhere (b < 0)
      where (a > 0) b = 7
    elsewhere
      b = a
    end where
    where (r > 0) r = r(n:1:-1)
  end subroutine

  CASE(reductions)
    include 'arguments.inc'
    s = sum(a) + product(a(1, :)) + maxval(a) + minval(b, mask=a > 0) + dot_product(a(:, 1), b(:, 2))
    c(:, 0) = sum(a, dim=2) + maxval(a, 2) + sum(a(:, 2:1), 2)
    c(1, 1:) = minval(a, dim=1) + count(a > 0, 1)
    j = maxloc(a(:, 1), 1) + 10 * minloc(ia(:, 1), dim=1) + 100 * maxval(ia)
    ia(1:1, 1) = maxloc(r)
  end subroutine

  CASE(rearrangements)
    include 'arguments.inc'
    integer :: i
    c(:, 1:) = spread(a(:, 1), 2, m) + cshift(a, 1, 2) + reshape(transpose(a), [n, m])
    b(:, 1) = matmul(a, a(1, :))
    b(:, 2) = [(i * x, i = 1, n)]
    b(:, 3) = [0.0_wp, a(2:, 1)]
  end subroutine

  CASE(tables)
    include 'arguments.inc'
    integer :: order(4), k
    real(wp) :: long(20), start
    real(wp), parameter :: squares(20) = [(real(k * k, wp), k = 1, 20)]
    data order /3, 2*1, 4/, long /10*0.5, 10*1.5/, start /0.1/
    do k = 1, 4
      b(:, k) = a(:, order(k)) * level_weights(mod(k, 3), 1 + k / 3) + squares(10 + ia(:, k)) + long(10 + j) + start
    end do
  end subroutine

  CASE(statement_functions)
    include 'arguments.inc'
    real(wp) :: y, z, blend, bent
    real(4) :: single
    bent(y) = max(y, 0.0_wp)**2 + x
    blend(y, z) = bent(y) * z + bent(z + s)
    single(y) = y / 3
    y = 5
    b(1, 1) = blend(a(1, 1), y) + blend(0.0_wp, a(2, 1)) + single(x)
  end subroutine

  CASE(functions)
    include 'arguments.inc'
    b = twice(a) + twice(ia) + (x .mean. s)
    c(2:, 0) = differences(twice(a(:, 1)))
    call clip(b, ia)
    if (flag .and. twice(j) > 0) s = inner(3)
  contains
    real(wp) function inner(k)
      integer, intent(in) :: k
      inner = a(k, 1) + x
    end function
  end subroutine

  CASE(sections_as_arguments)
    include 'arguments.inc'
    call number(b(2, :), -1)
    call number(b(n:2:-2, 1), j)
    call ramp(c(3, :), m)
    call scale(b(:, 3), shift=a(:, 1) + 1)
    call scale(b(:, 4), x)
  end subroutine

  CASE(sequence_association)
    include 'arguments.inc'
    call ramp(b, n * m)
    call ramp(c(2, 1), n + 3)
    call as_matrix(b(1, 2), n, 2)
    call as_matrix(c, m, n)
  end subroutine

  CASE(arguments_are_bound_once)
    include 'arguments.inc'
    integer :: k, step
    k = 1
    step = 1
    call advance(k, b(k, 1), step)
    j = k + 10 * step
  end subroutine

  CASE(records)
    include 'arguments.inc'
    type(pair) :: both
    type(point) :: many(n)
    both%high = origin
    both%low%height = x
    many%height = a(:, 1)
    call lift(both%low)
    call lift(many(2))
    many(3) = both%high
    many(1) = point(many(2)%height, many(1)%level(2:1:-1))
    j = many(1)%level(1)
    b(:, 1) = many%height + both%low%height + many(3)%level(2)
  end subroutine

  CASE(associates_and_blocks)
    include 'arguments.inc'
    integer :: k
    k = 2
    associate (column => b(:, k), total => s + x, cell => c(k, k))
      k = 3
      s = 0
      column(2:) = total
      cell = column(1)
    end associate
    local: block
      real(wp) :: k(n)
      k = a(:, 1)
      if (flag) exit local
      r = k
    end block local
  end subroutine

  CASE(local_pointers_and_allocation)
    include 'arguments.inc'
    real(wp), allocatable, target :: t(:, :)
    real(wp), pointer :: row(:)
    allocate (t(0:n - 1, m))
    t = a
    row => t(1, :)
    row = row + 1
    b = t
    deallocate (t)
  end subroutine

  CASE(gathered_columns)
    include 'arguments.inc'
    real(wp), allocatable :: t(:)
    integer :: i, found, list(n)
    found = 0
    do i = 1, n
      if (a(i, 1) < 0) cycle
      found = found + 1
      list(found) = i
    end do
    if (.not. allocated(t)) allocate (t(found))
    t(:) = a(list(:found), 2)
    b(:found, 1) = t
    if (flag) deallocate (t)
    j = merge(1, 0, allocated(t))
  end subroutine

  CASE(options_that_are_texts)
    include 'arguments.inc'
    character(4) :: option
    character(8) :: usual = 'rain'
    option = 'snowfall'
    if (flag) option = 'ice'
    select case (option)
    case ('snow', 'hail'); j = 1
    case ('ice '); j = 2
    end select
    if (trim(option) /= 'ice' .and. usual == 'rain') s = density() + 2 * density('ice') + 4 * density('water')
  end subroutine

  CASE(messages_that_are_not_reached)
    include 'arguments.inc'
    character(40) :: text
    text = 'too large: '
    if (x > 1) then
      write (*, *) trim(text), x
      stop 1
    end if
    if (any(a > 1)) error stop 'out of range'
    b = a
  end subroutine
end module
