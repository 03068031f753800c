"""`DaskCLGC` and the command, on real worker processes, against one machine."""

import gc
import json
import os
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
import small_files as small
from distributed import SchedulerPlugin, WorkerPlugin
from graphs import FAMILIES
from hypothesis import given, settings, strategies as st
from samples import accuracy, awkward_graphs, blobs, hide
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from sparse_clgc import CLGC, build_graph, evaluate
from sparse_clgc.cli.files import parquet_folder
from sparse_clgc.cli.scaling import mixture, moons
from sparse_clgc.distributed import DaskCLGC, rounds
from sparse_clgc.distributed.rounds import Step
from sparse_clgc.distributed.routing import Network


@pytest.fixture(scope="module", autouse=True)
def client():
    # Or a second kill at the wrong moment would make the cluster give a worker up.
    patient = dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    with patient, rounds.local_client(2, threads_per_worker=1, memory_limit="3GB") as client:
        yield client


@pytest.fixture(scope="module")
def case():
    X, truth = mixture(6000)
    return X, hide(truth, 5), truth


def quick(**settings):
    """An iteration takes a trip to the scheduler, so take few where the solve is not the point."""
    return DaskCLGC(tol=1e-4, **settings)


def assert_same_scores(sharded, single, share=1e-6):
    size = np.abs(single.scores_ - 1 / len(single.classes_)).max()
    assert np.abs(sharded.scores_.compute() - single.scores_).max() <= share * size


def same_labels(sharded, single):
    return np.mean(sharded.transduction_.compute() == single.transduction_)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"decision": "argmax", "laplacian": "unnormalized", "mu": 1e4},
        {"decision": "scaled", "eta": 1.0, "mu_unlabeled": 1e-3},
        {"class_prior": np.arange(6, 16) / 105, "eta": 1.0000001},
    ],
)
def test_the_same_graph_gives_the_same_fit(case, settings):
    X, y, _ = case
    graph = build_graph(X)
    single = CLGC(tol=1e-9, **settings).fit(graph, y)
    sharded = DaskCLGC(tol=1e-9, n_shards=3, **settings).fit(graph, y)
    assert_same_scores(sharded, single)
    assert same_labels(sharded, single) == 1
    for name in ("label_distributions_", "confidence_"):
        np.testing.assert_allclose(getattr(sharded, name), getattr(single, name), atol=1e-4)
    for name in ("eta", "decision", "class_prior", "class_shares", "unreached", "undecided"):
        assert sharded.report_[name] == single.report_[name]


@settings(max_examples=6)
@given(awkward_graphs(max_rows=800), st.sampled_from([1.0, 1.01]))
@pytest.mark.filterwarnings("ignore:.*decided by less")
def test_awkward_graphs_match_the_dense_mode(graph, eta):
    options = {"affinity": "precomputed", "eta": eta, "decision": "argmax", "tol": 1e-9}
    dense = CLGC(solver="dense", **options).fit(*graph)
    assert_same_scores(DaskCLGC(n_shards=3, **options).fit(*graph), dense, 1e-5)


@pytest.mark.parametrize("eta", [1.0, "auto"])
def test_islands_and_repairs_in_a_dask_graph(eta):
    X, y, _ = blobs(900)
    X[100:140] += 100
    y[100:140] = -1
    W = sparse.block_diag([sparse.triu(build_graph(X).weights), np.eye(3)], "csr")
    y = np.append(y, [-1, -1, 0])
    options = {"affinity": "precomputed", "eta": eta, "tol": 1e-9}
    with pytest.warns(UserWarning) as expected:
        single = CLGC(**options).fit(W, y)
    with pytest.warns(UserWarning) as got:
        chunks = da.from_array(sparse.csr_matrix(W), (200, 500), asarray=False)
        sharded = DaskCLGC(n_shards=3, **options).fit(chunks, y)
    assert [str(w.message) for w in got] == [str(w.message) for w in expected]
    assert len(got) == 2
    assert_same_scores(sharded, single)
    assert np.array_equal(sharded.reached_.compute(), single.reached_)
    # Of a Dask W the labels are dealt into other folds.
    assert np.abs(sharded.confidence_.compute() - single.confidence_).mean() < 0.005


