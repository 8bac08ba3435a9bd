"""Cases of bench/programs, as the users of other compilers would write them."""
