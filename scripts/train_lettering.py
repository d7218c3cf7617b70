"""Trains the network that finds overprinted and cut text, and writes it into the package. It needs PyTorch and onnx.

    npm install --prefix fonts $(python scripts/train_lettering.py --packages)
    python scripts/train_lettering.py fonts

It learns from generated pages alone, which pass through a video codec as a recording does. The system needs
Chromium, and the Liberation, DejaVu and Noto fonts. Afterwards, raise the `version` of the measure `UiEvents`.
"""

import pickle
import shutil
import sys
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import torch
from lettering_pages import CELL_HEIGHT, CELL_WIDTH, HEIGHT, PACKAGES, WIDTH, PageWriter
from playwright.sync_api import sync_playwright
from torch import nn

from everyframe.core import Box
from everyframe.core.arrays import ImageArray, IntArray
from everyframe.measures.ui_events.lettering_network import (
    MODEL,
    STEP,
    STRIP_HEIGHT,
    Lettering,
    cut_strip,
    strip_area,
    to_ink,
)
from everyframe.measures.ui_events.look import scaled
from everyframe.measures.ui_events.text_lines import find_lines

PAGES = 340
STEPS, BATCH, LENGTH = 10000, 8, 192
"""A batch is so many bands of so many answers. A band is strips laid end to end."""
LONGEST_STRIP, CHANNELS = 32, 48
UNSURE = -100
# For each damaged label: its damage, the columns that it spans, and the rows of its small letters.
FIND_DAMAGE = """() => [...document.querySelectorAll("[data-damage]")].map((label) => {
    const row = label.closest(".row"), own = label.getBoundingClientRect();
    const under = (row.parentNode.querySelector("[data-under]") ?? label).getBoundingClientRect();
    const size = parseFloat(getComputedStyle(row).fontSize), baseline = row.getBoundingClientRect().top + size;
    const left = Math.max(own.left, under.left), right = Math.min(own.right, under.right);
    return [+label.dataset.damage, left, baseline - size / 2, right, baseline];
})"""

random = np.random.default_rng(0)


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        def layer(inputs: int, outputs: int, *shape: object, **options: object) -> nn.Module:
            convolution = nn.Conv2d(inputs, outputs, *shape, bias=False, **options)
            return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))

        self.strokes = nn.Sequential(
            layer(1, 16, 4, 2, 1), layer(16, 24, 3, (2, 1), 1), layer(24, 32, 3, 2, 1), layer(32, CHANNELS, (3, 1))
        )
        self.along = nn.ModuleList(
            layer(CHANNELS, CHANNELS, (1, 3), padding=(0, each), dilation=(1, each)) for each in (1, 2, 4)
        )
        self.out = nn.Conv2d(CHANNELS, len(Lettering), 1)

    def forward(self, strips: torch.Tensor) -> torch.Tensor:
        hidden = self.strokes(strips)
        for layer in self.along:
            hidden = hidden + layer(hidden)
        return self.out(hidden)


def record(picture: ImageArray) -> ImageArray:
    """The luma of a picture, after a codec at any quality that a recorder may give."""
    quantizer = str(random.choice([4, 10, 16, 24, 32, 40]))
    encoder = av.CodecContext.create("libvpx", "w")
    encoder.height, encoder.width = picture.shape[:2]
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, 25)
    encoder.options = {"deadline": "realtime", "cpu-used": "-8"} | dict.fromkeys(["qmin", "qmax", "crf"], quantizer)
    encoder.bit_rate, encoder.thread_count = 10**6, 1
    packets = encoder.encode(av.VideoFrame.from_ndarray(picture, format="bgr24")) + encoder.encode()
    return av.CodecContext.create("vp8", "r").decode(packets[0])[0].to_ndarray(format="yuv420p")[: encoder.height]


def label_strip(line: Box, steps: int, damage: list[tuple[int, Box]]) -> IntArray:
    area, labels = strip_area(line), np.zeros(steps, np.int8)
    x = area.x + (np.arange(steps) + 0.5) * area.width / steps
    for kind, box in damage:
        if box.width <= 0 or not box.overlaps(area):
            continue
        labels[(x > box.x - box.height) & (x < box.right + box.height)] = UNSURE
        if box.overlaps(line.grown(2, 0)) and 2 * box.intersection(line.grown(2, 0)).height >= min(
            box.height, line.height
        ):
            labels[(x >= box.x) & (x <= box.right)] = kind
    return labels


