"""The page of a real audit: first its source, then what Chromium makes of it."""

import json
import os
import re
import shutil

import numpy as np
import pytest
from support.audits import audit_kernel

from ogive.backends import BACKENDS
from ogive.functions import CATALOGUE
from ogive.lab.audit.extent import BINS
from ogive.lab.audit.page import HEAT_WORDS, heat, render
from ogive.lab.audit.page_chart import Chart, short_ulp
from ogive.lab.formats import jsonable

MARKUP = '</pre></script><img id=planted src=x> " onfocus="x\' {{ 7 * 7 }}'
OFF_THE_NETWORK = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def naive_softplus(x):
    with np.errstate(all="ignore"):
        return np.log(1 + np.exp(x))


@pytest.fixture(scope="module")
def faulty():
    """A real result with a lost tail and an overflow, whose gradients are as its values."""
    result = audit_kernel(naive_softplus, "softplus")
    return result | {"gradients": result["values"]}


def on(backend, result, **changes):
    return result | {"backend": backend, "label": backend} | changes


def not_run(result, status):
    values = result["values"] | {"status": status, "reason": f"reason for {status}", "normal": None}
    return result | {"status": status, "values": values, "gradients": None, "findings": []}


def report_of(*results, **more):
    fields = {"format_version": 1, "backends": [], "ogive": "1.0", "interrupted": False, "bins": BINS}
    return fields | {"results": list(results)} | more


def tiles(page, side="values"):
    return re.findall(rf'<span class="{side} (\w+)"[^>]*>([^<]*)', page)


def test_a_report_read_from_json_gives_the_same_page(faulty):
    report = report_of(faulty)
    assert render(json.loads(json.dumps(jsonable(report)))) == render(report)


def test_the_three_ways_of_not_running_look_different(faulty):
    statuses = {"torch": "unsupported", "jax": "crashed", "scipy": "unavailable"}
    page = render(report_of(faulty, *(on(name, not_run(faulty, each)) for name, each in statuses.items())))
    assert tiles(page) == [("heat5", "∞"), ("unsupported", "–"), ("crashed", "✕"), ("unavailable", "n/a")]
    assert all(f"reason for {status}" in page for status in statuses.values())


def test_a_cell_gives_the_worst_of_its_entry_points_and_hides_no_crash(faulty):
    def with_error(ulp):
        return faulty | {"values": faulty["values"] | {"normal": faulty["values"]["normal"] | {"ulp": ulp}}}

    ran = [with_error(0.5), with_error(30), not_run(faulty, "unsupported")]
    assert tiles(render(report_of(*ran))) == [("heat2", "30")]
    assert tiles(render(report_of(*ran, not_run(faulty, "crashed")))) == [("crashed", "✕")]


def test_hosts_and_modes_of_one_framework_get_a_column_each(faulty):
    old = on("torch", faulty, label="torch=old", version="1.0", mode="eager")
    page = render(report_of(old, old | {"mode": "graph"}, old | {"label": "torch=new", "version": "2.0"}))
    assert re.findall(r"<span>(.*)<small>(.*)</small>", page) == [
        ("PyTorch (1)", "1.0 eager"),
        ("PyTorch (1)", "1.0 graph"),
        ("PyTorch (2)", "2.0 eager"),
    ]


def test_an_interrupted_audit_says_so_even_with_no_result():
    assert "interrupted" in render(report_of(interrupted=True))
    assert "interrupted" not in render(report_of())


def test_a_label_that_is_not_unicode_can_still_be_written(faulty):
    assert rb"caf\udce9" in render(report_of(faulty | {"label": "caf\udce9"})).encode()


@pytest.mark.parametrize(
    ("dtype", "total_loss"), [("bfloat16", 2**7), ("float32", 2**23), ("float64", 2**52)]
)
def test_a_result_of_zero_has_no_digit_right_in_any_dtype(dtype, total_loss):
    assert [heat(ulp, dtype) for ulp in (1, 4, 5, total_loss / 4, total_loss, np.inf)] == [0, 1, 2, 3, 4, 5]
    assert HEAT_WORDS[4] == "no digit right"


def test_errors_are_short_enough_for_a_cell():
    errors = (0, 0.5, 9.96, 999.4, 999.6, 1.7e7, np.inf)
    assert list(map(short_ulp, errors)) == ["0", "0.5", "10", "999", "1e3", "2e7", "∞"]


