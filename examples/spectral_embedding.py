"""Unroll a Swiss roll by its Laplacian's eigenvectors, and check them against scikit-learn.

SciPy's `lobpcg` finds the eigenvectors, and one multigrid cycle is its preconditioner.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import subspace_angles
from scipy.sparse.linalg import lobpcg
from sklearn.datasets import make_swiss_roll
from sklearn.manifold import spectral_embedding

from sparse_clgc import LaplacianSolver, build_graph

X, _ = make_swiss_roll(10_000, random_state=0)
W = build_graph(X).weights
D = sparse.diags_array(W.sum(axis=1))
L = D - W

# Solve L v = λ D v, and leave out the constant vector, whose eigenvalue is 0.
start = np.random.default_rng(0).normal(size=(len(X), 3))
M = LaplacianSolver(L).aspreconditioner()
eigenvalues, embedding = lobpcg(
    L, start, B=D, M=M, Y=np.ones((len(X), 1)), largest=False, tol=1e-7, maxiter=100
)

expected = spectral_embedding(W, n_components=3, random_state=0)
angle = subspace_angles(embedding, expected).max()
print(f"eigenvalues {eigenvalues.round(6)}, {angle:.0e} radians from scikit-learn's embedding")
assert angle < 1e-3
