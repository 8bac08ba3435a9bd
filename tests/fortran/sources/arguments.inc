! Every case has these dummies, so that one function type calls them all. Its caller gives n >= 5 and m >= 4.
integer, intent(in) :: n, m
real(8), intent(in) :: x
logical, intent(in) :: flag
real(8), intent(in) :: a(n, m)
real(8), intent(inout) :: b(n, m), c(n, 0:m)
real(4), intent(inout) :: r(n)
integer, intent(inout) :: ia(n, m)
real(8), intent(inout) :: s
integer, intent(inout) :: j
