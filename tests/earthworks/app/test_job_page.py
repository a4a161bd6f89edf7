"""`spadework open` as a site engineer uses it, in real browsers."""

import shutil
import signal
import socket
import subprocess
import sys
import urllib.request
from contextlib import contextmanager

import pytest
from browsers import LAPTOP, PHONE, page
from drafting import box, feature, save_geojson
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select
from support import ROOT, command

from spadework.cli import main
from spadework.utils.settings import read_yaml

EXAMPLE = ROOT / "examples/sloping-plot"
DROP = """(([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  return document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
})(arguments)"""


@contextmanager
def opened(folder, *words):
    """The command's process, and the address that it printed."""
    line = [sys.executable, "-m", "spadework", "open", "--no-browser", *words]
    with subprocess.Popen(line, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


class Engineer:
    """Finds each control by its name, and waits for the page's answer."""

    def __init__(self, tab):
        self.tab = tab

    def control(self, name):
        self.tab.until("document.body.ariaBusy == 'false'")
        [found] = self.tab.until(lambda: self.tab.all(f'[name="{name}"]'))
        self.tab.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", found)
        return found

    def press(self, *names):
        for name in names:
            self.control(name).click()

    def type(self, name, text):
        self.control(name).send_keys(Keys.CONTROL, "a")
        self.control(name).send_keys(text, Keys.ENTER)

    def choose(self, name, words):
        Select(self.control(name)).select_by_visible_text(words)

    def point(self, at):
        self.tab.until("document.body.ariaBusy == 'false' && (scrollTo(0, 0), true)")
        self.tab.settle()
        self.tab.click("#map", self.tab.run(f"(await import('./picture.js')).map.toScreen({list(at)})"))

    def sees(self, css, words, seconds=30):
        self.tab.until(f"document.querySelector({css!r})?.textContent.includes({words!r})", seconds)


@pytest.mark.long
@pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
@pytest.mark.parametrize("browser", ["chromium", "firefox"])
def test_from_an_empty_page_to_the_sheet(browser, size, tmp_path, capsys):
    with opened(tmp_path) as (_, address), page(browser, address, size) as tab:
        user = Engineer(tab)
        user.control("files").send_keys(f"{EXAMPLE / 'survey.csv'}\n{EXAMPLE / 'plot.dxf'}")
        user.sees(".panel", "survey.csv")
        user.press("next")
        user.sees(".guide", "Give FOOTINGS its depth and width")
        user.press("remove.2", "remove.1")  # the soakaway and the drain, which their layers' names suggested
        user.type("work.0.depth", "1")
        user.type("work.0.width", "0,6")
        user.sees("#figures", "32.0")  # 46 m round and a wall of 7.4 m across, 0.6 m wide
        user.point((34, 11))
        user.press("role.pit")
        user.type("work.1.depth", "1.2")
        user.choose("work.1.sides", "Vertical")
        user.sees("#figures", "36.8")
        user.press("next", "layer.GAS", "role.utility", "gate")
        user.point((22.5, 0.5))
        user.sees(".panel", "At 2")
        tab.driver.refresh()
        user.press("next")
        user.choose("spoil.to", "Off site, by truck")
        user.press("next", "plan")
        user.sees(".panel .verdict", "Complete and checked", 300)
        assert tab.run("document.documentElement.scrollWidth <= innerWidth")
        with urllib.request.urlopen(tab.find("#show-pdf").get_attribute("href")) as sheet:
            assert sheet.read(4) == b"%PDF"
        tab.driver.get(tab.find("#show-html").get_attribute("href"))
        tab.until(lambda: tab.all(".site-map canvas"))
        assert "Complete and checked" in tab.text("body")
    assert read_yaml(tmp_path / "job.yaml")["site"]["gate"] == pytest.approx([22.5, 0.5], abs=0.4)
    assert command(capsys, "quantities", tmp_path / "job.yaml")[1]["cut_m3"] == pytest.approx(
        32.04 + 4.8, abs=0.02
    )


@pytest.mark.long
def test_mishaps_lose_nothing(tmp_path):
    name = "<img src=x onerror=console.error(1)><b>pit"
    plot = save_geojson(tmp_path, feature(name, box(500_000, 0, 500_010, 5)), crs="EPSG:32631")
    with opened(tmp_path, plot.name) as (server, address), page("chromium", address) as tab:
        user, job = Engineer(tab), tmp_path / "job.yaml"
        user.press("step.work")
        user.sees(".layers", name)
        user.control("work.0.depth").send_keys("1")  # and no Enter
        user.sees("#figures", "50.0")
        assert not tab.all("img")
        before = job.read_text()
        user.type("work.0.depth", "deep")
        user.sees("#notice", "Depth below ground was not changed")
        tab.run(DROP, "plan.dwg", "AC1032")
        user.sees("#notice", "save it as DXF")
        assert job.read_text() == before and user.control("work.0.depth").get_property("value") == "1"

        job.write_text(before.replace("depth: 1", "depth: 0.5"))
        user.sees("#notice", "changed outside")
        user.sees("#figures", "25.0")
        user.press("undo")
        user.sees("#figures", "50.0")

        tab.run(DROP, "levels.csv", "499990,-10,7\n500030,-10,7\n500030,20,7\n499990,20,7\n")
        user.sees("#legend", "Floor")
        user.sees(".panel", "The ground here is at 7.00")
        user.press("step.plan", "compare", "cancel")
        user.sees("#notice", "Stopped")
        user.press("compare")
        user.sees(".options", "spoil hauled away", 300)
        server.kill()
        user.sees("#notice", "spadework has stopped")
    with opened(tmp_path) as (_, address), page("chromium", f"{address}#plan") as tab:
        Engineer(tab).sees(".options", "spoil hauled away")


@pytest.mark.long
def test_the_command_listens_on_the_port_given_until_ctrl_c(tmp_path, capsys):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert main(["open", str(tmp_path), "--no-browser", "--port", port]) == 2
        assert f"cannot listen on port {port}" in capsys.readouterr().err
    with opened(tmp_path, "--port", port) as (server, address):
        assert address.startswith(f"http://127.0.0.1:{port}/")
        with urllib.request.urlopen(f"{address}state") as answer:
            assert b"A house on a slope" in answer.read()
        server.send_signal(signal.SIGINT)
        assert "Stopped" in server.stdout.read() and server.wait() == 0
