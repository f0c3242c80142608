"""What every formulation needs in order to be built, run by a solver and judged."""