def is_within_cell(line: Box) -> bool:
    """Any other may be cut by the next cell, with no label to say so."""
    cell = Box(line.x - line.x % CELL_WIDTH, line.y - line.y % CELL_HEIGHT, CELL_WIDTH, CELL_HEIGHT)
    return cell.grown(-2, -2).contains(line)


def make_examples(fonts: Path) -> Iterator[tuple[ImageArray, IntArray]]:
    writer, blank = PageWriter(fonts.resolve() / "node_modules", seed=0), fonts.resolve() / "page.html"
    blank.write_text(f"<!doctype html><meta charset=utf-8><style>{writer.style_sheet()}</style><body>", "utf-8")
    with sync_playwright() as playwright:
        # Linux fits letters to pixels and may tint their edges, and macOS does neither.
        for flags in [], ["--font-render-hinting=none", "--disable-lcd-text"]:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
            page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
            page.goto(blank.as_uri())
            page.evaluate("Promise.all([...document.fonts].map((font) => font.load())).then(() => {})")
            for _ in range(PAGES // 2):
                page.evaluate("(html) => { document.body.innerHTML = html }", writer.page())
                places = [(kind, Box.from_edges(*map(round, edges))) for kind, *edges in page.evaluate(FIND_DAMAGE)]
                shot = cv2.imdecode(np.frombuffer(page.screenshot(type="jpeg", quality=90), np.uint8), cv2.IMREAD_COLOR)
                # Playwright records a page of 1280 pixels at 800, unless it is told otherwise.
                for scale in 1, random.choice([0.625, 0.625, 0.8]):
                    method = random.choice([cv2.INTER_AREA, cv2.INTER_LINEAR]) if scale < 1 else cv2.INTER_NEAREST
                    luma = record(cv2.resize(shot, None, fx=scale, fy=scale, interpolation=int(method)))
                    damage = [(kind, scaled(box, scale)) for kind, box in places]
                    for line in find_lines(luma):
                        if is_within_cell(scaled(line, 1 / scale)):
                            strip = cut_strip(luma, line)
                            yield strip, label_strip(line, strip.shape[1] // STEP, damage)
            browser.close()


def load_examples(fonts: Path) -> list[tuple[ImageArray, IntArray]]:
    stored = fonts / "examples.pickle"
    if not stored.exists():
        stored.write_bytes(pickle.dumps(list(make_examples(fonts))))
    return pickle.loads(stored.read_bytes())


def make_band(examples: list[tuple[ImageArray, IntArray]]) -> tuple[np.ndarray, IntArray]:
    strips, labels = [], []
    while sum(map(len, labels)) < LENGTH:
        strip, label = examples[random.integers(len(examples))]
        # The ends of a long line teach more than its middle.
        spare = max(0, len(label) - LONGEST_STRIP)
        start = (0, spare, spare, random.integers(spare + 1))[random.integers(4)]
        ink = to_ink(strip)[:, start * STEP : (start + LONGEST_STRIP) * STEP]
        strips.append(ink * np.float32(random.uniform(0.8, 1.2) * (-1 if random.random() < 0.05 else 1)))
        labels.append(label[start : start + LONGEST_STRIP])
    return np.hstack(strips)[None, :, : LENGTH * STEP], np.concatenate(labels)[None, :LENGTH]


def train(fonts: Path) -> None:
    examples = load_examples(fonts)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    model = Network().to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 8e-3, total_steps=STEPS, pct_start=0.1)
    losses = []
    for step in range(1, STEPS + 1):
        bands = [make_band(examples) for _ in range(BATCH)]
        inputs, labels = (torch.from_numpy(np.stack(each)) for each in zip(*bands, strict=True))
        loss = nn.functional.cross_entropy(model(inputs), labels.long(), ignore_index=UNSURE)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
        if step % 500 == 0:
            print(f"step {step}: loss {np.mean(losses[-500:]):.4f}", flush=True)
    torch.onnx.export(
        nn.Sequential(model, nn.Softmax(1)).eval(),
        (torch.zeros(1, 1, STRIP_HEIGHT, LENGTH * STEP),),
        MODEL,
        input_names=["strip"],
        dynamic_axes={"strip": {3: "width"}},
        dynamo=False,
    )


if __name__ == "__main__":
    if sys.argv[1:] == ["--packages"]:
        print(*PACKAGES)
    else:
        train(Path(sys.argv[1]))
