"""The graph of WordNet's definitions as TF-IDF, beside sparse_dot_topn and pynndescent.

Install Debian's wordnet-base. Times include whatever a search compiles in every process. Name some
of the searches to run only those.
"""

import sys
from pathlib import Path

import numpy as np
from measure import row, timed
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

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

if __name__ == "__main__":
    X = definitions()
    knn_graph(X[:2000], metric="cosine", neighbors="inverted")  # fills numba's cache
    row("Search", "Seconds", "Recall")
    for name in sys.argv[1:] or SEARCHES:
        seconds, graph = timed(lambda name=name: SEARCHES[name](X))
        row(name, f"{seconds:.1f}", f"{recall(X, graph):.2f}")
