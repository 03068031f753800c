"""The mathematics: short functions that are handed a solver."""
