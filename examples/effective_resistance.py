"""Find the effective resistance between pairs of nodes, and check it against networkx.

Each edge is a resistor, and its weight is the conductance. Send a current of 1 in at one node
and out at the other: the difference between their potentials is the resistance.
"""

import networkx as nx
import numpy as np

from sparse_clgc import LaplacianSolver

network = nx.connected_watts_strogatz_graph(500, 6, 0.1, seed=0)
pairs = [(0, 1), (0, 250), (17, 400)]

currents = np.zeros((len(network), len(pairs)))
for column, (source, sink) in enumerate(pairs):
    currents[[source, sink], column] = 1, -1

potentials = LaplacianSolver(nx.laplacian_matrix(network)).solve(currents)
resistances = (currents * potentials).sum(axis=0)

print(dict(zip(pairs, resistances.round(4).tolist())))
assert np.allclose(resistances, [nx.resistance_distance(network, *pair) for pair in pairs])
