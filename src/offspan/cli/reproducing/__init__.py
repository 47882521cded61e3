"""Running a paper's grid of configs, and writing its tables."""
