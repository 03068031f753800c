"""Our searches beside faiss and pynndescent, warm: each row's 10 nearest, at a recall of 0.98.

With a .npz file of `X` as argument, it also runs that, with its rows made unit.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from data import fashion
from measure import row, timed
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from sparse_clgc.cli.scaling import mixture
from sparse_clgc.graph.search import find_neighbors
from sparse_clgc.graph.space import Space

K, WANTED = 10, 0.98


class Oracle:
    """The true neighbours of 2,000 rows, by scikit-learn."""

    def __init__(self, X: np.ndarray) -> None:
        self.X, self.rows = X, np.random.default_rng(1).choice(len(X), 2000, replace=False)
        search = NearestNeighbors(n_neighbors=K + 1, algorithm="brute").fit(X)
        self.radius = self.distances(search.kneighbors(X[self.rows])[1]).max(axis=1)

    def distances(self, lists: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.X[lists] - self.X[self.rows, None], axis=2)

    def recall(self, lists: np.ndarray) -> float:
        """Of the lists of its rows, which may hold the rows themselves."""
        near = self.distances(lists) <= self.radius[:, None] * (1 + 1e-5)
        hits = near & (lists >= 0) & (lists != self.rows[:, None])
        return float(np.minimum(hits.sum(axis=1), K).mean() / K)


def ours(name: str, X: np.ndarray) -> np.ndarray:
    return find_neighbors(Space.fit(X, "euclidean"), X, K, name, 0).indices


def bare_pynndescent(X: np.ndarray) -> np.ndarray:
    from pynndescent import NNDescent

    return NNDescent(X, n_neighbors=16, random_state=0).neighbor_graph[0][:, : K + 1]


def faiss_search(kind: str, knob: str, X: np.ndarray, oracle: Oracle) -> tuple[float, np.ndarray]:
    """The search for the least effort that reaches the recall is not counted."""
    import faiss

    index = faiss.index_factory(X.shape[1], kind)
    building, _ = timed(lambda: (index.train(X), index.add(X)))
    for effort in np.unique(np.geomspace(2, 1024, 40).astype(int)):
        faiss.ParameterSpace().set_index_parameter(index, knob, float(effort))
        if oracle.recall(index.search(X[oracle.rows], K + 1)[1]) >= WANTED:
            break
    searching, (_, lists) = timed(partial(index.search, X, K + 1))
    return building + searching, lists


def compare(title: str, X: np.ndarray) -> None:
    oracle = Oracle(X)

    def warm(search: Callable[[np.ndarray], np.ndarray]) -> tuple[float, np.ndarray]:
        search(X[:30_000])
        return timed(partial(search, X))

    runs = {
        "blocks": partial(warm, partial(ours, "blocks")),
        "approximate": partial(warm, partial(ours, "approximate")),
        "pynndescent": partial(warm, bare_pynndescent),
        "faiss IVF": partial(faiss_search, f"IVF{int(len(X) ** 0.5)},Flat", "nprobe", X, oracle),
        "faiss HNSW": partial(faiss_search, "HNSW16", "efSearch", X, oracle),
    }
    row(title, "seconds", "recall")
    for name, run in runs.items():
        seconds, lists = run()
        row(name, f"{seconds:.1f}", f"{oracle.recall(lists[oracle.rows]):.3f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    compare("Fashion-MNIST", fashion()[0])
    compare("mixture, 1,000,000", mixture(1_000_000)[0])
    for path in sys.argv[1:]:
        compare(path, normalize(np.load(path)["X"].astype(np.float32)))