def test_more_classes_than_one_batch():
    X, y, _ = blobs(1000, classes=18)
    graph = build_graph(X)
    single, sharded = (kind(tol=1e-9).fit(graph, y) for kind in (CLGC, DaskCLGC))
    assert_same_scores(sharded, single)
    np.testing.assert_allclose(sharded.label_distributions_, single.label_distributions_, atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [{}, {"metric": "cosine"}, {"affinity": "rbf", "neighbors": "approximate", "n_shards": 2}],
)
def test_from_features(case, settings):
    X, y, truth = case
    sharded = DaskCLGC(**{"n_shards": 4, "tol": 1e-5} | settings).fit(
        da.from_array(X, (1700, 20)), y
    )
    single = CLGC(**{k: v for k, v in settings.items() if k in ("metric", "affinity")}).fit(X, y)
    assert sharded.report_["recall"] >= 0.97
    assert sharded.scores_.chunks == ((1700, 1700, 1700, 900), (10,))
    assert same_labels(sharded, single) >= 0.98
    assert abs(accuracy(sharded, y, truth).compute() - accuracy(single, y, truth)) < 0.005


def test_one_shard_builds_the_same_graph_as_one_machine():
    X, y, _ = blobs(500)
    assert_same_scores(DaskCLGC(n_shards=1, tol=1e-9).fit(X, y), CLGC(tol=1e-9).fit(X, y))


def test_a_thin_overlap_shows_in_the_recall(case, monkeypatch):
    monkeypatch.setattr("sparse_clgc.distributed.partition._MOST_COPIES", 1.0)
    with pytest.warns(UserWarning, match="recall.*Lower n_shards"):
        quick(n_shards=6).fit(np.random.default_rng(0).normal(size=(6000, 30)), case[1])


def test_row_order_and_chunks_play_no_part(case):
    X, y, truth = case
    order = np.argsort(truth)
    first = quick(n_shards=3).fit(da.from_array(X, 2500), da.from_array(y, 700))
    second = quick(n_shards=3).fit(da.from_array(X[order], 900), y[order])
    assert np.array_equal(first.scores_.compute()[order], second.scores_.compute())
    assert np.array_equal(first.confidence_.compute()[order], second.confidence_.compute())


def test_copies_and_outliers():
    X, y, truth = blobs(1500, spread=2.0)
    X[:600], truth[:600], y[:600] = X[0], truth[0], -1
    y = np.where(np.arange(1500) > 1470, truth, -1)
    X[600] = 1e9
    with pytest.warns(UserWarning, match="1 of 1,500 rows are unreached"):
        model = quick(n_shards=3).fit(X, y)
    assert accuracy(model, y, truth).compute() > 0.97


def test_iterations_hardly_grow_with_the_shards():
    X, truth = moons(20_000)
    y = hide(truth, 5)
    few, many = (DaskCLGC(n_shards=n, decision="argmax", tol=1e-4).fit(X, y) for n in (2, 16))
    assert many.report_["shards"] == 16
    assert many.n_iter_ <= 2 * few.n_iter_
    assert many.report_["boundary_rows"] < 0.25 * len(X)


def test_a_data_frame_with_text_labels_and_an_empty_partition():
    X, y, truth = blobs(1200)
    names = np.array(["ant", "bee", "cat", None])
    frame = pd.DataFrame(X, columns=list("abcd")).assign(kind=names[y], row=range(1200))
    table = dd.from_pandas(frame, npartitions=4)
    table = table[(table.row < 300) | (table.row >= 600)]
    kept = frame[(frame.row < 300) | (frame.row >= 600)]
    model = quick().fit(table[list("abcd")], table.kind)
    assert model.feature_names_in_.tolist() == list("abcd")
    labelled = table.assign(label=model.transduction_)
    del model
    gc.collect()
    single = CLGC().fit(kept[list("abcd")], kept.kind)
    assert np.mean(labelled.compute().label == single.transduction_) > 0.99


