"""Programs of kinds that the other groups lack. Each is its own reference, run by NumPy or Numba."""
