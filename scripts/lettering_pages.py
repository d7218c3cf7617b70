"""Writes pages full of labels, some of them overprinted or cut, and the rest as odd as sound pages can be.

Each damaged label has `data-damage`, and is exactly as wide as its damage. `train_lettering.py` learns from them.
"""

import re
import string
from html import escape
from pathlib import Path
from random import Random

from everyframe.measures.ui_events.lettering_network import Lettering

WIDTH, HEIGHT = 1600, 1440
CELL_WIDTH, CELL_HEIGHT = 320, 72
WEB_FONTS = """roboto inter open-sans lato source-sans-3 montserrat ibm-plex-sans merriweather poppins nunito ubuntu
fira-sans oswald playfair-display jetbrains-mono source-code-pro""".split()  # noqa: SIM905
SYSTEM_FONTS = ["Liberation Sans", "Liberation Serif", "Liberation Mono", "DejaVu Sans", "Noto Sans"]
# Each package of icons, with its font and the range of its characters.
ICON_FONTS = {
    "material-icons": ("iconfont/material-icons.woff2", 0xE84D, 0xE900),
    "bootstrap-icons": ("font/fonts/bootstrap-icons.woff2", 0xF101, 0xF62C),
    "@fortawesome/fontawesome-free": ("webfonts/fa-solid-900.woff2", 0xF000, 0xF0FE),
}
PACKAGES = [*ICON_FONTS, *(f"@fontsource/{name}" for name in WEB_FONTS)]
# Accented Latin, Greek, Cyrillic, Hebrew, Arabic, Devanagari, Thai, arrows and shapes, kana, Han and Hangul.
SCRIPTS = "àÿ αω ая את ري कह กฮ ←↙ ■◗ ぁヶ 一丿 会佳 語謝 가힣".split()  # noqa: SIM905
CHARACTERS = string.ascii_letters + string.digits + "!#$%()*+,-./:;=?@[]^_{|}~"
# Those whose left part is no character itself, as that of n is r.
SHOWS_CUT = "aaaeeeooosssgpbdvwxyzu023456890ABDGOSNMRW"
ROOT = Path(__file__).parents[1]


