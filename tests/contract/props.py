"""The files that every case finds in its working folder.

clip.mp4      320x180, 2 s at 10 fps, with a tone: a page that says "Your basket", then from 1 s "Order confirmed"
other.mp4     the same, but from 1 s it says "Payment failed"
moving.mp4    320x180, 2 s at 10 fps, with a tone: a pan over a texture, with no text
frame.png     the first frame of clip.mp4
template.png  a part of the second page of clip.mp4
rules.yaml    rules that clip.mp4 passes and other.mp4 fails
"""

from support.media import flat, panning, tone, with_text, write_image, write_video

SIZE = 320, 180
RULES = """\
rules:
  - {type: expect_text, text: Order confirmed, by_s: 1.5}
  - {type: forbid_text, words: [Payment failed]}
  - {type: max_freeze_s, seconds: 2}
"""


def write_props(folder):
    basket = with_text(flat((250, 250, 250), SIZE), "Your basket", size=24)
    confirmed = with_text(flat((190, 235, 200), SIZE), "Order confirmed", (60, 80), size=24)
    failed = with_text(flat((250, 190, 190), SIZE), "Payment failed", (60, 80), size=24)
    films = {
        "clip.mp4": [basket] * 10 + [confirmed] * 10,
        "other.mp4": [basket] * 10 + [failed] * 10,
        "moving.mp4": panning(20, size=SIZE),
    }
    for name, pictures in films.items():
        write_video(folder / name, pictures, fps=10, sound=tone(2))
    write_image(folder / "frame.png", basket)
    write_image(folder / "template.png", confirmed[76:116, 54:250])
    (folder / "rules.yaml").write_text(RULES, "utf-8")
    return folder
