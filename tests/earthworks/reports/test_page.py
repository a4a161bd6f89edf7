"""The page in headless Chromium. A script added to a copy works the controls and reports what it sees."""

import html
import json
import re
import shutil
import subprocess

import pytest
from reported import DEFAULT, trench_plan
from support import chromium

from spadework.earthworks.model.finding import Finding
from spadework.earthworks.reports import write_report

NAME = "<img src=x onerror=alert(1)></script>&amp; $name"
WATCH = (
    "<script>const errors = []; addEventListener('error', (event) => errors.push(event.message));</script>"
)
PROBE = """<script>(async () => {
const one = (selector) => document.querySelector(selector);
const wait = (ms) => new Promise((done) => setTimeout(done, ms));
const count = (style) => document.querySelectorAll(`#map .${style}:not(.off)`).length;
const middle = (element) => {
  const { x, y, width, height } = element.getBoundingClientRect();
  return [x + width / 2, y + height / 2];
};
const state = () => ({
  step: Number(one("#slider").value), hash: location.hash, caption: one("#caption").textContent,
  row: one("[aria-current]")?.cells[0].textContent, button: one("#play").textContent,
  facts: one("#facts").textContent, drawn: ["dug", "digging", "spoil", "dumping"].map(count),
});
const scale = () => {
  const { a, d } = one("#map").getScreenCTM(), bar = one("#scale");
  return {
    pixels: a, stretch: a / d, measured: bar.getBoundingClientRect().width / a,
    stated: parseFloat(bar.textContent), label: one(".gate rect").getBoundingClientRect().height,
    gate: middle(one(".gate rect")), tracks: middle(one("#map .tracks:not(.off)")), map: middle(one("#map")),
  };
};
const slide = (step) => {
  one("#slider").value = step;
  one("#slider").dispatchEvent(new Event("input"));
  return state();
};
const seen = { opened: state(), slid: [0, 1, 2, 3, 4, 2].map(slide) };
one("#steps tbody tr:nth-child(6)").click();
seen.moves = [state()];
one("#back").click();
seen.moves.push(state());
location.hash = "#step=1";
await wait(100);
seen.moves.push(state());
location.hash = "#step=99";
await wait(100);
seen.moves.push(state());
for (let i = 0; i <= 302; i++) slide(i % 4);
await wait(500);
seen.moves.push(state());

seen.views = { work: scale() };
const [clientX, clientY] = seen.views.work.gate.map(Math.round);
one("#map").dispatchEvent(new WheelEvent("wheel", { deltaY: -100, clientX, clientY }));
seen.views.wheel = scale();
one("#map").dispatchEvent(new PointerEvent("pointerdown", { clientX: 100, clientY: 100 }));
one("#map").dispatchEvent(new PointerEvent("pointermove", { clientX: 130, clientY: 80 }));
one("#map").dispatchEvent(new PointerEvent("pointerup"));
seen.views.dragged = scale();
one("#whole").click();
seen.views.whole = scale();
one("#follow").click();
seen.views.followed = scale();

one("#play").click();
await wait(1000);
seen.moves.push(state());
await wait(5000);
seen.moves.push(state());
Object.assign(seen, { errors, images: document.images.length, text: document.body.innerText });
seen.fetched = performance.getEntriesByType("resource").length;
document.body.innerHTML = "<pre></pre>";
one("pre").textContent = JSON.stringify(seen);
})()</script>"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "plan.html"
    write_report(trench_plan(name=NAME, size=(400, 100)), path)
    return path


@pytest.fixture(scope="module")
def seen(page):
    copy, text = page.with_name("probed.html"), page.read_text(encoding="utf-8")
    copy.write_text(text.replace("</head>", WATCH + "</head>").replace("</body>", PROBE), encoding="utf-8")
    flags = "--window-size=1400,900", "--virtual-time-budget=10000", "--dump-dom"
    dom = chromium(page.parent, *flags, copy.as_uri() + "#step=5")
    return json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom)[1]))


def test_it_runs_offline_without_errors(page, seen):
    assert (seen["errors"], seen["fetched"]) == ([], 0)
    assert not re.search(r"https?:|url\(|@import", page.read_text(encoding="utf-8"))


def test_the_slider_shows_each_step(seen):
    dug, digging, spoil, dumping = zip(*(each["drawn"] for each in seen["slid"]), strict=True)
    assert (dug, digging) == ((0, 0, 1, 1, 1, 1), (0, 0, 1, 1, 0, 1))
    assert (spoil, dumping) == ((0, 0, 0, 1, 1, 0), (0, 0, 0, 1, 0, 0))
    assert seen["slid"][3]["caption"] == "Step 3 of 7: Dump" and "Arm45°m³2.4" in seen["slid"][3]["facts"]


def test_address_slider_caption_and_table_agree(seen):
    """After opening, a row, the back button, two new addresses, a flurry, and during and after Play."""
    states = [seen["opened"], *seen["moves"]]
    assert [each["step"] for each in states] == [5, 6, 5, 1, 7, 2, 3, 7]
    for each in states:
        assert (each["hash"], each["row"]) == (f"#step={each['step']}", str(each["step"]))
        assert each["caption"].startswith(f"Step {each['step']} of")
        assert each["drawn"][0] == (each["step"] >= 2) + (each["step"] >= 5)
    assert [each["button"] for each in states[-2:]] == ["Pause", "Play"]


def test_the_scale_bar_is_true_and_labels_keep_their_size(seen):
    for view in seen["views"].values():
        assert view["measured"] == pytest.approx(view["stated"], rel=0.01)
        assert view["stretch"] == pytest.approx(1) and view["label"] == pytest.approx(19, abs=2)


def test_zoom_pan_and_follow(seen):
    work, wheel, dragged, whole, followed = seen["views"].values()
    assert wheel["pixels"] == pytest.approx(1.25 * work["pixels"], rel=1e-3)
    assert wheel["gate"] == pytest.approx(work["gate"], abs=1)
    assert dragged["gate"] == pytest.approx([wheel["gate"][0] + 30, wheel["gate"][1] - 20], abs=1)
    assert followed["pixels"] > 10 * whole["pixels"]
    assert followed["tracks"] == pytest.approx(followed["map"], abs=5)


def test_the_figures_rules_and_assumptions_are_stated(seen):
    text = " ".join(seen["text"].split())
    for words in (
        *(
            "Complete and checked",
            "Dug 4.8 m³",
            "Set-ups 2",
            "Hours 1.2",
            "Dug in line 100%",
            "Travelled 25 m",
        ),
        *("Standing passes", "Fleets not checked", "heaps at most 3 m high", DEFAULT, "Groundwater"),
    ):
        assert words in text


def test_names_stay_text(seen):
    assert seen["images"] == 0 and NAME in seen["slid"][2]["caption"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdftotext"), reason="Poppler is not installed")
def test_every_printed_sheet_has_the_verdict_and_the_findings(tmp_path):
    many = [Finding(rule="drawing", severity="warning", message=f"SHAPE {i} IS ODD") for i in range(100)]
    write_report(trench_plan(tip_y=11, findings=many), page := tmp_path / "plan.html")
    chromium(tmp_path, f"--print-to-pdf={tmp_path / 'plan.pdf'}", page.as_uri())
    sheets = subprocess.check_output(["pdftotext", tmp_path / "plan.pdf", "-"], text=True).split("\f")[:-1]
    assert len(sheets) > 2
    for sheet in sheets:
        assert all(words in sheet for words in ("Fails its check", "Error 1 (spoil)", "Groundwater"))
