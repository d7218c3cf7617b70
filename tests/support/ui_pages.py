"""A small shop whose pages Chromium draws, and recordings of them with exact times, coded as Playwright does."""

import io
from functools import cache
from itertools import accumulate

import numpy as np
from PIL import Image
from playwright.sync_api import Error

from support.media import write_video
from support.service import until

SIZE = 640, 400
STYLE = """
body { margin: 0; font: 15px 'DejaVu Sans'; background: #f6f7f9; color: #222 }
header { background: #234; color: white; padding: 12px 20px; font-size: 17px }
nav { position: absolute; top: 44px; bottom: 0; width: 130px; background: #e2e6ea; padding-top: 10px }
nav a { display: block; padding: 8px 20px; color: inherit; text-decoration: none }
main { margin-left: 130px; padding: 16px 24px }
h1 { font-size: 22px; margin: 0 0 12px }
p { margin: 12px 0 }
button { font: inherit; padding: 7px 18px; border: 0; background: #26a; color: white }
aside { position: fixed; right: 16px; bottom: 16px; padding: 12px; background: #333; color: white }
"""
DARK = "body { background: #1b1d22; color: #ddd } nav { background: #26292f }"
ORDERS = """<h1>Your orders</h1><p>Brass desk lamp, sent on Monday</p><p>Wool blanket, being packed</p>
<p>Oak side table, paid in full</p><p>Delivery is free this month</p><button>Track parcel</button>"""
ACCOUNT = """<h1>Account</h1><p>Member since last spring</p><p>Receipts go by post</p><p>Two addresses are kept</p>
<p>Newsletter switched off</p><button>Sign out</button>"""
PLAYWRIGHT_VP8 = {"deadline": "realtime", "cpu-used": "-8", "qmin": "0", "qmax": "50", "crf": "8", "b": "400k"}
FRAME_S = 0.04


def shop(main=ORDERS, style="", *, styled=True):
    links = "".join(f"<div><a href='/{name}'>{name}</a></div>" for name in ("Basket", "History", "Settings"))
    sheet = f"<style>{STYLE}{style}</style>" if styled else ""
    return f"<!doctype html>{sheet}<header>Lantern Stores</header><nav>{links}</nav><main>{main}</main>"


def _can_be_photographed(page):
    try:
        return page.screenshot()
    except Error:
        return False


def camera(browser, size=SIZE, scale=1):
    """A function from HTML to its picture. `at_s` holds its CSS animations at that time."""
    page = browser.new_page(viewport={"width": size[0], "height": size[1]}, device_scale_factor=scale)
    # A new page cannot be photographed until it has painted, which on a busy machine takes a moment.
    until(lambda: _can_be_photographed(page), "the first paint")

    @cache
    def picture(html, at_s=0):
        page.set_content(html)
        page.evaluate("t => document.getAnimations().forEach(a => { a.pause(); a.currentTime = t })", 1000 * at_s)
        return np.array(Image.open(io.BytesIO(page.screenshot())).convert("RGB"))

    return picture


def film(path, scenes):
    """Each scene is a picture and its seconds. It has up to three frames, over which the codec sharpens it."""
    starts = [0, *accumulate(seconds for _, seconds in scenes)]
    frames = {
        round(start_s + FRAME_S * count, 3): picture
        for (picture, seconds), start_s in zip(scenes, starts, strict=False)
        for count in range(min(3, round(seconds / FRAME_S)))
    }
    frames[round(starts[-1] - FRAME_S, 3)] = scenes[-1][0]
    return write_video(path, frames.values(), times=list(frames), fps=25, codec="libvpx", options=PLAYWRIGHT_VP8)
