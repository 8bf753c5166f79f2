"""The algorithms behind the FFT-based functions, which take checked arguments."""
