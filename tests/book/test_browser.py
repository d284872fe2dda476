"""Every page of the built book, rendered in Chromium."""

import functools
import html
import re
import socket
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import pytest
from book_pages import (
    FIND_PINNING_ERRORS_SCRIPT,
    GET_PROSE_SCRIPT,
    LAPTOP_WIDTH,
    NOTEBOOK_PATHS,
    PAGES,
    PHONE_WIDTH,
    RAW_MARKUP,
    ROOT,
    WAIT_FOR_LAYOUT_SCRIPT,
)

pytestmark = pytest.mark.browser

ARTICLE = "article.bd-article"
FORMULA_PATTERN = r'<div class="math'
# MathJax is excluded: it hides its MathML, and builds a tall bracket from cropped glyphs.
FIND_CLIPPED_SCRIPT = """(article, selector) => {
    const clips = element => getComputedStyle(element).overflowX !== "visible";
    return [article, ...article.querySelectorAll(`${selector}:not(mjx-container *, svg *)`)]
        .filter(element => element.scrollWidth > element.clientWidth + 1)
        .filter(element => element === article || clips(element))
        .map(({ scrollWidth, clientWidth, textContent }) =>
            `${scrollWidth - clientWidth} px of ${textContent.slice(0, 80)}`);
}"""
GET_HINT_SCRIPT = "element => getComputedStyle(element, '::before').content"
APPEND_HTML_SCRIPT = "(article, markup) => article.insertAdjacentHTML('beforeend', markup)"


@functools.cache
def read_anchors(path):
    identifiers = re.findall(r'\sid="([^"]*)"', path.read_text(encoding="utf-8"))
    return {"", *map(html.unescape, identifiers)}


def is_valid_link(link):
    url = urlsplit(link)
    if url.scheme != "file":
        return True
    path = Path(url2pathname(url.path))
    return path.is_file() and (not url.fragment or unquote(url.fragment) in read_anchors(path))


def map_elements(page, selector, expression):
    """Evaluate the JavaScript `expression` for each `node` that matches `selector`."""
    return page.eval_on_selector_all(selector, f"nodes => nodes.map(node => {expression})")


def resize_page(page, width, height=800):
    page.set_viewport_size({"width": width, "height": height})
    page.evaluate(WAIT_FOR_LAYOUT_SCRIPT)


def find_content_errors(page):
    images = map_elements(
        page,
        "article img",
        "[node.src.slice(-40), node.naturalWidth, node.alt, node.getAttribute('src')]",
    )
    links = map_elements(page, "a[href]", "node.href")
    # MathJax renders an unknown command in red instead of reporting an error.
    tex_error_selector = "mjx-merror, mjx-assistive-mml [mathcolor=red]"
    return {
        "untypeset": map_elements(
            page, "article .math:not(:has(mjx-container))", "node.textContent"
        ),
        "bad TeX": map_elements(page, tex_error_selector, "node.textContent"),
        "raw markup": RAW_MARKUP.findall(page.eval_on_selector(ARTICLE, GET_PROSE_SCRIPT)),
        "broken links": [link for link in links if not is_valid_link(link)],
        "broken images": [name for name, width, _, _ in images if not width],
        # Sphinx's default alt text is the image's URL.
        "no alt text": [name for name, _, alt, url in images if alt.strip() in ("", url)],
    }


def find_page_errors(page):
    """Return the errors of `page` by kind, at laptop and phone widths. Empty kinds are omitted."""
    errors = find_content_errors(page)
    map_elements(page, "article details", "node.open = true")
    page.evaluate(WAIT_FOR_LAYOUT_SCRIPT)
    errors["clipped on a laptop"] = page.eval_on_selector(ARTICLE, FIND_CLIPPED_SCRIPT, "*")

    resize_page(page, PHONE_WIDTH)
    errors["overflow"] = max(page.evaluate("document.documentElement.scrollWidth") - PHONE_WIDTH, 0)
    unhinted_selector = ":is(.math, mjx-container, .pst-scrollable-table-container):not(.scrolls)"
    errors["clipped without a hint"] = page.eval_on_selector(
        ARTICLE, FIND_CLIPPED_SCRIPT, unhinted_selector
    )
    errors["unpinned"] = page.evaluate(FIND_PINNING_ERRORS_SCRIPT)
    return {kind: details for kind, details in errors.items() if details}


