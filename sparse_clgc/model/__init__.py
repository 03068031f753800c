"""One fit: `Settings` and a `Problem` go in, and a `Fit` comes out."""
