"""The manual: its examples run and print what it says, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
from matplotlib import pyplot

import fasttree as ft
from benchmarks.compare import custom_loss
from benchmarks.data import generate
from fasttree import engine

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# A block of text right after an example is its output.
EXAMPLE = re.compile(r"^```python\n(.*?)^```$(?:\n\n```text\n(.*?)^```$)?", re.M | re.S)
CODE = re.compile(r"^```.*?^```$", re.M | re.S)
PROTOCOL = re.compile(r"_|[gs]et_params|get_metadata_routing|set_\w+_request")  # scikit-learn's


def prose(page):
    return CODE.sub("", page.read_text("utf-8"))


def lines(text):
    return [line.rstrip() for line in text.splitlines()]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture(autouse=True)
def offscreen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))],
    ids=lambda p: p.name,
)
def test_the_examples_of_a_page_run_in_order(page, capsys):
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        above = "\n" * text.count("\n", 0, example.start(1))  # so that tracebacks give the line
        exec(compile(above + example[1], page, "exec"), names)
        printed = capsys.readouterr().out
        if example[2] is not None:
            assert lines(printed) == lines(example[2])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!https?://)([^) ]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in prose(PAGES[0])] == []


def test_the_api_page_names_everything_public():
    text = prose(ROOT / "docs" / "api.md") + prose(ROOT / "docs" / "engine.md")
    names = {*ft.__all__, *engine.__all__}
    for name in ft.__all__:
        if name.endswith(("Classifier", "Regressor")):
            model = getattr(ft, name)()
            names |= {*model.get_params(), *(own for own in dir(model) if not PROTOCOL.match(own))}
    assert names - set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", text)))) == set()


def test_the_booster_of_the_manual_is_the_one_that_is_benchmarked():
    exec(EXAMPLE.search((ROOT / "docs" / "engine.md").read_text("utf-8"))[1], names := {})
    X, y = generate(500, 9)
    found, wanted = (boost(X, y, 3, 4) for boost in (names["boost"], custom_loss.boost))
    assert engine.predict_many(found, X).tolist() == engine.predict_many(wanted, X).tolist()
