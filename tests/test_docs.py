"""The tutorial, and every sparse-clgc command and Python example in the docs."""

import doctest
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def without_figures(text):
    """Seconds and the last digits of a confidence differ between machines."""
    return re.sub(r"(?<=0\.\d\d)\d+", "", re.sub(r"[\d.]+ s$", "", text, flags=re.MULTILINE))


@pytest.mark.filterwarnings("ignore:The labelled rows are unlike the others")
def test_tutorial(run):
    result = doctest.testfile(str(ROOT / "docs/tutorial.md"), False, encoding="utf-8")
    assert result.attempted > 20
    assert not result.failed


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=lambda p: p.name)
def test_commands(run, page):
    for code in blocks(page, "python"):
        exec(code, {})
    for step in "".join(blocks(page, "console")).split("$ ")[1:]:
        command, _, shown = step.partition("\n")
        # The full sizes take many minutes.
        program, *arguments = shlex.split(re.sub(r"--sizes \S+", "--sizes 500", command))
        if program == "head":
            out, err = (
                "".join(Path(arguments[1]).read_text().splitlines(True)[: -int(arguments[0])]),
                "",
            )
        else:
            assert program == "sparse-clgc"
            status, out, err = run(*arguments)
            assert status == 0, err
        if shown and arguments[0] != "bench":
            assert without_figures(err + out) == without_figures(shown)


def test_the_cluster_example(tmp_path):
    (script := tmp_path / "example.py").write_text(*blocks(ROOT / "docs/cluster.md", "python"))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert done.stdout == f"{load_digits().target[50:60]}\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()


def test_the_reference_is_that_of_the_docstrings():
    page = runpy.run_path(str(ROOT / "docs/make_reference.py"))["make_page"]()
    assert page == (ROOT / "docs/reference.md").read_text(encoding="utf-8")


def test_the_recipe_for_images(run):
    pytest.importorskip("transformers")
    from matplotlib.image import imsave

    Path("images").mkdir()
    rng, ramp = np.random.default_rng(0), np.arange(64)
    for number in range(24):
        stripes = np.sin(ramp / rng.uniform(1, 2)) * np.ones((64, 1))
        disc = np.hypot(ramp - 32, ramp[:, None] - 32) < rng.uniform(12, 24)
        imsave(f"images/{number}.png", (stripes, disc)[number % 2], cmap="gray")
    scope = {}
    exec(blocks(ROOT / "docs/preparing.md", "python")[-1], scope)
    assert scope["labels"] == {f"{n}.png": ("stripes", "disc")[n % 2] for n in range(24)}
