"""Time-domain filters: the tiled direct convolution and its forms, and the IIR scan."""
