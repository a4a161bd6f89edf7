"""The page in headless Chromium. A script added to a copy works the controls and reports what it sees."""

import html
import json
import re

import pytest
import shapely
from drafting import TILE, small_plan
from support import chromium

from spadework.earthworks.reports import write_report

NAME = "<img src=x onerror=alert(1)></script>&amp; $name"
WATCH = (
    "<script>const errors = []; addEventListener('error', (event) => errors.push(event.message));</script>"
)
PROBE = """<script>
const one = (selector) => document.querySelector(selector);
const squares = (selector) => [...document.querySelectorAll(selector)]
  .reduce((sum, path) => sum + path.getAttribute("d").split("M").length - 1, 0);
const look = () => ({
  step: Number(one("#slider").value), dug: squares("#dug"), piled: squares(".level"),
  machine: one("#machine").getAttribute("transform"), caption: one("#caption").textContent,
  row: one("[aria-current]")?.cells[0].textContent, button: one("#play").textContent,
});
const seen = { opened: look(), slid: [] };
for (const step of [0, 1, 2, 3, 4, 2]) {
  one("#slider").value = step;
  one("#slider").dispatchEvent(new Event("input"));
  seen.slid.push(look());
}
one("tbody tr:nth-child(3)").click();
seen.clicked = look();
one("#back").click();
seen.back = look();
seen.scales = [".detail", ".whole"].map((map) => {
  const drawing = one(`${map} svg`).getBoundingClientRect(), bar = one(`${map} .scale`);
  const { a, d } = one(`${map} svg`).getScreenCTM();
  const metres = bar.getBoundingClientRect().width / a;
  one("#zoom").click();
  return [metres, parseFloat(bar.textContent), a / d, drawing.width];
});
one("#play").click();
seen.playing = look();
setTimeout(() => {
  Object.assign(seen, { played: look(), errors });
  Object.assign(seen, { images: document.images.length, text: document.body.innerText });
  seen.fetched = performance.getEntriesByType("resource").length;
  document.body.innerHTML = "<pre></pre>";
  one("pre").textContent = JSON.stringify(seen);
}, 5000);
</script>"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    field = "boundary", shapely.box(55, 0, 100, 44), {}
    write_report(small_plan(folder, name=NAME, extra=[field]), folder / "plan.html")
    return folder / "plan.html"


@pytest.fixture(scope="module")
def seen(page):
    copy = page.with_name("probed.html")
    text = page.read_text(encoding="utf-8")
    copy.write_text(text.replace("<body>", "<body>" + WATCH).replace("</body>", PROBE), encoding="utf-8")
    dom = chromium(
        page.parent, "--window-size=1300,900", "--virtual-time-budget=8000", "--dump-dom", copy.as_uri()
    )
    return json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom)[1]))


def test_it_runs_offline_without_errors(page, seen):
    assert (seen["errors"], seen["fetched"]) == ([], 0)
    assert not re.search(r"https?:|url\(|@import", page.read_text(encoding="utf-8"))


def test_the_slider_shows_each_step(seen):
    assert (seen["opened"]["step"], seen["opened"]["dug"], seen["opened"]["piled"]) == (5, 16, 16)
    ground = [(each["dug"], each["piled"]) for each in seen["slid"]]
    assert ground == [(0, 0), (0, 0), (16, 0), (16, 16), (16, 0), (16, 0)]
    assert [each["machine"] for each in seen["slid"][:2]] == [
        f"translate({col * TILE} {32.5 * TILE}) rotate(0)" for col in (10.5, 22.5)
    ]
    assert seen["slid"][3]["caption"] == "Step 3 of 5: Dump, 11.3 m³, from station 1, arm at 0°"


def test_the_table_and_the_buttons_move_the_slider(seen):
    assert [(seen[key]["step"], seen[key]["row"]) for key in ("clicked", "back")] == [(3, "3"), (2, "2")]
    assert seen["playing"]["button"] == "Pause"
    assert seen["played"] == seen["opened"]


def test_the_scale_bars_are_true(seen):
    for measured, stated, stretch, width in seen["scales"]:
        assert measured == pytest.approx(stated, rel=0.01) and stretch == pytest.approx(1) and width > 300


def test_the_figures_and_assumptions_are_stated(seen):
    text = " ".join(seen["text"].split())
    for words in (
        "Complete and checked",
        *("Dug 11.3 m³", "Moved twice 11.3 m³", "Travelled 8 m", "Highest pile 1.88 m", "Dig depth 1.5 m"),
        *("at most 3 m after bulking", "from pit edges", "Slopes and shoring are not modelled"),
    ):
        assert words in text


def test_names_stay_text(seen):
    assert seen["images"] == 0 and NAME in seen["slid"][2]["caption"]


@pytest.mark.slow
def test_it_prints_the_site_the_work_area_and_the_steps_on_a_page_each(page):
    chromium(page.parent, f"--print-to-pdf={page.with_suffix('.pdf')}", page.as_uri())
    assert len(re.findall(rb"/Type /Page\b", page.with_suffix(".pdf").read_bytes())) == 3


def test_a_partial_plan_says_what_is_left(tmp_path):
    write_report(small_plan(tmp_path, []), tmp_path / "plan.html")
    text = (tmp_path / "plan.html").read_text(encoding="utf-8")
    assert (
        "Partial plan" in text
        and "16 tiles (7.6 m²) left: budget spent" in text
        and '<path class="left ' in text
    )


def test_a_plan_that_breaks_a_clearance_says_so(tmp_path):
    cable = "utility", shapely.LineString([(12, 10), (12, 30)]), {}
    write_report(small_plan(tmp_path, extra=[cable]), tmp_path / "plan.html")
    text = (tmp_path / "plan.html").read_text(encoding="utf-8")
    assert "Fails its check" in text and "Do not work from this plan. At step 1 (action 0)" in text
