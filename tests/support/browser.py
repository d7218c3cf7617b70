"""A real browser for tests. Import the `chromium` fixture into the test's module."""

import json
import shutil
from importlib.resources import files

import pytest

from support.needs import needs


def system_browser(downloads):
    """The path of the system's Chromium. As PLAYWRIGHT_BROWSERS_PATH, `downloads` then leads to the system's FFmpeg."""
    browser, ffmpeg = shutil.which("chromium"), shutil.which("ffmpeg")
    needs(browser and ffmpeg, "Debian's chromium and ffmpeg on PATH")
    # Playwright looks for FFmpeg only where it would have downloaded it.
    listed = json.loads((files("playwright") / "driver/package/browsers.json").read_text("utf-8"))["browsers"]
    revision = next(entry["revision"] for entry in listed if entry["name"] == "ffmpeg")
    (downloads / f"ffmpeg-{revision}").mkdir()
    (downloads / f"ffmpeg-{revision}" / "ffmpeg-linux").symlink_to(ffmpeg)
    return browser


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    """The system's Chromium, driven by Playwright, and able to record video with the system's FFmpeg.

    It lasts for one module, because Playwright keeps an event loop running, which asynchronous tests cannot share.
    """
    from playwright.sync_api import sync_playwright

    downloads = tmp_path_factory.mktemp("playwright")
    browser = system_browser(downloads)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(downloads))
        with sync_playwright() as playwright:
            yield playwright.chromium.launch(executable_path=browser)
