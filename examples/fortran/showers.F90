!> Warm rain, written as models write it: one loop over levels for each process, with the columns innermost.
module showers
  use physics
  implicit none
  private
  public :: showers_run

contains

  !> Level 1 is the top. Only the columns from `first` to `last` are touched.
  subroutine showers_run(first, last, ncol, nlev, dt, tune, p_half, t, q, cloud, surface_rain, errmsg, errflg)
    integer, intent(in) :: first, last, ncol, nlev
    real(wp), intent(in) :: dt
    type(tuning), intent(in) :: tune
    real(wp), intent(in) :: p_half(ncol, 0:nlev)
    real(wp), intent(inout) :: t(ncol, nlev), q(ncol, nlev), cloud(ncol, nlev)
    real(wp), intent(inout) :: surface_rain(ncol)
    character(*), intent(out) :: errmsg
    integer, intent(out) :: errflg

    real(wp), dimension(ncol, nlev) :: pressure, mass, q_sat, condensed, converted, evaporated
    real(wp) :: flux(ncol, 0:nlev), slope, deficit
    integer :: i, k

    errmsg = ''
    errflg = 0
    if (dt <= 0) then
      write (errmsg, '(a, es10.2)') 'showers: the time step is', dt
      errflg = 1
      return
    end if

    pressure(first:last, :) = (p_half(first:last, :nlev - 1) + p_half(first:last, 1:)) / 2
    mass(first:last, :) = (p_half(first:last, 1:) - p_half(first:last, :nlev - 1)) / gravity
    q_sat(first:last, :) = saturation(t(first:last, :), pressure(first:last, :))

    ! Condensation, or the evaporation of cloud, in one Newton step
    do k = 1, nlev
      do i = first, last
        slope = q_sat(i, k) * 4098.2_wp / (t(i, k) - 35.85_wp)**2
        condensed(i, k) = max((q(i, k) - q_sat(i, k)) / (1 + latent_heat / cp * slope), -cloud(i, k))
        cloud(i, k) = cloud(i, k) + condensed(i, k)
      end do
    end do

    ! Cloud turns into rain
    converted = 0
    do k = 1, nlev
      do i = first, last
        if (cloud(i, k) <= 0) cycle
        converted(i, k) = cloud(i, k) * min(1.0_wp, dt * tune%conversion_rate) &
                          * (1 - exp(-(cloud(i, k) / tune%cloud_threshold)**2))
      end do
    end do

    ! Rain falls, and evaporates in dry air
    flux(:, 0) = 0
    do k = 1, nlev
      do i = first, last
        deficit = max(q_sat(i, k) - q(i, k) + condensed(i, k), 0.0_wp)
        evaporated(i, k) = min(dt * tune%evaporation_rate * deficit * sqrt(abs(flux(i, k - 1)) / 5.0e-3_wp), &
                               0.9_wp * flux(i, k - 1) * dt / mass(i, k))
        flux(i, k) = flux(i, k - 1) + (converted(i, k) - evaporated(i, k)) * mass(i, k) / dt
      end do
    end do
    surface_rain(first:last) = surface_rain(first:last) + dt * flux(first:last, nlev)

    do k = 1, nlev
      do i = first, last
        cloud(i, k) = cloud(i, k) - converted(i, k)
        q(i, k) = q(i, k) - condensed(i, k) + evaporated(i, k)
        t(i, k) = t(i, k) + latent_heat / cp * (condensed(i, k) - evaporated(i, k))
      end do
    end do
  end subroutine
end module
