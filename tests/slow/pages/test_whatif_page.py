"""The What if page in headless Chromium."""

from urllib.parse import urlencode

import pytest

from support import wait_for
from support.eventlogs import serve_history
from support.processes import Processes
from support.whatif import dynamic_log, uneven_log


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    logs = tmp_path_factory.mktemp("logs")
    for name, log in {"dynamic": dynamic_log(), "uneven": uneven_log()}.items():
        log.of("ApplicationStart")[0]["App ID"] = name
        log.save(logs / name)
    with Processes(tmp_path_factory.mktemp("history")) as processes:
        yield serve_history(processes, logs).url


@pytest.fixture
def ask(browser, server):
    """Opens the page of the application "dynamic" or "uneven" by a link, and gives its text."""
    return lambda app, *query: browser.open(server, f"history/{app}/whatif?{urlencode(query)}")


def field(browser, name):
    return browser.find(f"[name='{name}']")


def submit(browser, name, value):
    field(browser, name).clear()
    field(browser, name).send_keys(value)
    browser.click("form button")


def predicted(browser):
    return browser.tiles().get("Predicted", ("", ""))[1]


def test_dynamic_allocation_stays_as_recorded(browser, ask):
    assert "is a maximum of 1 executor" in ask("dynamic", ("deadline", "1h"))
    assert "as recorded: on" in browser.text("[name='spark.dynamicAllocation.enabled']")
    ask("dynamic", ("executors", 2))
    assert predicted(browser) == "+0.0% with up to 2 executors of 1 core"
    ask("dynamic", ("executors", 2), ("spark.dynamicAllocation.enabled", "false"))
    assert "with 2 executors" in predicted(browser)


def test_a_deadline_is_met_by_any_size_that_can(ask):
    assert "meets 3.5 s is 3 executors" in ask("uneven", ("deadline", "3.5s"))
    text = ask("uneven", ("deadline", "3.5s"), ("sweep", "1..2"))
    assert "No size meets 3.5 s among those compared" in text
    text = ask("dynamic", ("deadline", "312s"))
    assert "No maximum meets" in text and "it is met by 2 executors" in text


def test_a_link_shows_every_setting_that_it_changes(browser, ask):
    settings = "spark.speculation=true\nspark.speculation.quantile=0.5"
    ask("uneven", ("conf", settings), ("spark.scheduler.mode", "fair"))
    assert field(browser, "spark.speculation").get_property("value") == "true"
    assert field(browser, "conf").is_displayed()
    assert field(browser, "conf").get_property("value").splitlines() == [
        "spark.scheduler.mode=fair",
        "spark.speculation.quantile=0.5",
    ]
    ask("uneven", ("pools", "<allocations/>"))
    assert field(browser, "pools").is_displayed()
    ask("uneven")
    assert not field(browser, "conf").is_displayed()


def test_back_and_reload_keep_the_question(browser, ask):
    ask("uneven")
    for size in "23":
        submit(browser, "executors", size)
        wait_for(lambda size=size: f"with {size} executors" in predicted(browser), "the answer")
    assert browser.driver.current_url.endswith("/whatif?executors=3")
    browser.driver.refresh()
    assert "with 3 executors" in browser.loaded()
    browser.driver.back()
    wait_for(lambda: "with 2 executors" in predicted(browser), "the earlier answer")
    assert field(browser, "executors").get_property("value") == "2"


@pytest.mark.parametrize(
    ("name", "value", "start"),
    [
        ("executors", "0", '“Executors” is "0"'),
        ("executorCores", "two", '“Cores each” is "two"'),
        ("spark.task.cpus", "2", "“Cores for a task” is 2, but"),
        ("spark.locality.wait", "soon", '“Locality wait” is "soon"'),
        ("loseExecutorAt", "-1", '“Lose an executor at” is "-1"'),
        ("sweep", "9..1", '“Compare sizes” is "9..1"'),
        ("sweep", "1..5000", "“Compare sizes” may have 1000 points"),
        ("deadline", "0", '“Deadline” is "0"'),
        ("conf", "nonsense", '“Settings, one a line” has "nonsense"'),
    ],
)
def test_an_error_names_its_field(browser, ask, name, value, start):
    ask("uneven")
    browser.click("form summary")
    submit(browser, name, value)
    message = wait_for(lambda: browser.text(".notice.bad"), "the error")
    assert message.startswith(start) and "--" not in message
    assert browser.find("[aria-invalid=true]") == field(browser, name)
