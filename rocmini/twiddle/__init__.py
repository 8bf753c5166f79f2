"""Tables of roots of unity, shared by the transposes and the FFT."""
