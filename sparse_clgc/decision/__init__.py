"""From scores to classes, probabilities and confidence. docs/accuracy.md gives the reasons."""