@pytest.mark.parametrize("name", PAGES)
def test_page_on_laptop_and_phone_has_no_errors(open_page, name):
    assert find_page_errors(open_page(name)) == {}


@pytest.mark.parametrize(
    ("kind", "markup"),
    [
        ("untypeset", '<span class="math">x</span>'),
        ("bad TeX", "<mjx-merror>Missing close brace</mjx-merror>"),
        ("raw markup", "<p>$h^2$</p>"),
        ("broken links", '<a href="absent.html">page</a>'),
        ("broken links", '<a href="#absent">section</a>'),
        ("broken images", '<img alt="A curve" src="data:image/png;base64,AAAA">'),
        ("no alt text", '<img src="data:image/png;base64,AAAA">'),
        ("clipped on a laptop", f'<div class="math">{"x" * 200}</div>'),
        ("clipped without a hint", f'<div class="math">{"x" * 60}</div>'),
        ("overflow", '<p style="position: absolute; width: 900px">wide</p>'),
        (
            "unpinned",
            '<div class="pst-scrollable-table-container scrolls"><table class="table">'
            f"<tr><th>n</th><th>{'x' * 200}</th></tr></table></div>",
        ),
    ],
)
def test_find_page_errors_with_injected_markup_reports_it(open_page, kind, markup):
    page = open_page("book/bibliography")
    page.eval_on_selector(ARTICLE, APPEND_HTML_SCRIPT, markup)
    assert kind in find_page_errors(page)


@pytest.mark.parametrize("formula", [r"\nosuchcommand", r"\frac{1}"])
def test_find_content_errors_with_injected_formula_reports_it(open_page, find_page, formula):
    page = open_page(find_page(FORMULA_PATTERN))
    script = "(article, formula) => article.append(MathJax.tex2chtml(formula))"
    page.eval_on_selector(ARTICLE, script, formula)
    assert find_content_errors(page)["bad TeX"]


@pytest.mark.parametrize(
    ("kind", "event", "script"),
    [
        ("external request", "requestfailed", "url => { new Image().src = url; }"),
        ("not loaded", "requestfailed", "() => { new Image().src = 'absent.png'; }"),
        ("script error", "pageerror", "() => { setTimeout(() => absent()); }"),
        ("console error", "console", "() => { console.error('injected'); }"),
    ],
)
def test_open_page_with_injected_error_records_it(open_page, page_load_errors, kind, event, script):
    page = open_page("book/bibliography")
    assert not page_load_errors
    with socket.create_server(("127.0.0.1", 0)) as server, page.expect_event(event):
        page.evaluate(script, f"http://127.0.0.1:{server.getsockname()[1]}/image.png")
    assert any(error.startswith(kind) for error in page_load_errors)
    page_load_errors.clear()


@pytest.mark.parametrize("path", [NOTEBOOK_PATHS[0], ROOT / "book/building.md"], ids=["nb", "md"])
def test_download_button_on_click_saves_source(open_page, path):
    page = open_page(path.relative_to(ROOT).with_suffix("").as_posix())
    page.hover(".dropdown-download-buttons")
    with page.expect_download() as download:
        page.click(".btn-download-source-button")
    assert download.value.suggested_filename == path.name
    assert download.value.path().read_bytes() == path.read_bytes()


def test_citation_on_click_opens_bibliography_entry(open_page):
    page = open_page("book/methods")
    page.get_by_role("cell", name="Botev").get_by_role("link", name="2010").first.click()
    assert "via diffusion" in page.inner_text(":target")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_theme_by_default_follows_device_colour_scheme(open_page, scheme):
    page = open_page("book/bibliography", scheme=scheme)
    assert page.get_attribute("html", "data-theme") == scheme


