"""Neighbours, weights, Laplacians, reach and ordering."""
