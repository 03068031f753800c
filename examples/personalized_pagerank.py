"""Rank the nodes near a seed by personalised PageRank, and check the result against networkx.

A walk restarts at the seed s with the chance 1 - a in each step. Its long-run distribution is
p = D x, where (D - a W) x = (1 - a) s.
"""

import networkx as nx
import numpy as np
from scipy import sparse

from sparse_clgc import LaplacianSolver

network = nx.barabasi_albert_graph(5000, 3, seed=0)
seed, damping = 4000, 0.85

W = nx.adjacency_matrix(network, dtype=float)
D = sparse.diags_array(W.sum(axis=1))
restarts = (1 - damping) * (np.arange(len(network)) == seed)
pagerank = D @ LaplacianSolver(D - damping * W).solve(restarts)

print("nearest nodes:", np.argsort(-pagerank)[:5].tolist())
expected = nx.pagerank(network, damping, {seed: 1}, tol=1e-14, max_iter=1000)
assert np.allclose(pagerank, [expected[node] for node in network], atol=1e-9)
