! A scheme with all that a replacement has to pass, or to leave to the original.
module scheme
  implicit none
  private
  public :: settings, prepare, mix
  type settings
    real(8) :: rate
    integer :: top
    character(8) :: method
    real(8), allocatable :: profile(:)
  end type
  real(8) :: floor_value = 0
contains
  subroutine prepare(value)
    real(8), intent(in) :: value
    floor_value = value
  end subroutine

  subroutine mix(first, last, given, is_damped, field, total, message, status, source)
    integer, intent(in) :: first, last
    type(settings), intent(in) :: given
    logical, intent(in) :: is_damped
    real(8), intent(inout) :: field(:, 0:)
    real(8), intent(inout) :: total(:)
    character(*), intent(out) :: message
    integer, intent(out) :: status
    real(8), intent(in), optional :: source(:)
    real(8) :: flux(size(field, 1), 0:ubound(field, 2))
    integer :: i, k
    message = 'it''s "mixed" & \ done'
    status = 0
    flux = 0
    do k = given%top, ubound(field, 2)
      do i = first, last
        flux(i, k) = given%rate * given%profile(k) * (field(i, k) - field(i, k - 1)) * 0.1
        if (given%method == 'twice') flux(i, k) = 2 * flux(i, k)
        if (is_damped) flux(i, k) = flux(i, k) / 2
      end do
    end do
    do k = 0, ubound(field, 2)
      do i = first, last
        field(i, k) = max(field(i, k) - flux(i, k), floor_value)
        if (present(source)) field(i, k) = field(i, k) + source(i)
        total(i) = total(i) + field(i, k)
      end do
    end do
    if (any(total(first:last) > 1000)) then
      print '(a, i0)', 'too much from column ', first
      status = 1
    end if
  end subroutine
end module