def test_an_unfinished_solve_warns(case):
    with pytest.warns(UserWarning) as caught:
        DaskCLGC(max_iter=2).fit(*case[:2])
    assert ConvergenceWarning in {warning.category for warning in caught}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("power", 2),
        ("solver", "dense"),
        ("metric", "manhattan"),
        ("neighbors", "exact"),
        ("n_jobs", 2),
        ("n_shards", 0),
    ],
)
def test_parameters_are_refused_by_name(name, value):
    with pytest.raises(ValueError, match=f"{name}.*{value}"):
        DaskCLGC(**{name: value}).fit(*blobs()[:2])


def test_bad_input_and_unsupported_calls():
    X, y, _ = blobs()
    holed = X.copy()
    holed[120, 2] = np.nan
    for arguments, message in [
        ((da.from_array(holed, 50), y), "row 120, column 2"),
        ((X, y[1:]), "150 rows but y has 149"),
        ((X, np.minimum(y, 0)), "only one class"),
        ((X, np.eye(3)[y]), "soft labels"),
        ((X, None), "y is None"),
        ((sparse.csr_array(X), y), "sparse X"),
        ((X, y, np.ones(150)), "sample_weight"),
    ]:
        with pytest.raises(ValueError, match=message):
            DaskCLGC().fit(*arguments)
    model = quick().fit(X, y)
    with pytest.raises(ValueError, match="does not support predict"):
        model.predict(X)
    with pytest.raises(ValueError, match="does not support evaluate"):
        evaluate(model, X, y)


class Assassin(WorkerPlugin):
    """Kills the first worker that is about to finish a task of some name for the `nth` time."""

    name = "assassin"

    def __init__(self, task, nth, token):
        self.task, self.left, self.token = task, nth, token

    def transition(self, key, start, finish, **_):
        if start == "executing" and key[0].startswith(f"{self.task}-"):
            self.left -= 1
            if self.left == 0:
                try:
                    self.token.unlink()
                except FileNotFoundError:
                    return
                psutil.Process().kill()


@contextmanager
def losing_a_worker(client, tmp_path, task, nth):
    (token := tmp_path / "once").touch()
    before = set(client.nthreads())
    client.register_plugin(Assassin(task, nth, token))
    yield
    client.unregister_worker_plugin("assassin")
    client.wait_for_workers(2, timeout=60)
    assert set(client.nthreads()) != before


@pytest.mark.parametrize(("task", "nth"), [("search", 2), ("advance", 4)])
def test_a_killed_worker_does_not_change_the_answer(client, case, tmp_path, task, nth):
    X, y = da.from_array(case[0], 2000), case[1]
    expected = quick(n_shards=3).fit(X, y)
    expected = expected.scores_.compute(), expected.confidence_.compute()
    with losing_a_worker(client, tmp_path, task, nth):
        model = quick(n_shards=3).fit(X, y)
    assert np.array_equal(model.scores_.compute(), expected[0])
    assert np.array_equal(model.confidence_.compute(), expected[1])


class Log(SchedulerPlugin):
    """The name of each task that the scheduler is given."""

    name = "log"

    def __init__(self):
        self.names = []

    def transition(self, key, start, finish, *_, **__):
        if (start, finish) == ("released", "waiting"):
            self.names.append(key[0].split("-")[0])


