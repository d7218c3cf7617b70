"""HTML reports, open in a real browser. The `visit` fixture needs the `chromium` one."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from everyframe.core.argument_types import is_url
from support.numbered import SIZE

# A frame is painted a moment after its seek has ended, so each number is waited for.
READ_NUMBERS = """async (video, [width, height, numbers, steps]) => {
    const pen = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
    function read() {
        pen.drawImage(video, 0, 0, width, height);
        const row = pen.getImageData(0, 8, width, 1).data;
        return [0, 1, 2, 3, 4, 5, 6, 7].reduce((sum, bit) => sum | ((row[4 * (20 * bit + 10)] > 128) << bit), 0);
    }
    const seen = [];
    for (const number of numbers) {
        if (steps) document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true }));
        const deadline = Date.now() + 30000;
        while ((video.seeking || read() !== number) && Date.now() < deadline)
            await new Promise((go) => setTimeout(go, 5));
        if (seen[seen.push(read()) - 1] !== number) break;
    }
    return seen;
}"""


def script_data(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', Path(path).read_text("utf-8"))[1])


@dataclass
class Visit:
    page: object
    complaints: list = field(default_factory=list)
    """Whatever reached the console, and any dialog or uncaught error."""
    requests: list = field(default_factory=list)
    """For anything but the page and what it holds."""

    def settle(self):
        self.page.wait_for_selector(".screen[aria-busy]:not([hidden])", state="detached")

    def expect_frame(self, number, videos=(0,)):
        """Goes by the pixels that the browser has decoded, of a `numbered` video."""
        self.settle()
        for video in videos:
            assert self.page.locator("video").nth(video).evaluate(READ_NUMBERS, [*SIZE, [number], False]) == [number]

    def expect_steps(self, numbers):
        """The same, pressing the right arrow before each."""
        assert self.page.locator("video").evaluate(READ_NUMBERS, [*SIZE, list(numbers), True]) == list(numbers)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def box_tops(self, height):
        """Of the outlines in the player, in the pixels of a video of that height."""
        tops = self.page.eval_on_selector_all(".box", "boxes => boxes.map((box) => parseFloat(box.style.top))")
        return [top * height / 100 for top in tops]

    def texts(self, selector):
        return self.page.locator(f"{selector} >> visible=true").all_inner_texts()


@pytest.fixture
def visit(chromium):
    """Opens a page from its file or URL. The test fails if the page complains, or asks for anything unexpected."""
    visits = []

    def visit(path, fragment="", **options):
        address = path if is_url(path) else Path(path).absolute().as_uri()
        page = chromium.new_page(**options)
        page.set_default_timeout(90_000)
        seen = Visit(page)
        visits.append(seen)

        def note(request):
            if not request.is_navigation_request() and not request.url.startswith(("blob:", "data:")):
                seen.requests.append(request.url)

        page.on("request", note)
        page.on("console", lambda message: seen.complaints.append(message.text))
        page.on("pageerror", lambda error: seen.complaints.append(str(error)))
        page.on("dialog", lambda dialog: (seen.complaints.append(dialog.message), dialog.dismiss()))
        page.goto(address + fragment)
        if options.get("java_script_enabled", True):
            # What is laid out only when it is in view has no text until a frame has been drawn.
            page.evaluate("new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
        return seen

    yield visit
    for seen in visits:
        seen.page.context.close()
    assert [(seen.complaints, seen.requests) for seen in visits] == [([], [])] * len(visits)
