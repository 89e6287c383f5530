"""NumPy arrays and the numba kernels that update them. No I/O, no clock, no Bytewax."""