@pytest.mark.filterwarnings("ignore")  # the solve is cut short
def test_64_shards_that_all_border_each_other_take_few_tasks_an_iteration(client):
    n_rows = 64 * 250
    W = sparse.random_array((n_rows, n_rows), density=4 / n_rows, rng=0)
    y = hide(np.arange(n_rows) % 2, 2000)
    client.register_plugin(Log())
    DaskCLGC(affinity="precomputed", decision="argmax", n_shards=64, max_iter=2).fit(W + W.T, y)
    names = client.cluster.scheduler.plugins["log"].names
    client.unregister_scheduler_plugin("log")
    advances = [place for place, name in enumerate(names) if name == "advance"]
    assert len(advances) == 2 * 64
    assert advances[64] - advances[0] <= 400
    assert names.count("batch") < 64 * 63 / 10  # in the whole fit, whatever the exchange


def test_mail_is_relayed_whole_and_in_order_though_a_worker_is_killed(client, tmp_path):
    writes = np.random.default_rng(0).random((45, 23)) < 0.7
    writes[3], writes[:, 5] = False, False

    def write(sender):
        return Step(messages={to: (sender, to) for to in np.flatnonzero(writes[sender]).tolist()})

    workers = rounds.Cluster()
    workers.expect(7 * 2 * workers.memory)
    with losing_a_worker(client, tmp_path, "batch", 35):
        sent = workers.start(write, range(45))
        plan = workers.network.plan(sent.routes, sent.places, workers.spread(23))
        got = workers.start(lambda inbox: Step(note=list(inbox.items())), sent.send(plan)).notes
    assert len(plan.hops) == 2
    assert got == [[(s, (s, to)) for s in np.flatnonzero(writes[:, to])] for to in range(23)]


def test_only_the_mail_between_workers_travels():
    """The tasks run here, each at the place that it asks for, and the bytes between are counted."""
    places = [0] * 4 + [1] * 4
    messages = {to: np.zeros(100_000, np.uint8) for to in range(8)}
    steps = [Step(np.zeros(10_000_000, np.uint8), messages) for _ in places]
    homes = {id(step): place for step, place in zip(steps, places)}

    def submit(_, call, wanted, rows):
        batches = [call(*row) for row in rows]
        for batch, place, (_, senders) in zip(batches, wanted, rows):
            assert {homes[id(step)] for step in senders.values()} == {place}
            homes[id(batch)] = place
        return batches

    plan = Network(2).plan([range(8)] * 8, places, places)
    inboxes = rounds.Round(SimpleNamespace(submit=submit), steps, places).send(plan)
    fetched = {
        id(batch): dask.sizeof.sizeof(batch)
        for inbox, place in zip(inboxes, places)
        for batch in inbox.batches
        if homes[id(batch)] != place
    }
    assert [len(rounds._unpack(inbox.receiver, inbox.batches)) for inbox in inboxes] == [8] * 8
    assert sum(fetched.values()) == pytest.approx(8 * 4 * 100_000, rel=0.05)


@pytest.mark.parametrize(("n_workers", "n_hops", "radix"), [(2, 1, 2), (16, 2, 4), (100, 3, 5)])
def test_batches_grow_with_the_workers_and_not_with_the_borders(n_workers, n_hops, radix):
    places = range(n_workers)
    everyone = Network(n_workers).plan([places] * n_workers, places, places)
    assert everyone.n_tasks <= n_hops * radix * radix**n_hops
    # Follow each sender's messages through the hops.
    held = [{(sender, to) for to in places} for sender in places]
    for batches in everyone.hops:
        held = [
            [pair for source in b.sources for pair in held[source] if pair[1] in b.receivers]
            for b in batches
        ]
    for to, numbers in enumerate(everyone.deliveries):
        assert sorted(s for n in numbers for s, end in held[n] if end == to) == list(places)
    ring = Network(n_workers).plan([[(n + 1) % n_workers] for n in places], places, places)
    assert ring.n_tasks == n_workers


