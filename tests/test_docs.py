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
# The others have tests of their own.
RUNNABLE = [page for page in PAGES if page.stem not in ("tutorial", "cluster", "preparing")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def assert_reads_alike(found, shown):
    """Only the spacing may differ: at the digits shown, no figure varies by processor or thread."""
    assert found.split() == shown.split(), found


@pytest.mark.filterwarnings("ignore:The labelled rows are unlike the others")
@pytest.mark.filterwarnings("ignore:The promise is about all classes together")
def test_tutorial(run):
    result = doctest.testfile(str(ROOT / "docs/tutorial.md"), False, encoding="utf-8")
    assert result.attempted > 20
    assert not result.failed


@pytest.mark.filterwarnings("ignore:.* rows are unreached")
@pytest.mark.filterwarnings("ignore:.* of these rows are more novel")
@pytest.mark.filterwarnings("ignore:The promise is about all classes together")
@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_programs_and_commands(run, capsys, page):
    """A block of text shows what the program before it prints."""
    if "text_model=" in "".join(blocks(page, "python")):
        pytest.importorskip("sentence_transformers")
    scope, text = {}, page.read_text(encoding="utf-8")
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            capsys.readouterr()
            exec(code, scope)
        elif language == "text":
            assert_reads_alike(capsys.readouterr().out, code)
        elif language == "console":
            for command in code.splitlines():
                # The full sizes take many minutes.
                _, _, *arguments = shlex.split(re.sub(r"--sizes \S+", "--sizes 500", command))
                status, _, err = run(*arguments)
                assert status == 0, err


def test_the_cluster_example(tmp_path):
    (script := tmp_path / "example.py").write_text(*blocks(ROOT / "docs/cluster.md", "python"))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert done.stdout == f"{load_digits().target[50:60]}\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
        assert (target := page.parent / name if name else page).exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in titles]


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
