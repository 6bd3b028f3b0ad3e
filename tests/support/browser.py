"""Headless Chromium, for the tests of the web UI."""

import contextlib
import re
import shutil

from selenium import webdriver
from selenium.webdriver.support.select import Select

from support import wait_for

GO_TO = "history.pushState(null, '', arguments[0]); dispatchEvent(new Event('hashchange'))"
# Shortens the pause between refreshes. The timer for a late refresh is the one with an argument.
HURRY = """{
    const unhurried = setTimeout;
    window.setTimeout = (then, ms, ...rest) => unhurried(then, rest.length ? ms : ms / 5, ...rest);
}"""
TABS = ["", "jobs", "stages", "timeline", "stages/pool", "executors", "storage", "environment"]


class Browser:
    def __init__(self, driver):
        self.driver = driver
        self.script = driver.execute_script

    def open(self, url, route="", state="ready"):
        """Returns the page's text. It must load without a word in the console."""
        if not self.driver.current_url.startswith(f"{url}/#"):
            return self.visit(f"{url}/#/{route}", state)
        self.driver.get_log("browser")
        self.script(GO_TO, f"#/{route}")
        return self.loaded(state)

    def visit(self, address, state="ready"):
        """The same for a whole address, loaded afresh."""
        self.leave()
        self.driver.get(address)
        return self.loaded(state)

    def leave(self):
        """Stops the page, and forgets what it wrote in the console."""
        self.driver.get("about:blank")
        self.driver.get_log("browser")

    def loaded(self, state="ready"):
        now = "return document.querySelector('.page')?.dataset.state"
        wait_for(lambda: self.script(now) in ("ready", "failed"), "the page")
        text = self.text()
        assert self.script(now) == state, text
        assert state == "failed" or self.driver.get_log("browser") == []
        assert not re.search(r"\bNaN\b|\bundefined\b|\[object |Infinity", text), text
        return text

    def text(self, selector="body"):
        return "\n".join(self.texts(selector))

    def texts(self, selector):
        code = """
            const elements = [...document.querySelectorAll(arguments[0])];
            return elements.map((element) => element.innerText ?? element.textContent);"""
        return self.script(code, selector)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def click(self, selector):
        """In one step, since a live page may replace the element at any moment."""
        self.script("document.querySelector(arguments[0]).click()", selector)

    def address_of(self, selector):
        return self.script("return document.querySelector(arguments[0])?.href", selector)

    def wait_for_text(self, text):
        wait_for(lambda: text in self.text(), repr(text))

    def wait_for_state(self, state):
        """In the top bar, which says "updating" instead whenever a refresh is late."""
        wait_for(lambda: self.text("#top .badge") == state, repr(state))

    def colours(self, selector):
        """How many colours a canvas shows, once it shows any."""
        code = """
            const canvas = document.querySelector(arguments[0]);
            const image = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            return new Set(new Uint32Array(image.data.buffer)).size - 1;"""
        return wait_for(lambda: self.script(code, selector), selector)

    def follow(self, selector):
        """Goes where a link leads, and returns that page's text."""
        return self.visit(wait_for(lambda: self.address_of(selector), selector))

    def choose(self, label, option):
        """Not by typing, of which a list forgets the start after a pause."""
        Select(self.find(f"select[aria-label='{label}']")).select_by_visible_text(option)

    def press(self, label):
        """Presses a button that asks whether to go on, and agrees. In one step, as `click` is."""
        code = """
            let question;
            window.confirm = (asked) => Boolean((question = asked));
            document.querySelector(arguments[0])?.click();
            return question;"""
        selector = f"button[aria-label='{label}']"
        assert wait_for(lambda: self.script(code, selector), label) == f"{label}?"

    def tiles(self):
        """Each tile's value and note, by its label."""
        lines = [[*filter(None, tile.split("\n")), ""] for tile in self.texts(".tile")]
        return {label: (value, note) for label, value, note, *_ in lines}

    def rows(self, card):
        """The rows of the table under that heading, each a dict of texts by their columns."""
        code = """
            const rows = document.querySelectorAll(`.card[data-key="${arguments[0]}"] tbody tr`);
            const entry = (cell) => [cell.dataset.key, cell.innerText.replace(/\\s+/g, " ").trim()];
            return [...rows].map((row) => Object.fromEntries([...row.cells].map(entry)));"""
        return self.script(code, card)

    def wait_for_refreshes(self, count=2):
        self.script("performance.clearResourceTimings()")
        code = "return performance.getEntries().filter((e) => e.name.includes('summary')).length"
        wait_for(lambda: self.script(code) >= count, "refreshes")

    @contextlib.contextmanager
    def window(self, width):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        try:
            yield
        finally:
            self.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

    def hidden_columns(self):
        """The tables that need scrolling sideways."""
        code = """
            const boxes = [...document.querySelectorAll(".scroll:has(table)")];
            return boxes.filter((b) => b.scrollWidth > b.clientWidth).map((b) => b.innerText);"""
        return self.script(code)


@contextlib.contextmanager
def chromium(hosts="127.0.0.1"):
    """A browser that can reach only `hosts`, which is a pattern."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        "--headless=new",
        "--no-sandbox",  # Chromium's own sandbox does not start as root or in a container.
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--no-proxy-server",
        f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {hosts}",
        "--window-size=1400,1000",
    ):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        driver.set_script_timeout(120)
        driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": HURRY})
        yield Browser(driver)
