"""Work that is shared between threads, against plain loops."""

import threading
import time

import numpy as np
import pytest

from sparse_clgc.core.runtime import threads
from sparse_clgc.core.runtime.arrays import chained, copied, take_rows
from sparse_clgc.core.runtime.threads import meanwhile, over_items, over_rows, over_sparse_rows


@pytest.fixture(autouse=True, params=[1, 2, 7])
def n_threads(request, monkeypatch):
    """Pretend that the machine has this many cores."""
    with threads.ThreadPoolExecutor(request.param) as pool:
        monkeypatch.setattr(threads, "_cores", lambda: request.param)
        monkeypatch.setattr(threads, "_pool", lambda: pool)
        yield request.param


def test_results_keep_their_order_whoever_finishes_first():
    def square(number):
        time.sleep(0.002 * (number % 3))
        return number**2

    assert over_items(square, range(20)) == [number**2 for number in range(20)]


def test_every_thread_takes_part(n_threads):
    meeting = threading.Barrier(n_threads, timeout=60)
    places = over_items(lambda _: meeting.wait(), range(n_threads))
    assert sorted(places) == list(range(n_threads))


def test_a_task_may_share_out_work_of_its_own():
    sums = over_items(lambda n: sum(over_items(abs, range(n))), range(12))
    assert sums == [n * (n - 1) // 2 for n in range(12)]


@pytest.mark.parametrize("failing", [0, 5, 19])
def test_an_error_reaches_the_caller_once_no_task_runs(failing):
    running = set()

    def task(number):
        if number == failing:
            raise KeyError(number)
        running.add(number)
        time.sleep(0.002)
        running.remove(number)

    with pytest.raises(KeyError, match=str(failing)):
        over_items(task, range(20))
    assert not running


@pytest.mark.parametrize("seed", range(10))
def test_ranges_cover_each_row_once_despite_hubs_and_empty_rows(seed):
    rng = np.random.default_rng(seed)
    n_rows = rng.integers(300)
    lengths = rng.zipf(1.5, n_rows).clip(max=10_000) * (rng.random(n_rows) < 0.7)
    indptr = np.append(0, lengths.cumsum()).astype(np.uint32)
    for ranges in (over_rows(range, n_rows, grain=5), over_sparse_rows(range, indptr, grain=20)):
        assert [row for rows in ranges for row in rows] == list(range(n_rows))


def test_threaded_copies_equal_numpys():
    rng = np.random.default_rng(0)
    array, rows = rng.normal(size=(200_000, 4)), rng.integers(-200_000, 200_000, 100_000)
    np.testing.assert_array_equal(take_rows(array, rows), array[rows], strict=True)
    np.testing.assert_array_equal(copied(array, np.float32), array.astype(np.float32), strict=True)
    np.testing.assert_array_equal(chained(np.split(rows, [0, 7, 7, 500])), rows, strict=True)


def test_a_task_runs_meanwhile_only_if_there_is_a_thread_for_it(n_threads):
    with meanwhile(threading.get_ident) as result:
        assert (result() == threading.get_ident()) == (n_threads == 1)
    with meanwhile(lambda: {}["missing"]) as result, pytest.raises(KeyError):
        result()
