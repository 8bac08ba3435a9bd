!> What the model's schemes share.
module physics
  implicit none
  integer, parameter :: wp = selected_real_kind(12)
  real(wp), parameter :: gravity = 9.80665_wp, cp = 1004.7_wp, latent_heat = 2.5008e6_wp, melting_point = 273.15_wp

  type tuning
    real(wp) :: cloud_threshold = 3.0e-4_wp  !< Cloud water at which rain sets in [kg/kg]
    real(wp) :: conversion_rate = 1.0e-3_wp  !< [1/s]
    real(wp) :: evaporation_rate = 5.0e-4_wp
  end type

contains

  !> Specific humidity at saturation over water, after Tetens.
  elemental real(wp) function saturation(temperature, pressure)
    real(wp), intent(in) :: temperature, pressure
    real(wp) :: vapour_pressure
    vapour_pressure = 610.78_wp * exp(17.27_wp * (temperature - melting_point) / (temperature - 35.85_wp))
    saturation = 0.622_wp * min(vapour_pressure / pressure, 0.5_wp)
  end function
end module
