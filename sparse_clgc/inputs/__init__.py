"""Check the objects that users pass in Python: matrices, frames, networks and names."""
