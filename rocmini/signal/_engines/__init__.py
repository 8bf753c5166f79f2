"""What runs the functions of `rocmini.signal`, once their arguments are understood."""
