"""The page, in a real browser."""

import shutil

import numpy as np
import pytest

import opfuse as of

sync_api = pytest.importorskip("playwright.sync_api", reason="Playwright drives the browser")
BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
pytestmark = pytest.mark.skipif(not BROWSER, reason="there is no Chromium on the PATH")
expect = sync_api.expect


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, timeout=180_000)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page, which must raise no error and ask for nothing else."""
    page, path = browser.new_page(offline=True), tmp_path / "page.html"
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda r: r.url == path.as_uri() or problems.append(r.url))

    def opened(text):
        path.write_text(text, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield opened
    page.close()
    assert problems == []


def work(x):
    y = np.tanh(x * 2)
    np.asarray(y)
    return np.exp(y) + 1


def overlapping(page, selector):
    script = """all => { const boxes = all.map(each => each.getBoundingClientRect());
        return boxes.filter((a, i) => boxes.slice(i + 1).some(b => a.left < b.right
            && b.left < a.right && a.top < b.bottom && b.top < a.bottom)).length }"""
    return page.eval_on_selector_all(selector, script)


def test_choosing_a_kernel_shows_its_lines_and_its_hlo(show):
    page = show(of.explain(work, of.ones(4)).html())
    kernels, details = page.locator(".kernel"), page.locator("#details")
    expect(kernels.first.locator(".chip")).to_have_text(["multiply", "tanh"])
    expect(page.locator(".stop")).to_contain_text("read on the host at test_page.py")
    kernels.last.click()
    expect(details.locator("table")).to_contain_text("return np.exp(y) + 1")
    expect(details.locator("#hlo")).to_contain_text("exponential(")
    kernels.first.press("Enter")
    expect(details.locator("table")).to_contain_text("y = np.tanh(x * 2)")
    assert overlapping(page, ".chip rect") == 0


def test_in_a_notebook_two_reports_keep_apart(show):
    cell = of.explain(work, of.ones(4))._repr_html_()
    first, second = (show(cell + cell).frame_locator(f"iframe >> nth={n}") for n in (0, 1))
    second.locator(".kernel").last.click()
    expect(second.locator("#hlo")).to_contain_text("exponential(")
    expect(first.locator("#hlo")).to_contain_text("tanh(")


def test_markup_in_a_name_is_shown_as_text(show, s):
    name = """</script><!--<script><b id="made">$data "'&amp; \\N</b>"""
    s.op("tanh", s.placeholder("x"), name=name)
    page = show(s.graph().explain({"x": [1.0]}, name).html())
    assert page.locator("#details td").last.text_content() == name
    assert page.locator("#title").text_content() == name
    assert page.locator("#made").count() == 0


def test_a_thousand_ops(show, s):
    x = skip = s.placeholder("x")
    weights = s.variable("w", np.eye(4))
    for layer in range(200):
        x = s.op("tanh", s.op("add", s.op("matmul", x, weights, name=f"product {layer};"), skip))
        skip = x if layer % 40 == 0 else skip
    for _ in range(400):
        x = s.op("sin", x)
    report = s.graph().explain({"x": np.ones((4, 4), "f4")}, x)
    assert sum(len(program.ops) for program in report.programs) == 1000
    page = show(report.html())
    expect(page.locator(".kernel")).to_have_count(len(report.kernels))
    assert overlapping(page, ".card") == 0
    page.fill("#search", "product 150;")
    expect(page.locator(".kernel.chosen")).to_be_in_viewport()
    expect(page.locator("#details tr.found")).to_contain_text("product 150;")
    page.fill("#search", "sin_")
    expect(page.locator(".kernel.chosen")).to_contain_text("sin")
    height = page.locator(".kernel.chosen").bounding_box()["height"]
    assert height < 400
    page.click("#smaller")
    assert page.locator(".kernel.chosen").bounding_box()["height"] < height
