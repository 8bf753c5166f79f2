"""What a solver's arguments mean: operators, vectors and tolerances."""
