import shutil
import tempfile
import threading
from contextlib import ExitStack

import pytest
from browser_tabs import ChromiumTab, FirefoxTab
from studio_client import Client, HeldOperator

from tonewright import write
from tonewright.jobs import convert
from tonewright.operators.registry import load_operator
from tonewright.studio import stages
from tonewright.studio.access import Listener
from tonewright.studio.server import studio_server


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Stands in for the system's temporary folder. The user's data folder lies beside it."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


@pytest.fixture
def start(scratch):
    """Starts the real server on a thread, and gives a client for it."""
    with ExitStack() as running:

        def start(opened=None, models=(), upload_limit=10_000_000):
            listener = running.enter_context(Listener(0))
            server = running.enter_context(studio_server(listener, opened, models, upload_limit))
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()
            running.callback(thread.join)
            running.callback(server.handle_exit, 0, None)
            client = Client(listener.address)
            client.listener = listener
            return client

        yield start


@pytest.fixture
def folder(tmp_path, room):
    """Holds room.exr, and mirror.hdr which is the same turned over."""
    (tmp_path / "shoot").mkdir()
    write(tmp_path / "shoot" / "room.exr", room)
    write(tmp_path / "shoot" / "mirror.hdr", room[:, ::-1])
    return tmp_path / "shoot"


@pytest.fixture
def held(monkeypatch):
    """Takes the place of unet and diffusion."""
    operator = HeldOperator()

    def load(name, *args, **options):
        return operator if name in ("unet", "diffusion") else load_operator(name, *args, **options)

    for module in (stages, convert):
        monkeypatch.setattr(module, "load_operator", load)
    stages._operator.cache_clear()
    yield operator
    operator.released.set()
    stages._operator.cache_clear()


@pytest.fixture
def visit(chromium, start):
    """Opens a studio's page. The test fails on a script error, or a request to anywhere else."""
    faults = []
    with ExitStack() as tabs:

        def visit(opened=None, width=1200, height=800, density=1, **options):
            address = start(opened, **options).address
            origin = address.partition("?")[0]
            context = chromium.new_context(
                viewport={"width": width, "height": height},
                device_scale_factor=density,
                permissions=["clipboard-read", "clipboard-write"],
            )
            page = tabs.enter_context(context).new_page()
            page.set_default_timeout(60_000)
            page.on("pageerror", faults.append)
            page.on("dialog", faults.append)
            page.on("console", lambda line: "status of 4" in line.text or faults.append(line.text))
            page.on("request", lambda to: to.url.startswith(origin) or faults.append(to.url))
            page.goto(address)
            return page

        yield visit
    assert not faults


@pytest.fixture(scope="session")
def firefox(tmp_path_factory):
    """The browser, and the folder that it downloads to."""
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if path is None:
        pytest.skip("install Firefox to test the studio in it")
    from marionette_driver.marionette import Marionette

    home, downloads = tmp_path_factory.mktemp("firefox"), tmp_path_factory.mktemp("downloads")
    preferences = {
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
        "network.dns.disabled": True,
        # One process for all tabs costs far less to start.
        "fission.autostart": False,
        "dom.ipc.processCount": 1,
        "dom.ipc.processPrelaunch.enabled": False,
    }
    browser = Marionette(
        app="fxdesktop",
        bin=path,
        port=0,
        headless=True,
        prefs=preferences,
        workspace=str(home),
        gecko_log=str(home / "log"),
    )
    try:
        browser.start_session()
        browser.set_window_rect(width=1100, height=900)
        yield browser, downloads
    finally:
        browser.cleanup()


@pytest.fixture(params=["chromium", "firefox"])
def open_tab(request, start, tmp_path):
    """Opens a tab on a studio, in each of the browsers."""
    browser, faults = request.getfixturevalue(request.param), []
    with ExitStack() as tabs:
        if request.param == "chromium":
            kind, downloads = ChromiumTab, tmp_path / "downloads"
            downloads.mkdir()
            browser = tabs.enter_context(browser.new_context())
            browser.on("weberror", lambda fault: faults.append(fault.error))
        else:
            kind, (browser, downloads) = FirefoxTab, browser

        def open_tab(studio):
            tab = kind(browser, studio.address, downloads)
            tabs.callback(tab.close)
            return tab

        yield open_tab
    assert not faults
