"""Threaded operations on blocks of columns, and their compiled loops."""
