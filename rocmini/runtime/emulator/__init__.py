"""Runs the real kernels on the CPU, through the host's C++ compiler."""
