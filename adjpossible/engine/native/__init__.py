"""C structs, growable tables and compiled functions on top of numba, independent of urns."""
