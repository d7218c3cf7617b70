"""Breaks in a file's structure. FFmpeg reads past these, or stops at them, without an error.

Most formats are a chain of elements that each state their length. Where the chain leads to something that is no
element there is a hole, and where it leads past the end the file is cut short.
"""

import re
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from av.container import InputContainer

_SEGMENT, _CLUSTER = 0x18538067, 0x1F43B675
# The elements that Matroska allows at the top, in a segment and in a cluster.
_MATROSKA_ELEMENTS = {
    *(0x1A45DFA3, _SEGMENT, 0xEC, 0xBF),
    *(0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1C53BB6B, 0x1941A469, 0x1043A770, 0x1254C367, _CLUSTER),
    *(0xE7, 0x5854, 0xA7, 0xAB, 0xA3, 0xA0, 0xAF),
}
_FOUR_LETTERS = re.compile(rb"[ -~]{4}")
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
# A program that writes RIFF to a pipe cannot go back to fill in the size, and leaves a vast one.
_RIFF_SIZE_UNKNOWN = 0x7FFF0000
_HEAD_BYTES = 288
_CHUNK_BYTES = 1 << 16


@dataclass(frozen=True)
class Breaks:
    cut_short: bool = False
    holes: list[int] = field(default_factory=list)
    """Where unreadable stretches of the file begin, in bytes."""


def find_breaks(container: InputContainer, path: Path) -> Breaks:
    check = _CHECKS.get(container.format.name.split(",")[0])
    if check is None:
        return Breaks()
    with path.open("rb") as file:
        return check(_Bytes(file, path.stat().st_size), container)


@dataclass(frozen=True)
class _Bytes:
    file: BinaryIO
    size: int

    def at(self, position: int, count: int = _HEAD_BYTES) -> bytes:
        self.file.seek(max(0, position))
        return self.file.read(count)

    def search(self, marker: bytes, position: int) -> int | None:
        while position < self.size:
            if found := re.search(marker, self.at(position, _CHUNK_BYTES + _HEAD_BYTES), re.DOTALL):
                return position + found.start()
            position += _CHUNK_BYTES
        return None

    def walk(self, step: Callable[[bytes], int | None], marker: bytes, start: int = 0, end: int = 0) -> Breaks:
        """`step` says how far on the next element is, and after a hole the chain resumes at the next `marker`.

        `end` is where the file says that it ends, if it does. Whatever follows that is no part of it.
        """
        holes, position = [], start
        while position < min(end or self.size, self.size):
            if length := step(self.at(position).ljust(_HEAD_BYTES, b"\x01")):
                position += length
            elif resumes := self.search(marker, position + 1):
                holes.append(position)
                position = resumes
            else:
                return Breaks(True, [*holes, position])
        return Breaks(max(position, end) > self.size, holes)


def _matroska_element(head: bytes) -> tuple[int, int, int | None] | None:
    """Its kind, the length of its header, and that of its content if known."""
    id_bytes = 9 - head[0].bit_length()
    kind = int.from_bytes(head[:id_bytes])
    if kind not in _MATROSKA_ELEMENTS or not head[id_bytes]:
        return None
    size_bytes = 9 - head[id_bytes].bit_length()
    unknown = (1 << 7 * size_bytes) - 1
    length = int.from_bytes(head[id_bytes : id_bytes + size_bytes]) & unknown
    return kind, id_bytes + size_bytes, None if length == unknown else length


def _matroska(content: _Bytes, _: InputContainer) -> Breaks:
    def step(head: bytes) -> int | None:
        if (element := _matroska_element(head)) is None:
            return None
        kind, header, length = element
        return header if kind in (_SEGMENT, _CLUSTER) else header + (length or 0)

    start = content.search(re.escape(_SEGMENT.to_bytes(4)), 0) or 0
    segment = _matroska_element(content.at(start))
    end = start + segment[1] + segment[2] if segment and segment[2] else 0
    return content.walk(step, re.escape(_CLUSTER.to_bytes(4)), start, end)


