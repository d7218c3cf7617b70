"""Media that several benchmarks share."""

import math
from collections.abc import Callable
from pathlib import Path

import av
from harness import Bench
from support.media import flat, texture, tone, with_text, write_video

LOOP_S = 5


def capture(bench: Bench, seconds: int = 30) -> Path:
    """1080p60 with sound, in which every frame differs, as in a game capture. `seconds` is a multiple of five."""
    return looped(bench, "capture", _write_pan, seconds)


def looped(bench: Bench, name: str, write: Callable[[Path], object], seconds: int) -> Path:
    """The `LOOP_S` of video that `write` makes, over and over."""

    def repeat(path: Path) -> None:
        _repeat(bench.media(f"{name}-once.mp4", write), path, seconds // LOOP_S)

    return bench.media(f"{name}-{seconds}s.mp4", repeat)


def dashboard(bench: Bench, seconds: int = 60) -> Path:
    """720p25, as a browser records it. One of its twelve lines changes each second, and an error shows halfway."""

    def picture(second: int) -> object:
        rows = "\n".join(f"Depot {row + 1} has {(second + row) // 12 * 37 + row * 91} parcels" for row in range(12))
        status = "Internal Server Error" if second == seconds // 2 else "Order confirmed"
        return with_text(flat((250, 250, 250), (1280, 720)), f"{status}\n\n{rows}", (60, 60), 22)

    def write(path: Path) -> None:
        frames = (frame for second in range(seconds) for frame in [picture(second)] * 25)
        write_video(path, frames, codec="libvpx", options={"deadline": "realtime", "cpu-used": "8", "b": "1M"})

    return bench.media(f"dashboard-{seconds}s.webm", write)


def _write_pan(path: Path) -> None:
    world = texture(size=(2240, 1260))
    turns = (2 * math.pi * index / (60 * LOOP_S) for index in range(60 * LOOP_S))
    corners = ((round(160 + 150 * math.sin(turn)), round(90 + 80 * math.cos(2 * turn))) for turn in turns)
    pictures = (world[y : y + 1080, x : x + 1920] for x, y in corners)
    write_video(path, pictures, fps=60, sound=tone(LOOP_S), options={"crf": "23"})


def _repeat(source: Path, path: Path, times: int) -> None:
    with av.open(str(source)) as first, av.open(str(path), "w") as joined:
        streams = [joined.add_stream_from_template(stream) for stream in first.streams]
        for turn in range(times):
            with av.open(str(source)) as part:
                for packet in part.demux():
                    # The sound's first packet only primes its decoder.
                    if packet.size and packet.pts >= 0:
                        shift = round(turn * LOOP_S / packet.time_base)
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = streams[packet.stream.index]
                        joined.mux(packet)
