"""`ocr` on images in which there is little text, or in which it is hard to see."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from support.media import flat, with_text, write_image

import everyframe
from everyframe.measures.ocr.engine import page


def read(image):
    return [block.text for block in everyframe.ocr(write_image("page.png", image)).blocks]


@pytest.mark.parametrize(("paper", "ink", "at"), [(255, 0, (8, 8)), (24, 220, (1700, 1040))])
def test_one_small_line_on_a_bare_page_is_read_whole(paper, ink, at):
    assert read(with_text(flat(paper, (1920, 1080)), "Service Unavailable", at, 15, (ink,) * 3)) == [
        "Service Unavailable"
    ]


def test_a_page_of_several_bands_has_each_line_once(monkeypatch):
    monkeypatch.setattr(page, "_MAX_PIXELS", 400 * 400)
    monkeypatch.setattr(page, "_BAND_PIXELS", 400 * 200)
    image = with_text(flat(255, (400, 1000)), "Sale", (20, 520), 150)
    for top in 10, 192, 380, 975:
        image = with_text(image, f"Paragraph at {top}", (20, top), 14)
    assert read(image) == ["Paragraph at 10", "Paragraph at 192", "Paragraph at 380", "Sale", "Paragraph at 975"]


def test_lone_digits_are_read_and_lone_shapes_are_not():
    image = Image.new("RGB", (900, 300), "white")
    draw = ImageDraw.Draw(image)
    for row in range(3):
        draw.text((30, 40 + 60 * row), "Pears", "black", font_size=15)
        draw.text((300, 40 + 60 * row), "1", "black", font_size=15)
    draw.line((500, 40, 500, 54), "black", 2)
    draw.ellipse((500, 100, 512, 112), outline="black")
    draw.rectangle((500, 160, 507, 174), "black")
    assert read(np.array(image)) == ["Pears", "1"] * 3


@pytest.mark.parametrize(("digit", "size"), [("0", 16), ("0", 110), ("0", 400), ("7", 400)])
def test_a_lone_digit_of_any_size_is_read(digit, size):
    assert read(with_text(flat(255, (640, 480)), digit, (200, 10), size)) == [digit]


def test_a_ring_is_no_zero():
    image = Image.new("RGB", (400, 300), "white")
    for box, width in ((20, 20, 34, 34), 1), ((150, 50, 350, 250), 20):
        ImageDraw.Draw(image).ellipse(box, outline="black", width=width)
    assert "0" not in read(np.array(image))


@pytest.mark.parametrize("colours", [("white", "white"), ("black", "black"), ("white", "black")])
def test_lettering_on_a_transparent_ground_is_read(colours):
    image = Image.new("RGBA", (320, 120))
    for top, text, colour in zip((10, 60), ("Game over", "Try again"), colours, strict=True):
        ImageDraw.Draw(image).text((20, top), text, colour, font_size=30)
    assert read(np.array(image)) == ["Game over", "Try again"]