def test_work_goes_on_after_all_workers_are_lost_at_once(client):
    first = rounds.Cluster().start(lambda number: Step(number + 1), [10, 20])
    first.cluster.wait(first.futures)
    for pid in client.run(os.getpid).values():
        psutil.Process(pid).kill()
    assert first.then(lambda number: Step(note=2 * number)).notes == [22, 42]
    client.wait_for_workers(2, timeout=60)


def test_nothing_listens_beyond_loopback(client):
    processes = [psutil.Process(pid) for pid in (os.getpid(), *client.run(os.getpid).values())]
    sockets = [s for p in processes for s in p.net_connections() if s.status == "LISTEN"]
    assert {s.laddr.ip for s in sockets} == {"127.0.0.1"}


@pytest.fixture
def folder(tmp_path):
    """Eleven parts, so that their order matters, and the same table in one file."""
    X, y, _ = blobs(1100)
    frame = pd.DataFrame({"id": [f"r{row}" for row in range(1100)], "size": 50 * X[:, 0]})
    frame["embedding"], frame["kind"] = list(X[:, 1:]), np.array(["007", "1", "2", None])[y]
    frame.to_parquet(tmp_path / "whole.parquet")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/_SUCCESS").touch()
    for number in range(12):
        frame[100 * number :][:100].to_parquet(tmp_path / f"data/part.{number}.parquet")
    frame.dropna()[["id", "kind"]].to_csv(tmp_path / "known.csv", index=False)
    return frame


@pytest.mark.parametrize(
    "labels", [("--label-column", "kind"), ("--labels", "known.csv", "--exclude", "kind")]
)
def test_the_command_matches_one_machine(run, client, folder, labels):
    options = *labels, "--standardize", "--probabilities", "--min-confidence", 0.88
    assert run("label", "whole.parquet", *options, "-o", "one.parquet")[0] == 0
    where = "--scheduler", client.scheduler.address, "--n-shards", 1
    status, out, err = run("label", "data", *options, *where, "-o", "out", "--json")
    assert status == 0, err
    # A folder of parts has neither of these columns.
    single = pd.read_parquet("one.parquet").drop(columns=["guess", "digest"])
    # Each engine scales the features' coordinates by a sample of its own.
    pd.testing.assert_frame_equal(pd.read_parquet("out"), single, atol=5e-3)
    assert sum(single.status == "inferred") > 1000
    assert json.loads(out)["uncertain"] == sum(single.status == "uncertain") > 0


def test_the_command_starts_its_own_workers(run, folder):
    options = "--label-column", "kind", "--exclude", "id", "--workers", 1, "--tol", 1e-3
    status, _, err = run("label", "data", *options, "-o", "out")
    assert status == 0, err
    assert "'size', 'embedding[0]', 'embedding[1]', 'embedding[2]': standardised" in err
    assert pd.read_parquet("out").id.tolist() == list(range(1100))


def test_a_failed_run_leaves_the_earlier_output(run, client, folder, monkeypatch):
    command = "label", "data", "--label-column", "kind", "--scheduler", client.scheduler.address
    command += "--tol", 1e-3
    assert run(*command, "-o", "out")[0] == 0
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    names = set(Path().iterdir())
    real = parquet_folder.part_name
    monkeypatch.setattr(
        parquet_folder, "part_name", lambda n, total: "no/way" if n == 7 else real(n, total)
    )
    for output in ("out", "new"):
        assert run(*command, "--probabilities", "-o", output)[0] != 0
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before
    assert set(Path().iterdir()) == names


