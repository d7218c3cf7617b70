"""An ordinary browser test of index.html, which passes, and leaves its recording in checkout.webm.

pip install playwright && playwright install chromium
python examples/checkout/record.py [--browser /usr/bin/chromium]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, expect, sync_playwright

HERE = Path(__file__).resolve().parent
SIZE = {"width": 960, "height": 540}


def check_out(page: Page) -> None:
    page.goto((HERE / "index.html").as_uri())
    page.get_by_label("Email").press_sequentially("buyer@example.com", delay=50)
    page.get_by_label("Card number").press_sequentially("4242 4242 4242 4242", delay=50)
    page.get_by_role("button", name="Place order").click()
    expect(page.get_by_text("Order confirmed")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()


def main() -> None:
    parser = argparse.ArgumentParser(description="Record the checkout.")
    parser.add_argument("--browser", help="a Chromium to use in place of Playwright's own")
    with sync_playwright() as playwright, TemporaryDirectory() as scratch:
        browser = playwright.chromium.launch(executable_path=parser.parse_args().browser)
        page = browser.new_page(viewport=SIZE, record_video_dir=scratch, record_video_size=SIZE)
        check_out(page)
        # The recorder lags the page, and would miss its last state.
        page.wait_for_timeout(1000)
        page.close()
        page.video.save_as(HERE / "checkout.webm")
        browser.close()


if __name__ == "__main__":
    main()
