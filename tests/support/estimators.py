"""The estimators that many tests run over, and what must hold for each fit."""

import numpy as np
import pytest

from sparse_clgc import CLGC, GFHF, LGC, RMGT, RMGTHOR, LapRLS, LapSVM

ON_GRAPHS = [CLGC, LGC, GFHF, RMGT, RMGTHOR]
ALL = [*ON_GRAPHS, LapRLS, LapSVM]
every_estimator = pytest.mark.parametrize("estimator", ALL)


def assert_sound(model):
    P = model.label_distributions_
    assert np.isfinite(model.scores_).all()
    assert (P >= 0).all()
    np.testing.assert_allclose(P.sum(axis=1), 1, atol=1e-9)
    assert np.array_equal(model.classes_[P.argmax(axis=1)], model.transduction_)
    assert ((model.confidence_ >= 0) & (model.confidence_ <= 1)).all()
