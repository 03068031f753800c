"""Each section of the page says the right thing about each kind of fit.

The rows have two features, so that the map needs no t-SNE.
"""

import re
import shlex
from copy import copy
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import sparse_clgc
from sparse_clgc import CLGC, audit, audit_sample, write_report
from sparse_clgc.estimators import open_classifier, with_fit
from sparse_clgc.workflows.report import figures, page as page_module


class Element:
    """A piece of the page, as a parser of HTML reads it."""

    def __init__(self, tag, attributes):
        self.tag, self.attributes, self.children = tag, attributes, []
        classes = attributes.get("class", "").split()
        self.names = {tag, f"#{attributes.get('id')}", *(f".{name}" for name in classes)}

    def all(self, name):
        """Find the elements within this one by their tag, "#id" or ".class"."""
        found = []
        for child in self.children:
            if isinstance(child, Element):
                found += [child] * (name in child.names) + child.all(name)
        return found

    def __getitem__(self, name):
        return self.all(name)[0]

    def __str__(self):
        return "".join(map(str, self.children))

    @property
    def text(self):
        return " ".join(str(self).split())


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("page", {})]

    def handle_starttag(self, tag, attributes):
        self.open[-1].children.append(element := Element(tag, dict(attributes)))
        if tag not in ("meta", "input"):
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, text):
        self.open[-1].children.append(text)


def read_page(path):
    parser = Parser()
    parser.feed(Path(path).read_text(encoding="utf-8"))
    return parser.open[0]


@pytest.fixture
def page_of(tmp_path):
    def page_of(model, show=None, **options):
        write_report(model, tmp_path / "page.html", show, **options)
        return read_page(tmp_path / "page.html")

    return page_of


def clusters(sizes, n_labels=8):
    """Make overlapping classes along a line, with labels for the first three: X, y, the truth."""
    codes = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(size=(len(codes), 2)) + np.outer(codes, [3.5, 0])
    truth = np.array(["ant", "bee", "cat", "dog"], object)[codes]
    place_in_class = np.arange(len(codes)) - np.searchsorted(codes, codes)
    return X, np.where((place_in_class < n_labels) & (codes < 3), truth, None), truth


def column_total(page, column):
    """Add up a column of the list of classes, between its heading and its total."""
    figures = [cell.text.split(" ")[0] for cell in page["#classes"].all(column)[1:-1]]
    return sum(int(figure.replace(",", "")) for figure in figures if figure)


def entries(page):
    return {entry["bdi"].text: entry for entry in page.all("details")}


X, Y, TRUTH = clusters([240, 160, 120, 80], n_labels=20)


@pytest.fixture(scope="module")
def fitted():
    return CLGC().fit(X, Y)


@pytest.fixture(scope="module")
def audited(fitted):
    """The checks name the class "dog", which has no labels, and one of them is unsure."""
    model = copy(fitted)
    rows = audit_sample(model, 300)
    with pytest.warns(UserWarning, match="recall of 'dog'"):
        audit(model, rows, ["unsure", *TRUTH[rows[1:]]], accuracy=0.85)
    return model


def test_counts_add_up_with_a_class_that_the_checks_found(audited, page_of):
    page = page_of(audited)
    classes = entries(page)
    assert list(classes) == [*pd.Series(audited.transduction_).value_counts().index, "dog"]
    assert "found by the checks" in classes["dog"].text
    assert column_total(page, ".size") == column_total(page, ".corrected") == len(X)
    for name, counts in audited.report_["counts"].items():
        assert classes[name][".size"].text == str(np.sum(audited.transduction_ == name))
        assert classes[name][".corrected"].text == "{count} ({low} to {high})".format(**counts)


def test_a_class_opens_to_its_checks_confusions_and_second_guesses(audited, page_of):
    ant = entries(page_of(audited))["ant"]
    for kind, figure in audited.report_["audit"]["by_class"]["ant"].items():
        assert f"{kind} is {figure['share']:.0%} among the {figure['checks']} checked" in ant.text
    assert re.search(r"Confused with bee \(about \d+ rows\)", ant.text)
    least_sure = ant.all(".rows")[1].all("li")
    assert len(least_sure) == 3
    for row in least_sure:
        chance = audited.label_distributions_[int(row.all("bdi")[1].text), 1]
        assert row.text.endswith(f"second guess bee ({chance:.0%})")


