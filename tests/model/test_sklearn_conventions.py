"""scikit-learn's conventions, and fits from threads and worker processes."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from estimators import every_estimator
from joblib import Parallel, delayed
from samples import blobs, hide
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from sparse_clgc import CLGC

REPEATS = "a repeated row changes the graph, and a weight does not"
EXPECTED_FAILURES = {
    "check_classifiers_classes": "-1 marks an unlabelled row",
    "check_sample_weight_equivalence_on_dense_data": REPEATS,
    "check_sample_weight_equivalence_on_sparse_data": REPEATS,
}


@every_estimator
@pytest.mark.filterwarnings("ignore")
def test_check_estimator(estimator):
    check_estimator(estimator(), expected_failed_checks=EXPECTED_FAILURES)


def test_pipelines_frames_and_pickles():
    X, y, truth = blobs()
    frame = pd.DataFrame(X * [1, 1e3, 1e-3, 1], columns=[*"abcd"])
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), CLGC())
    assert np.mean(pipeline.fit_predict(frame, y) == truth) > 0.9
    assert pipeline[-1].feature_names_in_.tolist() == [*"abcd"]
    assert np.array_equal(
        pickle.loads(pickle.dumps(pipeline)).predict(frame * 1.01), pipeline.predict(frame * 1.01)
    )
    scaled = pipeline[0].transform(frame * 1.01)
    assert np.array_equal(pipeline[-1].predict(scaled[[*"dcba"]]), pipeline[-1].predict(scaled))
    with pytest.raises(ValueError, match="'d'"):
        pipeline[-1].predict(scaled[[*"abc"]])


def fit(X, y):
    return CLGC(neighbors="approximate").fit_predict(X, y)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_workers(digits):
    X, y = digits[0], hide(digits[1], 5)
    expected = fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(labels, expected) for labels in pool.map(fit, [X] * 4, [y] * 4))
    for backend in ["loky"] + ["multiprocessing"] * (sys.platform == "linux"):
        results = Parallel(2, backend, timeout=300)(delayed(fit)(X, y) for _ in range(2))
        assert np.mean(np.array(results) == expected) > 0.99
