"""From the solve to probabilities, by stacking (Wolpert 1992).

1. Each *source* scores any row, and scores each labelled row as if that label were hidden.
2. The *stacker* learns one weight a source and one offset a class from those held-out scores,
   drawn towards a prior.
3. Its probability is the confidence, for a fitted row and a new row alike.

`decide.py` leads through these steps, and docs/accuracy.md gives the reasons for them.
"""
