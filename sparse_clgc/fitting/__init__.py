"""One fit: `Settings` and a `Problem` go into `infer`, and a `Fit` comes out."""
