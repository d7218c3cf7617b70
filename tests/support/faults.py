"""Footage, and faults to plant in it. Each fault takes a picture and its place in the fault, from 0."""

import cv2
import numpy as np

from support.media import flat, panning, texture

SIZE = 320, 180


def footage(frames=45, seed=0, speed=2):
    return panning(frames, seed, SIZE, speed)


def planted(pictures, fault, first, frames):
    changed = [fault(picture, at) for at, picture in enumerate(pictures[first : first + frames])]
    return [*pictures[:first], *changed, *pictures[first + frames :]]


def frozen(pictures, first, frames):
    return planted(pictures, lambda picture, at: pictures[first], first, frames)


def lifted(picture, levels):
    return np.clip(picture + np.asarray(levels, float), 0, 255).astype(np.uint8)


def blend(one, other, share):
    return cv2.addWeighted(one, 1 - share, other, share, 0)


def flicker(picture, at):
    return lifted(picture, 8 * (-1) ** at)


def blank(picture, at):
    return flat(0, picture.shape[1::-1])


def blur(picture, at):
    return cv2.GaussianBlur(picture, (0, 0), 2.5)


def blocking(picture, at):
    blocks = cv2.resize(picture[:176], (40, 22), interpolation=cv2.INTER_AREA)
    return np.vstack([blocks.repeat(8, 0).repeat(8, 1), picture[176:]])


def shake(picture, at):
    move = np.float32([[1, 0, 5 * np.sin(2.4 * at)], [0, 1, 5 * np.cos(2.9 * at)]])
    return cv2.warpAffine(picture, move, SIZE, borderMode=cv2.BORDER_REFLECT)


def glitch(picture, at):
    picture = picture.copy()
    picture[48:112, 96:192] = 0, 200, 0
    return picture


def color_shift(picture, at):
    return lifted(picture, (25, -8, -25))


def warp(picture, at):
    """A patch turns into something else on every frame."""
    picture = picture.copy()
    picture[30:150, 80:240] = texture(100 + at, (160, 120))
    return picture


def cut_short(path):
    """Loses the second half of a Matroska file, as when its recorder is killed."""
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2])
    return path