def test_the_map_tags_each_dot_as_the_table_does(audited, page_of):
    page, table = page_of(audited), audited.to_frame()
    dots = page.all("circle")
    assert 0 < table.label.isna().sum() < len(dots) == len(table)
    for dot, row in zip(dots, table.itertuples()):
        assert f".class-{list(audited.classes_).index(row.guess)}" in dot.names
        assert (".doubtful" in dot.names) == (row.status != "given" and row.confidence < 0.7)
        assert (".unlabelled" in dot.names) == (row.status == "uncertain")
        verdict = "No label; best guess" if row.status == "uncertain" else "Labelled"
        assert dot.text.startswith(f"Row {row.Index}: {verdict} {row.guess}")
    in_group = [row for row, dot in enumerate(dots) if ".group-1" in dot.names]
    assert in_group == sparse_clgc.discover(audited)[0].rows.tolist()
    choices = {option.attributes["value"] for option in page.all("option")}
    assert choices >= {"doubtful", "unlabelled", "group-1", "class-0", "class-1", "class-2"}


def test_captions_cover_no_dot_and_stay_in_the_picture():
    points = np.random.default_rng(0).normal([700, 20], 5, size=(50, 2))
    summary = figures.ClassSummary(0, "a long name", "", False, *[None] * 9)
    (caption,) = figures._place_captions([summary], np.zeros(50), points)
    assert not (np.abs(points - caption.centre) < caption.half_size).all(axis=1).any()
    assert (caption.centre + caption.half_size < [720, 540]).all()
    assert (caption.centre - caption.half_size > 0).all()


def test_markup_stays_text(page_of):
    name, cell = '<b a="1">ant</b>', "</title></svg><script>alert(1)</script>"
    ids = [f'"><img src={row}>' for row in range(len(X))]
    model = CLGC().fit(pd.DataFrame(X, ids), np.where(Y == "ant", name, Y))
    page = page_of(model, pd.Series(cell, ids), title="</title><u>Insects")
    assert not page.all("b") + page.all("img") + page.all("u")
    assert len(page.all("script")) == 1 and "alert" not in page["script"].text
    assert page["title"].text == page["h1"].text == "</title><u>Insects"
    assert page["circle"]["title"].text == f"Row {ids[0]}: Labelled {name} by a person {cell}"
    shown, row_id = (part.text for part in entries(page)[name]["li"].all("bdi"))
    assert shown == cell and row_id in ids
    assert name in [option.text for option in page.all("option")]


def test_a_failed_audit_promises_nothing(fitted, page_of):
    model = copy(fitted)
    rows = audit_sample(model, 12)
    with pytest.warns(UserWarning, match="No rows can be promised"):
        audit(model, rows, TRUTH[rows], accuracy=0.99)
    page = page_of(model)
    assert "No rows can be promised to be 99% right" in page[".promise"].text
    assert "the model labelled 0," in page["body"].text
    assert "12 checks cannot rank 3 classes" in page["#classes"].text
    assert all("No label; best guess" in row.text for row in page["#classes"].all("li"))
    assert "Use the labels" not in page["#steps"].text


def test_an_audit_of_one_class_promises_only_that_class(fitted, page_of):
    model = copy(fitted)
    rows = audit_sample(model, 100, of_class="ant")
    found = audit(model, rows, TRUTH[rows], accuracy=0.8, of_class="ant")
    page = page_of(model)
    promise = page[".promise"].text
    assert f"Of the {found.accepted.sum()} labels of the class ant that the model gave" in promise
    assert "The other classes keep their labels, with no promise" in promise
    assert not page.all(".corrected")
    assert "audit_sample(model, 100, of_class='ant')" in page["#steps"].text


@pytest.mark.parametrize("has_figures", [True, False])
def test_audits_of_earlier_releases(audited, page_of, has_figures):
    model, (_, fit) = copy(audited), open_classifier(audited)
    kept = {name: x for name, x in fit.promise.figures.items() if name != "by_class"}
    counts = fit.promise.counts | {"unsure": {"count": 2, "low": 1, "high": 9}}
    promise = replace(fit.promise, figures=kept if has_figures else {}, counts=counts)
    page = page_of(with_fit(model, replace(fit, promise=promise)))
    n_covered = np.sum(audited.to_frame().status == "inferred")
    opening = "Of the" if has_figures else "An audit covers"
    assert page[".promise"].text.startswith(f"{opening} {n_covered} ")
    assert "precision" not in page["#classes"].text
    assert set(entries(page)) == {"ant", "bee", "cat", "dog"}


@pytest.mark.parametrize(
    ("options", "origin", "differs"),
    [
        ({}, "estimated", True),
        ({"class_prior": [0.8, 0.2]}, "given", True),
        ({"class_prior": "uniform"}, "given", False),
        ({"decision": "argmax"}, "assumed", False),
    ],
)
def test_shares_and_their_origin(page_of, options, origin, differs):
    X, y, _ = clusters([320, 80])
    model = CLGC(**options).fit(X, y)
    shares = page_of(model)["#shares"]
    assert f"Of the rows, {origin}" in shares.text
    assert f"ant {model.report_['estimated_shares'][0]:.1%} 50.0%" in shares.text
    assert ("differs from the share of the labels" in shares.text) == differs


