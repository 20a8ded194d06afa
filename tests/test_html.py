"""The page of `to_html`, in a real browser."""

import re

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import fasttree as ft
from tests import reader
from tests.test_pictures import SHOWN, program

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def tab():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser.new_page(offline=True)
        browser.close()


@pytest.fixture
def visit(tab, tmp_path):
    """Open a model's page, and fail on any script error, dialog or further request."""
    path, events = tmp_path / "tree.html", []
    record = lambda event: events.append(getattr(event, "url", event))  # noqa: E731

    def open_page(model, **arguments):
        model.to_html(path, **arguments)
        tab.goto(path.as_uri())
        return tab

    for kind in ("pageerror", "dialog", "request"):
        tab.on(kind, record)
    yield open_page
    for kind in ("pageerror", "dialog", "request"):
        tab.remove_listener(kind, record)
    assert events == [path.as_uri()]


@pytest.mark.parametrize("multiway", [False, True])
def test_the_page_says_what_the_text_says(visit, multiway):
    model = reader.fitted("mixed", multiway)[0]
    page = visit(model)
    page.click("#open")
    tree, notes = model.to_text().replace("<=", "≤").split("\n\n")
    lines = [line.split("── ")[-1] for line in tree.splitlines()]
    conditions = [re.sub(r" → .*| \([\d,]+ rows?\)$", "", line) for line in lines]
    assert page.locator(".condition").all_text_contents() == conditions
    assert page.locator(".prediction").all_text_contents() == re.findall(r"→ (\S+)", tree)
    assert page.text_content("#notes") == notes.replace("\n", " ")


def test_folding_by_mouse_and_keyboard(visit):
    page = visit(ft.DecisionTreeClassifier().fit([[1], [2], [4], [4], [7]], list("abccd")))
    rows = page.locator(".row")
    assert rows.count() == 7
    rows.nth(1).click()
    assert (rows.count(), rows.nth(1).get_attribute("aria-expanded")) == (5, "false")
    assert "2 leaves" in rows.nth(1).inner_text()
    for key in ("ArrowRight", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    assert (rows.count(), page.text_content("#path")) == (7, "Node 3: x0 ≤ 3 and x0 > 1")
    page.click("#close")
    assert rows.count() == 3
    page.click("#deeper")
    assert rows.count() == 7


def test_a_large_tree_builds_only_its_open_rows(visit):
    x = np.arange(5001.0)
    page = visit(ft.DecisionTreeRegressor().fit(x[:, None], x))
    assert page.evaluate("document.querySelectorAll('*').length") < 500
    page.click("#open")
    assert page.evaluate("document.querySelectorAll('.row').length") == 10_001


def test_a_deep_tree(visit):
    page = visit(reader.deep_model())
    page.click("#open")
    assert page.evaluate("document.querySelectorAll('[aria-level=\"1500\"]').length") == 2


def test_a_single_leaf(visit):
    page = visit(ft.DecisionTreeRegressor().fit([[0], [1]], [2.5, 2.5]))
    assert page.locator(".words").all_text_contents() == ["all rows → 2.5"]


def test_users_text_is_not_markup(visit):
    page = visit(reader.hostile_model(), title=reader.HOSTILE[1])
    assert set(page.locator(".prediction").all_text_contents()) == set(SHOWN)
    assert page.locator(".condition").nth(1).text_content().startswith(f"{reader.CODE} = ")
    assert page.title() == reader.HOSTILE[1]
    assert page.locator("img").count() == 0


def test_two_pages_in_one_notebook(tab):
    models = reader.hostile_model(), reader.banded_model()[0]
    tab.set_content("".join(model.to_html()._repr_html_() for model in models))
    first, second = (frame.content_frame.locator(".row") for frame in tab.locator("iframe").all())
    second.first.wait_for()
    first.first.click()
    assert (first.count(), second.count()) == (1, 5)


def test_bad_arguments():
    for argument in ("path", "title"):
        with pytest.raises(ValueError, match=argument):
            reader.hostile_model().to_html(**{argument: 3})
