"""The page says what the fit found, needs no network, and keeps users' text as text."""

import re
import shutil
import subprocess
from base64 import b64encode
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import blobs
from small_files import result

from sparse_clgc import CLGC, audit, audit_sample, class_counts, write_report
from sparse_clgc.workflows.report import figures

X, Y, TRUTH = blobs(600, per_class=6, spread=4.0)
NAMES = np.array(["<b>ant</b>", "bee & wasp", "{{ 7 * 7 }}", None])
SHOWN = pd.DataFrame({"note": ["</li><script>document.title = 'ran'</script>"] * len(X)})
BROWSER = next(filter(shutil.which, ["chromium", "chromium-browser", "google-chrome"]), None)


@pytest.fixture(scope="module")
def audited():
    model = CLGC().fit(X, NAMES[Y])
    rows = audit_sample(model, 300)
    found = audit(model, rows, NAMES[TRUTH[rows]], accuracy=0.9)
    return model, found, class_counts(model, rows, NAMES[TRUTH[rows]])


@pytest.fixture
def quick_map(monkeypatch):
    """Place the dots by their first two features, because t-SNE takes seconds."""
    monkeypatch.setattr(figures, "map_rows", lambda fit, rows: fit.problem.features[rows, :2])


def test_the_page_has_the_audits_figures_and_no_markup_of_the_users(audited, tmp_path):
    model, found, counts = audited
    write_report(model, tmp_path / "page.html", SHOWN)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    words = " ".join(page.split())
    assert f"Of the {found.accepted.sum()} labels that the model gave, at least 90% are" in words
    assert f"{found.coverage:.0%} of the unlabelled rows" in words
    assert all(f"({low} to {high})" in page for low, high in zip(counts.low, counts.high))
    assert "&lt;b&gt;ant" in page and "{{ 7 * 7 }}" in page
    assert not re.search(r"<b>|https?:|src=", page)
    (script,) = re.findall(r"<script(.*?)</script>", page, re.DOTALL)
    digest = b64encode(sha256(script.removeprefix(">").encode()).digest()).decode()
    assert f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'" in page
    assert "document.title" not in script


@pytest.mark.skipif(not BROWSER, reason="no browser is installed")
@pytest.mark.usefixtures("quick_map")
def test_a_browser_loads_the_page(audited, tmp_path):
    write_report(audited[0], page := tmp_path / "page.html", SHOWN)
    options = "--headless", "--no-sandbox", f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"
    loaded = subprocess.run([BROWSER, *options, page.as_uri()], capture_output=True, text=True)
    assert "<title>Labels for 600 rows: is the class &lt;b&gt;ant" in loaded.stdout
    assert '<body class="scripted">' in loaded.stdout
    assert loaded.stdout.count("<circle") == 600
    assert loaded.stdout.count("<details") == 3


@pytest.mark.usefixtures("quick_map")
def test_many_classes_and_long_texts_stay_under_5_mb(tmp_path):
    X, y, _ = blobs(3200, classes=320, per_class=2, spread=1.0)
    model = CLGC(n_neighbors=15).fit(X, y)
    write_report(model, tmp_path / "page.html", pd.Series(["<" * 2000] * len(X)))
    assert (tmp_path / "page.html").stat().st_size < 5e6


@pytest.mark.usefixtures("quick_map")
def test_to_frame_is_the_commands_table(run):
    frame = pd.DataFrame(X, [f"row {row}" for row in range(len(X))], [*"abcd"])
    frame.assign(kind=NAMES[Y]).to_csv("data.csv", index_label="id")
    options = "--label-column", "kind", "--max-novelty", 1, "--report", "page.html"
    written = result(run("label", "data.csv", *options)).set_index("id")
    ours = CLGC().fit(frame, NAMES[Y]).to_frame()
    assert (list(ours.index), [*ours, "digest"]) == (list(written.index), list(written))
    assert ours.label.tolist() == written.label.tolist()
    np.testing.assert_allclose(ours.confidence, written.confidence.astype(float), atol=1e-3)
    assert "Labels for 600 rows" in Path("page.html").read_text(encoding="utf-8")


def test_to_frame_applies_an_audits_threshold_to_new_rows(audited):
    model = audited[0]
    table = model.to_frame(pd.DataFrame(X + 0.3, index=np.arange(len(X)) + 1000))
    is_covered = table.confidence >= model.audit_threshold_
    assert table.index[0] == 1000 and 0 < is_covered.sum() < len(X)
    assert table.label.notna().equals(is_covered)
    assert table.guess.tolist() == model.predict(X + 0.3).tolist()