class PageWriter:
    def __init__(self, modules: Path, seed: int) -> None:
        self.random, self.modules = Random(seed), modules
        manual = " ".join(path.read_text("utf-8") for path in sorted(ROOT.glob("docs/*.md")))
        self.words = re.findall(r"(?<= )[a-z]{2,12}[,.]?(?= )", manual)
        sources = (path.read_text("utf-8") for path in sorted(ROOT.glob("src/everyframe/core/*.py")))
        self.code = [line.strip() for source in sources for line in source.splitlines() if len(line.strip()) > 8]

    def style_sheet(self) -> str:
        faces = [
            (name, weight, f"@fontsource/{name}/files/{name}-latin-{weight}-normal.woff2")
            for name in WEB_FONTS
            for weight in (300, 400, 700)
        ] + [(name, 400, f"{name}/{file}") for name, (file, _, _) in ICON_FONTS.items()]
        return "".join(
            f"@font-face {{ font-family: '{name}'; font-weight: {weight}; src: url({self.modules / file}) }}"
            for name, weight, file in faces
            if (self.modules / file).exists()
        ) + (
            "body { margin: 0; white-space: nowrap } div { position: absolute } .field { font: inherit; width: 270px }"
            # A row's baseline is 1 em under its top in any font.
            ".row { line-height: 0 } .row::before { content: ''; display: inline-block; height: 1em }"
        )

    def page(self) -> str:
        return "".join(self.cell(x, y) for y in range(0, HEIGHT, CELL_HEIGHT) for x in range(0, WIDTH, CELL_WIDTH))

    def cell(self, x: int, y: int) -> str:
        random = self.random
        self.is_dark = random.random() < 0.3
        size = random.choice([11, 12, 13, 13, 14, 14, 14, 15, 16, 16, 16, 18, 20, 24, 28, 36]) + random.choice([0, 0.4])
        self.room = int(1.6 * CELL_WIDTH / size)
        draw = random.choices([self.sound, self.overprinted, self.cut_along, self.cut_across], [10, 4, 3, 4])[0]
        html = draw()
        if size < 17:
            html += "".join(
                self.row(self.phrase(), side * random.uniform(1.35 if draw == self.overprinted else 1.05, 1.8))
                for side in (-1, 1)
                if random.random() < 0.25
            )
        left = random.uniform(14, 24)
        if random.random() < 0.08:
            side, left = random.uniform(20, 40), left + 36
            place = f"left: {-side - random.uniform(3, 10)}px; top: {random.uniform(-0.8, 0.2)}em"
            html += f'<div style="{place}; padding: {side / 2}px; border-radius: 50%; background: {self.ink()}"></div>'
        font = (
            f"{random.choice([300, 400, 400, 400, 400, 700, 700])} {size}px '{random.choice(WEB_FONTS + SYSTEM_FONTS)}'"
        )
        return (
            f'<div style="left: {x}px; top: {y}px; width: {CELL_WIDTH}px; height: {CELL_HEIGHT}px; '
            f'background: {self.paper()}; color: {self.ink()}; font: {font}">'
            f'<div style="left: {left}px; top: {(CELL_HEIGHT - 1.3 * size) / 2}px">{html}</div></div>'
        )

    def colour(self, darkest: int, lightest: int) -> str:
        lightness = self.random.randint(darkest, lightest)
        hue, saturation = self.random.randrange(360), self.random.choice([0, 0, 10, 70])
        return f"hsl({hue} {saturation}% {100 - lightness if self.is_dark else lightness}%)"

    def paper(self) -> str:
        return self.colour(*self.random.choice([(92, 100), (85, 100), (68, 100)]))

    def ink(self) -> str:
        return self.colour(*self.random.choice([(0, 20), (5, 45)]))

    def row(self, html: str, down: float = 0, right: float = 0, style: str = "") -> str:
        return f'<div class="row" style="top: {down}em; left: {right}em; {style}">{html}</div>'

    def phrase(self, most: int | None = None) -> str:
        random = self.random
        length, start = random.randint(5, max(6, most or self.room)), random.randrange(len(self.words) - 20)
        words = [self.datum() if random.random() < 0.12 else word for word in self.words[start : start + 20]]
        text = " ".join(words)[:length].rstrip()
        if random.random() < 0.12:
            return text[: length * 3 // 4].upper()
        return random.choice([text, text.capitalize(), text.capitalize(), text.title()])

    def datum(self) -> str:
        """A number, a price, an id, an address or any odd string."""
        random, number = self.random, self.random.randint(0, 10 ** self.random.randint(1, 6))
        one, other = (word.strip(",.") for word in random.choices(self.words, k=2))
        return random.choice([
            f"{number:,}", f"{random.choice('$€£#©®§')}{number / 100:,.2f}", f"{number % 100}%", f"{one}@{other}.com",
            f"{one[:3]}@{other}", f"{one[:2].upper()}-{number}", f"/{one}?{other[0]}=%{number}", f"{one} & {other}",
            "".join(random.choices(CHARACTERS, k=5)),
        ])  # fmt: skip

    def icon(self) -> str:
        name, (_, first, last) = self.random.choice([*ICON_FONTS.items()])
        style = f"font: {self.random.uniform(0.8, 1.6)}em/0 '{name}'; vertical-align: -0.15em"
        style += f"; margin: 0 {self.random.uniform(0, 0.3)}em"
        return f'<span style="{style}">&#{self.random.randint(first, last)};</span>'

    def overprinted(self) -> str:
        random = self.random
        scale = random.choice([1, 1, 1, random.uniform(0.55, 1.3)])
        # Small letters are about half an em high, and those of the two texts share some of that.
        down = random.choice([0, random.uniform(-0.42, 0.42 * scale), random.uniform(-0.42, 0.42 * scale)])
        style = f"font-size: {scale}em; color: {random.choice(['inherit', 'inherit', self.ink()])}"
        second = f'<span data-damage="{Lettering.OVERPRINTED}" style="{style}">{self.phrase(self.room * 2 // 3)}</span>'
        right = random.choice([0, random.uniform(0, 2), random.uniform(0, 5)])
        return self.row(f"<span data-under>{self.phrase()}</span>") + self.row(second, down, right)

    def cut_along(self) -> str:
        random = self.random
        edge = 1 - random.uniform(0.09, 0.42)
        top, bottom = (f"{edge - 0.06}em", "3em") if random.random() < 0.25 else ("-1em", f"{edge}em")
        clip = f"clip: rect({top}, auto, {bottom}, auto)"
        html = self.row(f'<span data-damage="{Lettering.CUT_ALONG}">{self.phrase()}</span>', style=clip)
        if random.random() < 0.3 and bottom != "3em":
            look = random.choice([f"background: {self.paper()}", f"border-top: 1px solid {self.colour(50, 85)}"])
            html += f'<div style="top: {bottom}; left: -12px; width: 310px; height: 0.6em; {look}"></div>'
        return html

    def cut_across(self) -> str:
        random = self.random
        last = random.choice(SHOWS_CUT)
        clip = f"display: inline-block; clip-path: inset(-1em {random.uniform(40, 66)}% -1em 0)"
        text = f'{self.phrase()}<span data-damage="{Lettering.CUT_ACROSS}" style="{clip}">{last}</span>'
        return self.row(self.on_patch(text, "padding: 0.2em 0 0.2em 0.5em") if random.random() < 0.15 else text)

    def on_patch(self, html: str, padding: str = "") -> str:
        random = self.random
        look = random.choice([
            f"background: {self.paper()}", f"border: 1px solid {self.colour(10, 80)}",
            f"background: {self.ink()}; color: {self.paper()}", f"outline: 1px dotted {self.ink()}",
        ])  # fmt: skip
        padding = padding or f"padding: {random.uniform(0, 0.4)}em {random.uniform(0.1, 0.7)}em"
        return f'<span style="{look}; {padding}; border-radius: {random.choice([0, 3, 6, 20])}px">{html}</span>'

    def sound(self) -> str:
        random, text = self.random, self.phrase()
        few, short = range(random.randint(3, 9)), lambda: self.phrase(8)
        first, last = map(ord, random.choice(SCRIPTS))
        styles = [
            "font-style: italic", "font-variant: small-caps", f"letter-spacing: {random.uniform(-0.05, 0.2)}em",
            f"text-shadow: 1px 1px {random.randrange(3)}px {self.colour(40, 80)}", "text-decoration: line-through",
            f"border-right: {random.choice([1, 2])}px solid; padding-right: {random.uniform(0, 3)}px",
            *[f"text-decoration: underline {line}; text-underline-offset: {random.choice(['auto', '1px', '3px'])}"
              for line in ("solid", "solid", "dotted", "dotted", "dashed", "wavy")],
        ]  # fmt: skip
        kinds = [
            (4, lambda: text + random.choice(["", "", *".:::…?!)}]'*/>%\\", "...", " ▾", " →"])),
            (3, lambda: text + random.choice([random.choice(CHARACTERS), random.choice(SHOWS_CUT)])),
            (5, lambda: f'<span style="{random.choice(styles)}">{text}</span>'),
            (2, lambda: escape(random.choice(self.code)[: self.room])),
            (1, lambda: f"{random.getrandbits(64):x}"[: self.room]),
            (1, lambda: random.choice(":-/., ").join(f"{random.randrange(100):02}" for _ in range(4))),
            (1, lambda: "".join(random.choices("Ilij1tfr|.,:;!/()[] ", k=self.room))),
            (1, lambda: random.choice("•●*.-_=·★☆█│\u00d7") * random.randint(5, self.room // 2 + 5)),
            (2, lambda: "".join(chr(random.randint(first, last)) + " " * (random.random() < 0.2) for _ in text[::2])),
            (2, lambda: "".join(self.icon() for _ in few)),
            (3, lambda: random.choice([self.icon() + text, text + self.icon(), short() + self.icon() + short()])),
            (1, lambda: f"{self.icon()}<sup style='margin-left: -0.7em'>{self.on_patch(str(len(few)))}</sup> {text}"),
            (3, lambda: " ".join(random.choice([self.on_patch, str])(short()) for _ in range(3))),
            (1, lambda: f"{short()}<sup>{len(few)}</sup> {short()}<sub>{short()}</sub>"),
            (1, lambda: f"<input type={random.choice(['checkbox', 'radio'])} {random.choice(['', 'checked'])}>{text}"),
            (1, lambda: f"<input class=field type={random.choice(['text', 'password'])} value='{text}'>"),
            (3, self.chart),
        ]  # fmt: skip
        return self.row(random.choices([kind for _, kind in kinds], [weight for weight, _ in kinds])[0]())

    def chart(self) -> str:
        """Bars, ticks, hatching, dots, a line or noise, as high as a line of text."""
        random, ink = self.random, self.ink()
        gap, height, is_even = random.uniform(3, 12), random.randint(4, 24), random.random() < 0.4
        points = [(at * gap, 0 if is_even else random.uniform(0, height)) for at in range(random.randint(8, 60))]
        thickness, slant = random.uniform(1, gap - 1), random.choice([0, 0, gap, -height])
        shapes = random.choice([
            f"<path d='{''.join(f'M{x} {y}L{x + slant} {height}' for x, y in points)}' stroke-width='{thickness}'/>",
            f"<path d='M{'L'.join(f'{x} {y}' for x, y in points)}' fill='{random.choice(['none', ink])}'/>",
            "".join(f"<circle cx='{x}' cy='{y + 4}' r='{thickness / 2}' fill='none'/>" for x, y in points),
            f"<filter id='n{gap}'><feTurbulence baseFrequency='{1 / gap}' seed='{height}' numOctaves='2'/>"
            f"<feColorMatrix values='0 0 0 0 .5 0 0 0 0 .5 0 0 0 0 .5 5 0 0 0 -1'/></filter>"
            f"<rect width='270' height='{height}' filter='url(#n{gap})'/>",
        ])  # fmt: skip
        return f"<svg width='270' height='{height + 4}' stroke='{ink}' style='vertical-align: middle'>{shapes}</svg>"