def test_no_groups(page_of):
    X, y, _ = clusters([100, 100, 100], n_labels=30)
    page = page_of(CLGC().fit(X, y))
    assert "None was found" in page["#groups"].text
    assert "discover" not in page["#steps"].text


def test_an_island_in_a_question_of_two_classes(page_of):
    X, y, _ = clusters([100, 100])
    with pytest.warns(UserWarning, match="unreached"):
        model = CLGC(feature_weight=0).fit(np.vstack([X, X[:60] + 100]), [*y, *[None] * 60])
    page = page_of(model)
    assert page["h1"].text == "Labels for 260 rows: is the class ant or bee?"
    assert "60 rows that no label reaches" in page["#left-open"].text
    assert page.all("circle")[-1].text == "Row 259: No label, because no label reaches this row"
    assert column_total(page, ".size") == 260
    assert "Group 1: 60 rows, which no label reaches" in page["#groups"].text
    assert "new class" not in page["body"].text and "discover" not in page["#steps"].text


def test_more_classes_than_the_page_lists(audited, page_of, monkeypatch):
    monkeypatch.setattr(page_module, "_MOST_CLASSES", 2)
    page = page_of(audited)
    assert len(entries(page)) == 3 and "dog" in entries(page)
    assert "1 smaller class, not listed" in page["#classes"].text
    assert column_total(page, ".size") == column_total(page, ".corrected") == len(X)
    assert all(page.all(link.attributes["href"]) for link in page.all("a"))


def test_a_small_map_still_has_every_class_and_group(audited, page_of, monkeypatch):
    monkeypatch.setattr(figures, "_MAPPED_ROWS", 80)
    page = page_of(audited)
    tags = {tag for dot in page.all("circle") for tag in dot.names}
    assert len(page.all("circle")) == 80
    assert all(len(page["svg"].all(tag)) >= 15 for tag in (".group-1", ".given", ".unlabelled"))
    assert all(f".class-{code}" in tags for code in range(3))


def test_blank_cells_are_blank(fitted, page_of):
    in_pandas = pd.DataFrame(
        {
            "n": pd.array([None, 3] * 300, "Int64"),
            "day": pd.to_datetime([None, "2020-01-02"] * 300),
            "x": [np.nan, 0.5] * 300,
            "word": pd.array([None, "NaT"] * 300, "string"),
        }
    )
    for frame in (in_pandas, pl.from_pandas(in_pandas)):
        blank, filled = page_of(fitted, frame).all("circle")[:2]
        assert blank.text.endswith("person n: · day: · x: · word:")
        assert filled.text.endswith("n: 3 · day: 2020-01-02 00:00:00 · x: 0.5 · word: NaT")


@pytest.mark.filterwarnings("ignore:The promise is about all classes")
def test_the_steps_for_python_work_as_written(fitted, page_of):
    scope = {name: getattr(sparse_clgc, name) for name in ("discover", "suggest", "audit_sample")}
    scope |= {"audit": audit, "model": copy(fitted), "y": Y.copy()}
    for code in (part.text for part in page_of(fitted)["ol"].all("code")):
        if code == "y":
            scope["y"][scope["rows"]] = TRUTH[scope["rows"]]
        elif code == "checks":
            scope["checks"] = TRUTH[scope["rows"]]
        else:
            exec(code, scope)
    assert "dog" in scope["model"].classes_
    assert 0 < scope["model"].audit_threshold_ < 1


def test_the_steps_for_the_command_work_as_written(run):
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": Y}).to_csv("pets.csv", index_label="id")
    data = "pets.csv --label-column kind"
    run("label", *data.split(), "--report", "page.html")
    page = read_page("page.html")
    assert page["h1"].text == "Labels for 600 rows of pets.csv: is the “kind” ant, bee or cat?"
    for code in (part.text for part in page["ol"].all("code")):
        if code.startswith("--labels"):
            data += f" {code}"
        elif code.startswith("sparse-clgc"):
            _, command, *options = shlex.split(code.replace("$DATA", data))
            status, _, err = run(command, *options)
            assert status == 0, err
            if command != "label":
                sheet = pd.read_excel(options[-1])
                sheet.assign(label=TRUTH[sheet.id]).to_excel(options[-1], index=False)
    page = read_page("page.html")
    n_inferred = np.sum(pd.read_excel("labelled.xlsx").status == "inferred")
    n_promised = int(re.search(r"The (\d+) rows \(", err)[1])
    assert f"Of the {n_promised} labels that the model gave" in page[".promise"].text
    assert f"since checked {n_promised - n_inferred} of them" in page[".promise"].text
    assert "dog" in entries(page)