@pytest.mark.parametrize("action", ["close", "escape", "back"])
def test_figure_on_tap_is_enlarged_until_dismissed(open_page, find_page, action):
    page = open_page(find_page("<figure"), width=PHONE_WIDTH)
    url = page.url
    image = page.locator("article figure img").first
    dialog = page.locator("dialog.enlarged")
    assert "enlarge" in page.locator("article figure").first.inner_text()
    image.tap()
    assert dialog.locator("img").get_attribute("alt") == image.get_attribute("alt")
    enlarged_box = dialog.locator("img").bounding_box()
    assert enlarged_box["x"] == 0
    assert enlarged_box["width"] > 2 * image.bounding_box()["width"]

    if action == "close":
        dialog.get_by_text("Close").tap()
    elif action == "escape":
        page.keyboard.press("Escape")
    else:
        page.go_back()
    dialog.wait_for(state="detached")
    page.wait_for_function("history.state === null")
    assert page.url == url


def test_wide_table_when_scrolled_keeps_hint_and_label_columns(open_page, find_page):
    two_labels_pattern = r'<tr[^>]*>(<th class="head text-left">.*\n){2}(<th.*text-right.*\n){6}'
    page = open_page(find_page(two_labels_pattern), width=PHONE_WIDTH)
    selector = ".scrolls:has(th:nth-child(2).text-left + th.text-right)"
    container = page.locator(selector).first
    assert "Scroll" in container.evaluate(GET_HINT_SCRIPT)
    container.evaluate("container => { container.scrollLeft = container.scrollWidth; }")
    first, second, *_, last = (cell.bounding_box() for cell in container.locator("thead th").all())
    assert first["x"] == pytest.approx(container.bounding_box()["x"], abs=1.5)
    assert second["x"] == pytest.approx(first["x"] + first["width"], abs=1.5)
    assert second["x"] + second["width"] <= last["x"] + 1 < PHONE_WIDTH

    resize_page(page, LAPTOP_WIDTH)
    assert page.locator(".scrolls").count() == 0


def test_long_table_when_page_scrolls_keeps_header_visible(open_page, find_page):
    page = open_page(find_page(r"(?s)<tbody>(\s*<tr((?!</tr>).)*</tr>){15}"), height=400)
    table = page.locator("table.table:has(tr:nth-child(15))").first
    table.locator("tr").nth(12).evaluate("row => row.scrollIntoView({behavior: 'instant'})")
    page_header = page.locator(".bd-header-article").bounding_box()
    assert table.bounding_box()["y"] < 0
    table_header = table.locator("thead").bounding_box()
    assert table_header["y"] == pytest.approx(page_header["y"] + page_header["height"], abs=2)


def test_wide_equation_on_phone_shows_its_number_in_hint(open_page, find_page):
    page = open_page(find_page(r"\\text\{\(\d+\)\}"), width=PHONE_WIDTH)
    equations = page.locator("div.math.scrolls", has_text=re.compile(r"\(\d+\)\s*$")).all()
    assert equations
    for equation in equations:
        number = equation.locator("mtext").last.text_content()
        assert number in equation.evaluate(GET_HINT_SCRIPT)


def test_wide_inline_formula_on_phone_shows_hint(open_page, find_page):
    page = open_page(find_page(FORMULA_PATTERN), width=PHONE_WIDTH)
    formula = page.locator("article p > span.math").first
    formula.evaluate(
        "(span, tex) => span.replaceChildren(MathJax.tex2chtml(tex, {display: false}))",
        "C = " + " + ".join(["0.729 x"] * 12),
    )
    page.evaluate("MathJax.startup.document.clear().updateDocument() && null")
    page.evaluate(WAIT_FOR_LAYOUT_SCRIPT)
    assert "Scroll" in formula.evaluate(GET_HINT_SCRIPT)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_WIDTH


def test_inline_formula_with_overhanging_accent_is_not_fitted(open_page, find_page):
    page = open_page(find_page(r"\\\(\\hat f\\\)"), width=1200)
    assert page.locator("span.math:is(.scrolls, .fits)").count() == 0
