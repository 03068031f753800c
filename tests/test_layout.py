"""Imports point one way, and heavy ones are late."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import numpy as np
import pytest
from samples import blobs

import sparse_clgc
from sparse_clgc.estimators import ESTIMATORS
from sparse_clgc.inputs.parameters import METHODS, Settings

ROOT = Path(sparse_clgc.__file__).parent
LAYERS = [
    "__main__", "__init__", "cli", "plot", "workflows", "distributed", "estimators", "graphs",
    "saving", "model", "inputs", "core",
]  # fmt: skip
# The five packages of the design, those that they depend on, and psutil.
CORE_NEEDS = {
    "numpy", "scipy", "numba", "pyamg", "pynndescent", "llvmlite", "sklearn", "joblib",
    "threadpoolctl", "psutil",
}  # fmt: skip


def imports(path):
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield resolve_name("." * node.level + (node.module or ""), package)


def test_imports_point_down():
    for path in ROOT.rglob("*.py"):
        layer = path.relative_to(ROOT).parts[0].removesuffix(".py")
        used = {name.split(".")[1] for name in imports(path) if name.startswith("sparse_clgc.")}
        assert used <= set(LAYERS[LAYERS.index(layer) :]), path


def test_no_import_circle():
    """Late imports and those for type checkers count too."""
    names = {
        path: ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        )
        for path in ROOT.rglob("*.py")
    }
    needs = {name: set(imports(path)) & set(names.values()) for path, name in names.items()}
    for name in (
        "sparse_clgc",
        "sparse_clgc.core.graph",
        "sparse_clgc.core.solver",
    ):  # `from . import x`
        needs[name] = set()
    assert len(list(TopologicalSorter(needs).static_order())) == len(names)


@pytest.mark.parametrize("library", ["pynndescent", "pyamg"])
def test_one_file_imports(library):
    users = [p for p in ROOT.rglob("*.py") if any(n.split(".")[0] == library for n in imports(p))]
    assert len(users) == 1


@pytest.mark.parametrize(
    ("argument", "shown", "absent"),
    [("--help", "COMMAND", ["numpy", "numba", "sklearn"]), ("demo", "Accuracy", ["pynndescent"])],
)
def test_late_imports(argument, shown, absent):
    command = [sys.executable, "-X", "importtime", "-m", "sparse_clgc", argument]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert shown in done.stdout
    assert "sparse_clgc" in imported
    assert not imported & set(absent)


def test_labelling_an_array_does_not_wait_for_scikit_learn(tmp_path):
    X, y, _ = blobs()
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "y.npy", y)
    program = (
        "import sys; sys.modules['sklearn'] = None; from sparse_clgc.cli import main;"
        "sys.exit(any(main([job, 'X.npy', '--labels', 'y.npy']) for job in ('label', 'suggest')))"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, capture_output=True)


@pytest.mark.parametrize("name", METHODS)
def test_estimators_and_settings_agree(name):
    assert ESTIMATORS[name]().get_params() == Settings.checked(name).parameters


def test_no_two_files_share_a_name():
    names = [path.name for path in ROOT.rglob("*.py") if path.name != "__init__.py"]
    assert len(names) == len(set(names))


def test_the_solver_stands_without_the_estimators():
    program = "from sparse_clgc import theta, smooth, relevance; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    layers = {name.split(".")[1] for name in loaded if name.startswith("sparse_clgc.")}
    assert "core" in layers
    assert layers.isdisjoint(["estimators", "model"])


def test_the_core_imports_only_itself_and_the_numerical_packages():
    for path in (ROOT / "core").rglob("*.py"):
        for name in imports(path):
            is_own = f"{name}.".startswith("sparse_clgc.core.")
            assert is_own or name.split(".")[0] in CORE_NEEDS | sys.stdlib_module_names, path


def test_a_program_on_the_core_loads_nothing_else():
    program = """
import sys
import numpy as np
from sparse_clgc import core

X = np.random.default_rng(0).normal(size=(5000, 12))
y = np.where(np.arange(5000) < 20, X[:, 0] > 0, -1)
W = core.knn_graph(X)
core.clgc(W, y), core.clgc(W[:500, :500] + 1e-3 * (1 - np.eye(500)), y[:500], solver="dense")
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {name.split(".")[1] for name in loaded if name.startswith("sparse_clgc.")} == {"core"}
    assert {"pandas", "pyarrow", "tqdm"}.isdisjoint(loaded)


def test_public_names_resolve():
    assert all(getattr(sparse_clgc, name).__doc__ for name in sparse_clgc.__all__)
