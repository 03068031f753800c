"""ogbn-arxiv with its official training labels, beside plain label propagation."""

import warnings
from functools import partial

import numpy as np
from data import arxiv
from measure import row, timed
from scipy import sparse

from sparse_clgc import CLGC


def propagate(W: sparse.csr_array, y: np.ndarray, steps: int = 50, alpha: float = 0.9):
    """Label propagation over W D⁻¹ with its scores clipped at 1, which gets the published 68.3%."""
    S = (alpha * W @ sparse.diags_array(1 / W.sum(axis=1).clip(1))).astype(np.float32)
    scores = (y[:, None] == np.arange(y.max() + 1)).astype(np.float32)
    source = (1 - alpha) * scores
    for _ in range(steps):
        scores = np.minimum(S @ scores + source, 1)
    return scores.argmax(axis=1)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    W, y, truth = arxiv()
    ours = CLGC(affinity="precomputed").fit_predict
    row("ogbn-arxiv", "seconds", "accuracy")
    for name, method in {"CLGC": ours, "label propagation": propagate}.items():
        seconds, labels = timed(partial(method, W, y), 3)
        row(name, f"{seconds:.1f}", f"{np.mean((labels == truth)[truth >= 0]):.1%}")
