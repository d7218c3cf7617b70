import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from rapidfuzz.distance.Levenshtein import distance
from support.needs import needs

from everyframe.measures.ocr.engine import recognition
from everyframe.measures.ocr.engine.line import read_line
from everyframe.measures.ocr.engine.networks import DETECTOR, QUANTIZED_RECOGNISER, RECOGNISER, run_network

JAPANESE_FONT = Path("/usr/share/fonts/truetype/fonts-japanese-gothic.ttf")


def line(text, size, quality, font=None):
    font = ImageFont.truetype(font, size) if font else ImageFont.load_default(size)
    _, top, right, bottom = font.getbbox(text)
    image = Image.new("L", (right + 8, bottom - top + 7), 255)
    ImageDraw.Draw(image).text((4, 3 - top), text, font=font, fill=0)
    saved = io.BytesIO()
    image.save(saved, "JPEG", quality=quality)
    return np.asarray(Image.open(saved))


def test_the_quantized_recogniser_is_another_network_with_the_same_answer():
    image = np.asarray(Image.fromarray(line("Total 1,204.50", 32, 95)).resize((320, 48)))
    quick, exact = run_network(QUANTIZED_RECOGNISER, image), run_network(RECOGNISER, image)
    assert quick.shape[1] < exact.shape[1] / 10
    assert recognition.decode_ctc(quick).text == recognition.decode_ctc(exact, RECOGNISER).text == "Total 1,204.50"


def test_the_quantized_detector_finds_what_the_exact_one_does_at_any_size():
    image = np.full((64, 256), 255, np.uint8)
    text = line("Payment failed: error 503", 16, 95)
    image[10 : 10 + len(text), 10 : 10 + text.shape[1]] = text
    exact = run_network(DETECTOR._replace(is_quantized=False), image)[0] > 0.3
    for height, width in (64, 256), (40, 216):
        quick = run_network(DETECTOR, image[:height, :width])[0] > 0.3
        assert (quick != exact[:height, :width]).sum() < 0.15 * exact.sum()


@pytest.mark.parametrize("character", "年月日人円")
def test_one_japanese_character_among_latin_ones_is_read(character):
    needs(JAPANESE_FONT.exists(), JAPANESE_FONT)
    text = f"Plan 12{character} paid"
    assert read_line(line(text, 20, 95, JAPANESE_FONT)).text.replace(" ", "") == text.replace(" ", "")


@pytest.mark.parametrize("text", ["Payment failed: error 503", "Order confirmed 86317", "Illinois mill, 11 firms"])
@pytest.mark.parametrize(("size", "quality"), [(9, 30), (10, 20), (12, 60)])
def test_small_smudged_text_is_read_as_well_as_the_exact_recogniser_reads_it(text, size, quality):
    image = line(text, size, quality)
    exact = recognition.decode_ctc(recognition.predict(image, RECOGNISER), RECOGNISER)
    assert distance(read_line(image).text, text) <= distance(exact.text, text)


@pytest.fixture
def input_heights(monkeypatch):
    heights = []

    def run(network, image):
        heights.append(len(image))
        return run_network(network, image)

    monkeypatch.setattr(recognition, "run_network", run)
    return heights


@pytest.mark.parametrize("squeeze", [1, 0.8, 0.7])
@pytest.mark.parametrize("text", ["it fills the little form 1118", "Order 90011 is still in transit"])
def test_clear_text_is_read_once_at_the_low_height_and_loses_no_narrow_letter(input_heights, text, squeeze):
    image = Image.fromarray(np.pad(line(text, 24, 95), 3, mode="edge"))
    image = np.asarray(image.resize((round(squeeze * image.width), image.height)))
    assert read_line(image).text.replace(" ", "") == text.replace(" ", "")
    assert input_heights == [32] or squeeze < 0.8


def test_doubtful_and_very_short_lines_are_read_at_the_full_height(input_heights):
    read_line(line("Payment failed: error 503", 9, 30))
    assert input_heights[:2] == [32, 48]
    input_heights.clear()
    assert read_line(line("42", 16, 95)).text == "42"
    assert input_heights == [48]
