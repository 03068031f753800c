"""The graph of WordNet's definitions as TF-IDF, beside sparse_dot_topn and pynndescent.

Install Debian's wordnet-base. Times include whatever a search compiles in every process. A second
table has our search on other sparse rows. Name some searches or data to run only those.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from measure import row, timed
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from sparse_clgc.core import knn_graph

K = 10


def definitions() -> sparse.csr_array:
    texts = [
        line.split("|", 1)[1]
        for part in ("noun", "verb", "adj", "adv")
        for line in Path(f"/usr/share/wordnet/data.{part}").read_text().splitlines()
        if not line.startswith(" ")
    ]
    return sparse.csr_array(TfidfVectorizer(dtype=np.float32).fit_transform(texts))


def documents(n_rows: int) -> sparse.csr_array:
    """Each is the sum of four random definitions."""
    X, rng = definitions(), np.random.default_rng(0)
    return normalize(sum(X[rng.integers(X.shape[0], size=n_rows)] for _ in range(4)))


def gene_counts(n_cells: int = 20_000, n_genes: int = 3000) -> sparse.csr_array:
    """Logarithms of Poisson counts from twelve types of cell, of which an eighth are not zero."""
    rng = np.random.default_rng(0)
    types = rng.normal(size=(12, 15))[rng.integers(12, size=n_cells)]
    states = types + 0.6 * rng.normal(size=types.shape)
    rates = np.exp(rng.normal(-3.2, 1.6, n_genes) + states @ rng.normal(0, 0.18, (15, n_genes)))
    return normalize(sparse.csr_array(np.log1p(rng.poisson(rates)), dtype=np.float32))


def exact_products(X: sparse.csr_array) -> sparse.csr_array:
    from joblib import cpu_count
    from sparse_dot_topn import sp_matmul_topn

    rows = sparse.csr_matrix(X)
    return sparse.csr_array(sp_matmul_topn(rows, rows.T.tocsr(), K + 1, n_threads=cpu_count()))


def recall(X: sparse.csr_array, graph: sparse.csr_array) -> float:
    """The share of the K nearest rows that the graph joins, for a sample of the rows."""
    rows = np.linspace(0, X.shape[0] - 1, 500).astype(int)
    cosines = (X[rows] @ X.T).toarray()
    cosines[np.arange(len(rows)), rows] = -1
    is_near = cosines >= np.partition(cosines, -K)[:, [-K]] - 1e-6
    return float((graph[rows] != 0).multiply(is_near).sum(axis=1).clip(max=K).mean() / K)


SEARCHES = {
    "ours": lambda X: knn_graph(X, K, metric="cosine"),
    "sparse_dot_topn": exact_products,
    "pynndescent": lambda X: knn_graph(X, K, metric="cosine", neighbors="approximate"),
}

OTHER_DATA = {
    "documents": partial(documents, 100_000),
    "million_documents": partial(documents, 1_000_000),
    "genes": gene_counts,
}


def report(name: str, search: str, X: sparse.csr_array) -> None:
    seconds, graph = timed(partial(SEARCHES[search], X))
    row(name, f"{seconds:.1f}", f"{recall(X, graph):.2f}")


if __name__ == "__main__":
    X, wanted = definitions(), sys.argv[1:] or [*SEARCHES, *OTHER_DATA]
    for small in (X[:20_000], gene_counts(5000)):
        SEARCHES["ours"](small)  # fills numba's cache
    row("Search", "Seconds", "Recall")
    for name in [x for x in wanted if x in SEARCHES]:
        report(name, name, X)
    row("Data", "Seconds", "Recall")
    for name in [x for x in wanted if x in OTHER_DATA]:
        report(name, "ours", OTHER_DATA[name]())
