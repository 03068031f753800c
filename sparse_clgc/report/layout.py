"""Place some rows of a fit on a map, on which similar rows lie near each other."""

import numpy as np

from ..graph.diffusion import diffusion_embedding
from ..model.fit import Fit
from ..runtime.arrays import Array


def map_rows(fit: Fit, rows: Array) -> Array:
    """Return two coordinates a row: the features if there are two, else t-SNE of the graph."""
    features = fit.problem.features
    if isinstance(features, np.ndarray) and features.shape[1] == 2:
        return features[rows]
    from sklearn.manifold import TSNE

    points = diffusion_embedding(fit.problem.graph, 1 + 10 * (fit.report["eta"] - 1), rows, 0)
    method = TSNE(perplexity=min(40, len(rows) / 2), max_iter=500, random_state=0)
    return method.fit_transform(points)
