"""What comes after a fit: evaluate, tune, review and suggest."""
