"""What kernels are built from: compiler settings, growing arrays and hash tables."""
