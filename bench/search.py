"""Our search beside faiss and pynndescent, warm: each row's 10 nearest, at our recall."""

import sys
import warnings
from functools import partial

import numpy as np
from data import blended_text, fashion, text
from measure import row, timed
from sklearn.neighbors import NearestNeighbors

from sparse_clgc.cli.scaling import mixture
from sparse_clgc.core.graph.search import find_neighbors
from sparse_clgc.core.graph.space import Space, shuffle_rows
from sparse_clgc.inputs.parameters import Settings

K = 10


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


def ours(X: np.ndarray) -> np.ndarray:
    shuffled = shuffle_rows(X)
    space = Space.fit(X, "euclidean", shuffled)
    return find_neighbors(space, X, K, Settings().graph, 0, shuffled).indices


def faiss_search(
    kind: str, knob: str, X: np.ndarray, oracle: Oracle, wanted: float
) -> tuple[float, np.ndarray]:
    """The search for the least effort that reaches the recall is not counted."""
    import faiss

    index = faiss.index_factory(X.shape[1], kind)
    building, _ = timed(lambda: (index.train(X), index.add(X)))
    for effort in np.unique(np.geomspace(2, 1024, 40).astype(int)):
        faiss.ParameterSpace().set_index_parameter(index, knob, float(effort))
        if oracle.recall(index.search(X[oracle.rows], K + 1)[1]) >= wanted:
            break
    searching, (_, lists) = timed(partial(index.search, X, K + 1))
    return building + searching, lists


def nn_descent(X: np.ndarray, oracle: Oracle, wanted: float) -> tuple[float, np.ndarray]:
    """pynndescent, with the shortest lists that reach the recall. Only its last run is counted."""
    from pynndescent import NNDescent

    def search(points: np.ndarray, length: int) -> np.ndarray:
        return NNDescent(points, n_neighbors=length, random_state=0).neighbor_graph[0][:, : K + 1]

    search(X[:5000], K + 1)  # it compiles
    for length in (K + 1, 15, 20, 30):
        seconds, lists = timed(partial(search, X, length))
        if oracle.recall(lists[oracle.rows]) >= wanted:
            break
    return seconds, lists


def compare(title: str, X: np.ndarray) -> None:
    oracle = Oracle(X)
    ours(X[:30_000])
    runs = [timed(partial(ours, X))]
    wanted = oracle.recall(runs[0][1][oracle.rows])
    runs.append(faiss_search(f"IVF{int(len(X) ** 0.5)},Flat", "nprobe", X, oracle, wanted))
    runs.append(faiss_search("HNSW16", "efSearch", X, oracle, wanted))
    runs.append(nn_descent(X, oracle, wanted))
    row(title, *(f"{seconds:.1f} ({oracle.recall(x[oracle.rows]):.2f})" for seconds, x in runs))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cases = {
        "fashion": fashion,
        "text": text,
        "mixture": partial(mixture, 1_000_000),
        "blended": partial(blended_text, 300_000),
    }
    row("Seconds (recall)", "ours", "faiss IVF, flat", "faiss HNSW16", "pynndescent")
    for name in sys.argv[1:] or cases:
        compare(name, cases[name]()[0])
