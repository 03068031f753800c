"""The functions of a graph that take users' objects. Each is a thin wrapper around the core."""
