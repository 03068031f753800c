"""The scikit-learn classes: wiring, and no formulas."""
