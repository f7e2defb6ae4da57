"""Video files, through PyAV. `formats`, `colour` and `frame` load without it."""
