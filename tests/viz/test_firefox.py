"""The page and the report in Firefox."""

import os
import shutil
import socket
import subprocess
import sys

import pandas as pd
import pytest

pytest.importorskip("solara", reason='the browser needs pip install ".[viz]"')
webdriver = pytest.importorskip("selenium.webdriver", reason="needs pip install selenium")

from selenium.webdriver.support.wait import WebDriverWait  # noqa: E402

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
DRIVER = shutil.which(os.environ.get("ADJPOSSIBLE_GECKODRIVER", "geckodriver"))
pytestmark = pytest.mark.skipif(
    not (FIREFOX and DRIVER),
    reason="needs firefox and geckodriver on PATH, or the latter in ADJPOSSIBLE_GECKODRIVER",
)

OFFLINE_PREFERENCES = {
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.downloads.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "toolkit.telemetry.enabled": False,
}


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with socket.socket() as closed_port, pytest.MonkeyPatch.context() as patch:
        # Selenium is given both programs, so it has nothing to fetch or to report.
        patch.setenv("SE_OFFLINE", "true")
        patch.setenv("SE_AVOID_STATS", "true")
        # All but loopback goes to a proxy on a port that accepts no connections.
        closed_port.bind(("127.0.0.1", 0))
        preferences = OFFLINE_PREFERENCES | {
            "network.proxy.type": 1,
            "network.proxy.failover_direct": False,
        }
        preferences["network.proxy.allow_bypass"] = False
        for scheme in "http", "ssl":
            preferences[f"network.proxy.{scheme}"] = "127.0.0.1"
            preferences[f"network.proxy.{scheme}_port"] = closed_port.getsockname()[1]
        downloads = tmp_path_factory.mktemp("downloads")
        preferences |= {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}

        options = webdriver.FirefoxOptions()
        options.binary_location = FIREFOX
        options.add_argument("-headless")
        options.preferences.update(preferences)
        with webdriver.Firefox(options, webdriver.FirefoxService(DRIVER)) as driver:
            driver.set_window_size(1366, 850)
            driver.implicitly_wait(60)
            driver.downloads = downloads
            yield driver


def wait_until(firefox, condition):
    return WebDriverWait(firefox, 60, 0.1).until(lambda _: condition())


def find_element(firefox, selector):
    return firefox.find_element("css selector", selector)


def click_button(firefox, name):
    button = firefox.find_element("xpath", f"//button[contains(., '{name}')]")
    firefox.execute_script("arguments[0].scrollIntoView({behavior: 'instant'})", button)
    button.click()


def read_download(firefox, name):
    file = firefox.downloads / name
    wait_until(
        firefox,
        lambda: file.exists() and file.stat().st_size and not any(file.parent.glob("*.part")),
    )
    return pd.read_csv(file)


def list_requests(firefox):
    return firefox.execute_script(
        "return performance.getEntriesByType('resource').map(e => e.name)"
    )


def test_play_and_download(server, firefox):
    def get_draws():
        return int(find_element(firefox, "#draws").text.replace(",", ""))

    firefox.get(f"{server.url}/?trigger.nu=5")
    before = find_element(firefox, ".ap-heaps").get_attribute("innerHTML")
    click_button(firefox, "▶")
    wait_until(firefox, lambda: get_draws() > 11_000)
    click_button(firefox, "❚❚")
    assert find_element(firefox, ".ap-heaps").get_attribute("innerHTML") != before
    cards = firefox.find_elements("css selector", ".ap-card")
    assert len(cards) == 5 and all(min(card.size.values()) > 250 for card in cards)

    click_button(firefox, "Download events")
    events, names = read_download(firefox, "events.csv"), {}
    code = find_element(firefox, ".ap-code span").get_attribute("textContent")
    exec(code, names)
    assert len(events) > 11_000 and names["model"].trigger.nu == 5
    pd.testing.assert_frame_equal(events, names["model"].run(len(events)).history.events)
    assert all(url.startswith(server.url) for url in list_requests(firefox))
    assert not server.read_stderr()


def test_report_shows_plots_and_downloads_tables(firefox, tmp_path):
    report = tmp_path / "report.html"
    command = "-m adjpossible simulate --draws 3000 --seed 1 --report"
    subprocess.run([sys.executable, *command.split(), report], check=True, capture_output=True)
    firefox.get(report.as_uri())
    widths = firefox.execute_script("return [...document.images].map(image => image.naturalWidth)")
    assert len(widths) >= 3 and all(widths)
    find_element(firefox, "[download='zipf.csv']").click()
    assert read_download(firefox, "zipf.csv")["count"].sum() == 3000
    assert not [url for url in list_requests(firefox) if url.startswith("http")]
