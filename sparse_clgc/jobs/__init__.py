"""The solver for anyone's vectors, and the jobs that are thin layers over it."""