def _mp4(content: _Bytes, container: InputContainer) -> Breaks:
    last = [stream.index_entries[-1] for stream in container.streams if len(stream.index_entries)]
    if any(entry.pos + entry.size > content.size for entry in last):
        return Breaks(True)
    # Only a fragmented file keeps its index along the way. Cameras add all sorts of things to the end of the others.
    position, fragmented = 0, False
    while position < content.size:
        head = content.at(position, 16)
        length = int.from_bytes(head[:4])
        length = int.from_bytes(head[8:]) if length == 1 else length or content.size - position
        if length < 8 or not _FOUR_LETTERS.match(head, 4):
            return Breaks(fragmented)
        fragmented |= head[4:8] == b"moof"
        position += length
    return Breaks(fragmented and position > content.size)


def _riff_end(content: _Bytes) -> int:
    declared = int.from_bytes(content.at(4, 4), "little")
    return declared + 8 if 0 < declared < _RIFF_SIZE_UNKNOWN else 0


def _avi(content: _Bytes, _: InputContainer) -> Breaks:
    def step(head: bytes) -> int | None:
        if head[:4] == b"RIFF" or (head[:4] == b"LIST" and head[8:12] in (b"movi", b"rec ")):
            return 12
        length = int.from_bytes(head[4:8], "little")
        return 8 + length + length % 2 if _FOUR_LETTERS.match(head) else None

    # Past a gigabyte, the file goes on in further RIFF elements.
    end = _riff_end(content)
    return content.walk(step, rb"\d\d(dc|db|wb)|idx1", 0, 0 if content.at(end, 4) == b"RIFF" else end)


def _flv(content: _Bytes, _: InputContainer) -> Breaks:
    def step(head: bytes) -> int | None:
        return 15 + int.from_bytes(head[1:4]) if head[0] & 0x1F in (8, 9, 15, 18) and not any(head[8:11]) else None

    (declared,) = struct.unpack(">d", content.at(0, _CHUNK_BYTES).partition(b"\x08filesize\0")[2][:8].ljust(8, b"\0"))
    start = int.from_bytes(content.at(5, 4)) + 4
    return content.walk(step, rb"[\x08\x09].{7}\0\0\0", start, int(declared) if start < declared < 2**63 else 0)


def _ogg(content: _Bytes, _: InputContainer) -> Breaks:
    def step(head: bytes) -> int | None:
        return 27 + head[26] + sum(head[27 : 27 + head[26]]) if head.startswith(b"OggS") else None

    return content.walk(step, b"OggS")


def _transport_stream(content: _Bytes, _: InputContainer) -> Breaks:
    """FFmpeg itself notices lost packets, by their counters. The last ones must still be whole packets."""
    layouts = (188, 0), (192, 4), (204, 0)
    return Breaks(not any(_ends_in_packets(content, length, sync) for length, sync in layouts))


def _ends_in_packets(content: _Bytes, length: int, sync_at: int) -> bool:
    return content.at(content.size - 3 * length, 3 * length)[sync_at::length] == b"GGG"


def _asf(content: _Bytes, _: InputContainer) -> Breaks:
    properties = content.at(0, _CHUNK_BYTES).partition(_ASF_FILE_PROPERTIES)[2]
    return Breaks(int.from_bytes(properties[24:32], "little") > content.size)


_CHECKS: dict[str, Callable[[_Bytes, InputContainer], Breaks]] = {
    "asf": _asf,
    "avi": _avi,
    "flv": _flv,
    "gif": lambda content, _: Breaks(b"\x00;" not in content.at(content.size - 64)),
    "matroska": _matroska,
    "mov": _mp4,
    "mpegts": _transport_stream,
    "ogg": _ogg,
    "wav": lambda content, _: Breaks(_riff_end(content) > content.size + 8),
}
