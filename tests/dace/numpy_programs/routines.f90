! Each routine takes integers k and reals d of either sign, and fills the start of o.
subroutine quotients(k, d, o)
integer k(8)
double precision d(8), o(16)
integer i
do i = 1, 8
  o(i) = k(i) / 2 + d(i) * (k(i) / k(2))
  if (k(i) / 2 == -1) then
    o(i + 8) = 1
  end if
end do
end subroutine

subroutine remainders(k, d, o)
integer k(8)
double precision d(8), o(16)
o(1) = mod(k(1), k(2))
o(2) = mod(k(3), k(4))
o(3) = modulo(k(1), k(2))
o(4) = modulo(k(3), k(4))
o(5) = mod(d(1), d(2))
o(6) = modulo(d(1), d(2))
o(7) = modulo(d(3), d(4))
end subroutine

subroutine roundings(k, d, o)
integer k(8)
double precision d(8), o(16)
integer i
do i = 1, 4
  k(i) = nint(d(i))
  k(i + 4) = floor(d(i))
  o(i) = anint(d(i))
  o(i + 4) = aint(d(i))
  o(i + 8) = int(d(i))
  o(i + 12) = exponent(d(i))
end do
end subroutine

subroutine truncating_assignment(k, d, o)
integer k(8)
double precision d(8), o(16)
integer i
i = d(1)
o(i + 5) = i
end subroutine

subroutine integer_powers(k, d, o)
integer k(8)
double precision d(8), o(16)
o(1) = k(2) ** k(1)
o(2) = k(6) ** k(1)
o(3) = k(1) ** k(2)
o(4) = d(2) ** k(1)
o(5) = k(2) ** (-1)
end subroutine

subroutine subscripts(k, d, o)
integer k(8)
double precision d(8), o(16)
integer i, j
do i = 1, 8
  j = k(i) / 2 + 5
  o(i) = d(j)
  o(i + 8) = d(mod(k(i), 3) + 3)
end do
end subroutine

subroutine halved_bounds(k, d, o)
integer k(8)
double precision d(8), o(16)
integer i
do i = k(1) / 2, k(3) / 2
  o(i + 4) = i
end do
end subroutine

subroutine extremes(k, d, o)
integer k(8)
double precision d(8), o(16)
o(1) = min(d(2), 1.0)
o(2) = max(k(1), k(4))
o(3) = minval(d)
o(4) = maxval(k)
o(5) = sum(d)
o(6) = abs(k(1))
end subroutine

subroutine signs(k, d, o)
integer k(8)
double precision d(8), o(16)
o(1) = sign(d(2), d(1))
o(2) = sign(d(1), d(2))
end subroutine

subroutine rounded_up_half(k, d, o)
integer k(8)
double precision d(8), o(16)
integer j
j = (k(3) + 1) / 2
o(j) = 1
end subroutine