def test_a_plot_steps_through_its_bins_and_breaks_where_nothing_was_measured():
    chart = Chart([-np.inf, -1, 0, 1, np.inf], "float32")
    assert [chart.x(x) for x in (-1, 0, 1)] == [90, 180, 270]
    assert chart.path(["inf", None, 0, 1e4]) == "M0 130V0h90V130M180 130V130h90v-72h90V130"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "these tests need chromium on PATH"
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=OFF_THE_NETWORK, chromium_sandbox=not is_root
        )


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report's page, which must then load nothing else and log no error."""
    file, requests, errors, tabs = tmp_path / "audit.html", [], [], []

    def visit(report, address="", **settings):
        file.write_text(render(report), encoding="utf-8")
        tabs.append(tab := browser.new_page(**settings))
        tab.on("request", lambda request: requests.append(request.url.partition("#")[0]))
        tab.on("console", errors.append)
        tab.on("pageerror", errors.append)
        tab.goto(file.as_uri() + address)
        return tab

    yield visit
    for tab in tabs:
        tab.close()
    assert (set(requests), errors) == ({file.as_uri()}, [])


@pytest.fixture(scope="module")
def whole(faulty):
    """The whole catalogue on every backend, with findings in every cell."""
    return report_of(*(on(backend, faulty, function=name) for backend in BACKENDS for name in CATALOGUE))


@pytest.mark.system
def test_a_cell_opens_into_plots_findings_and_reproducers_and_back_closes_it(visit, faulty):
    tab = visit(report_of(on("ogive", faulty), faulty))
    finding, dialog = faulty["findings"][0], tab.locator("dialog[open]")
    assert not tab.locator("pre:visible, figure:visible").count()
    tab.locator(".map a").last.click()
    dialog.locator("summary").first.click()
    assert finding["text"] in dialog.inner_text()
    assert dialog.locator("pre").first.inner_text() == finding["reproducer"]
    for curve in (dialog.locator("path.error").first, dialog.locator("use").nth(1)):  # The second is ogive's.
        assert curve.evaluate("curve => curve.getBBox().height") == Chart.height
    tab.go_back()
    dialog.wait_for(state="detached")


@pytest.mark.system
def test_the_keyboard_reaches_everything(visit, faulty):
    tab = visit(
        report_of(*(on(name, faulty, function=f) for name in ("jax", "torch") for f in ("elu", "mish")))
    )
    for key in ("Tab", "ArrowRight"):
        tab.keyboard.press(key)
    assert (tab.locator(".values:visible").count(), tab.locator(".gradients:visible").count()) == (0, 4)
    for key in ("Tab", "ArrowDown", "ArrowDown", "ArrowRight", "Enter"):
        tab.keyboard.press(key)
    assert tab.locator("dialog[open]").get_attribute("aria-label") == "mish in PyTorch"
    tab.keyboard.press("Escape")
    tab.wait_for_url("**#_")
    assert tab.locator(":focus").get_attribute("href") == "#mish-float32-2"
    tab.keyboard.press("Enter")
    tab.locator("dialog[open]").wait_for()


@pytest.mark.system
@pytest.mark.parametrize("scripts", [True, False])
def test_an_address_opens_its_cell(visit, faulty, scripts):
    tab = visit(report_of(faulty), "#softplus-float32-1", java_script_enabled=scripts)
    assert tab.locator("figure").first.is_visible()
    tab.get_by_role("link", name="Close").click()
    tab.locator("figure").first.wait_for(state="hidden")


@pytest.mark.system
def test_users_text_stays_text(visit, faulty):
    finding = faulty["findings"][0] | {"text": MARKUP, "reproducer": MARKUP}
    result = faulty | {"label": MARKUP, "operator": MARKUP, "version": MARKUP, "findings": [finding]}
    fields = ("label", "title", "version", "python", "numpy", "device", "mode", "hardware")
    tab = visit(report_of(result, backends=[dict.fromkeys(fields, MARKUP)]))
    assert not tab.locator("#planted, [onfocus]").count()
    assert tab.locator("th[title]").get_attribute("title") == MARKUP
    assert tab.locator("pre").first.text_content() == MARKUP


LEAST_CONTRAST = """tiles => Math.min(...tiles.map(tile => {
  const style = getComputedStyle(tile);
  const [ink, paper] = [style.color, style.backgroundColor].map(colour => {
    const [r, g, b] = colour.match(/\\d+/g).map(part => (part / 255) ** 2.2);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  });
  return Math.max(ink / paper, paper / ink);
}))"""


@pytest.mark.system
@pytest.mark.parametrize(("scheme", "is_dark"), [("light", False), ("dark", True)])
def test_the_whole_catalogue_is_legible_on_a_phone(visit, whole, scheme, is_dark):
    tab = visit(whole, viewport={"width": 360, "height": 740}, color_scheme=scheme)
    assert len(tab.content().encode()) < 2_000_000
    assert tab.locator(".map a").count() == len(CATALOGUE) * len(BACKENDS)
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    red = tab.evaluate(r"getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]")
    assert (int(red) < 128) == is_dark
    assert tab.locator(".key [class^=heat], body").evaluate_all(LEAST_CONTRAST) >= 4.5
    tab.locator(".map a").last.click()
    tab.locator("dialog[open] summary").first.click()
    assert tab.locator("dialog[open]").evaluate("dialog => dialog.scrollWidth") == 360