def test_the_command_refuses(run, client, folder):
    folder.assign(size=np.nan)[:5].to_parquet("data/part.12.parquet")
    where = "--label-column", "kind", "--scheduler", client.scheduler.address
    for arguments, message in [
        (("data", *where, "-o", "out", "--no-prepare"), "part.12.parquet, row 0, column 'size'"),
        (("data", *where, "-o", "out", "--power", 2), "support --power 2"),
        (("data", *where, "-o", "out", "--save", "m.npz"), "--save"),
        (("data", *where, "-o", "out.csv"), "a folder of Parquet files"),
        (("data", *where, "-o", "data/out"), "mix the labels with the input"),
        (("whole.parquet", *where, "-o", "data"), "holds other files"),
        (("known.csv", *where, "-o", "out"), "no .parquet files"),
        (("data", "--label-column", "kind", "--n-shards", 2), "--workers"),
    ]:
        status, _, err = run("label", *arguments)
        assert (status, message in err) == (2, True), err
    assert not Path("out").exists()


def test_only_this_fits_tasks_are_woken():
    tasks = [SimpleNamespace(key=(f"search-{token}", 0, 0)) for token in ("ours", "theirs")]
    woken = {}
    scheduler = SimpleNamespace(unrunnable=tasks, transitions=lambda moves, _: woken.update(moves))
    rounds._wake_stranded(scheduler, "ours")
    assert list(woken) == [tasks[0].key]


def test_above_the_sample_size_too_the_labels_are_one_machines():
    X, truth = moons(30_000)
    graph, y = build_graph(X), hide(truth, [12, 4])
    assert same_labels(DaskCLGC(n_shards=2).fit(graph, y), CLGC().fit(graph, y)) == 1


def test_features_and_copies_in_different_shards_are_as_on_one_machine():
    rng, truth = np.random.default_rng(0), np.arange(900) % 3
    X = rng.normal(size=(900, 60)) + 2.5 * np.eye(3, 60)[truth]
    source = np.append(np.arange(900), rng.integers(300, size=400))
    graph, y = build_graph(X[source]), hide(truth[source], 25)
    single, sharded = CLGC().fit(graph, y), DaskCLGC(n_shards=3).fit(graph, y)
    assert sharded.report_["feature_weight"] == pytest.approx(
        single.report_["feature_weight"], 1e-3
    )
    assert single.report_["feature_weight"] > 0.5
    for name in ("label_distributions_", "novelty_"):
        np.testing.assert_allclose(getattr(sharded, name), getattr(single, name), atol=1e-3)


def test_joins_on_a_cluster(run, client):
    Path("parts").mkdir()
    table = small.TABLE.assign(specimen=range(1, 13), id=["twin", "twin", *small.NAMES[2:]])
    command = ("label", "parts", "--labels", "seeds.csv", "-o", "out")
    command += ("--scheduler", client.scheduler.address)
    for part in range(2):
        table[6 * part : 6 * part + 6].to_parquet(f"parts/{part}.parquet", index=False)
    small.write("seeds.csv", "specimen,sort", "6,fish", "7,bird")
    assert "1 ids repeat" in run(*command)[2]
    assert pd.read_parquet("out").label.tolist() == small.KINDS


@pytest.mark.parametrize("name", ["wild grid", "deep tree", "patches", "sites"])
def test_hard_graphs_converge(name):
    rng = np.random.default_rng(0)
    graph = build_graph(FAMILIES[name](5000, rng), affinity="precomputed")
    y = np.full(graph.n_rows, -1)
    y[rng.choice(len(y), 10, False)] = np.arange(10) % 2
    sharded = DaskCLGC(n_shards=3, tol=1e-8).fit(graph, y)
    assert sharded.report_["status"] == "converged"
    assert_same_scores(sharded, CLGC(tol=1e-8).fit(graph, y), 1e-4)


def test_a_raw_dask_frame(case):
    X, y, truth = case
    frame = pd.DataFrame({"tiny": 1e-6 * X[:, 0], "kind": np.array([*"abcdefghij"])[truth]})
    frame["price"] = [f"€{value:.2f}" for value in 100 * X[:, 1]]
    model = quick(n_shards=2).fit(dd.from_pandas(frame, npartitions=3), y)
    assert model.report_["preparation"]["price"] == "read as € amounts, standardised"
    assert np.mean(model.transduction_.compute() == truth) > 0.97
