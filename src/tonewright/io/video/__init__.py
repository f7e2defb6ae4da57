"""Video files, through PyAV. `formats`, `colour`, `frame` and `bt709` load without it."""
