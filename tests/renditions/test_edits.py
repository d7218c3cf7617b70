"""`--allow`: each edit is found, undone and reported, is named when it was not declared, and excuses nothing else."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.media import FPS, RATE, flat, texture, tone, with_text, write_video
from support.renditions import FAILED, FLAGGED, SIZE, TALL, VERIFIED, cut, footage, noise, statuses, with_sticker

import everyframe
from everyframe.checks.crop.edits.timing import Settled, choose_offset
from everyframe.checks.crop.records import ALL_EDITS

CARD = with_text(flat((16, 32, 64), TALL), "ACME", (8, 60), 22, (255, 255, 255))


def captioned(picture):
    return with_text(with_sticker(picture, (4, 4, 16, 16)), "Sale", (14, 100), 22, (255, 255, 255))


def graded(picture):
    grey = picture.mean(axis=2, keepdims=True)
    return np.clip(255 * (np.clip(grey + 1.3 * (picture - grey), 0, 255) / 255) ** 0.7 + (8, 0, -8), 0, 255).astype(
        "u1"
    )


def padded(picture, backdrop=None):
    canvas = flat((200, 30, 30), (128, 228)) if backdrop is None else backdrop
    canvas[78:150] = cv2.resize(picture, (128, 72), interpolation=cv2.INTER_AREA)
    return canvas


def blurred(picture):
    return cv2.GaussianBlur(cut(picture, (88, 0, *TALL), (128, 228)), (0, 0), 6)


def dimmed(pictures, levels):
    return [(picture * level).astype(np.uint8) for picture, level in zip(pictures, levels, strict=True)]


def faded(pictures):
    return dimmed(pictures, [min(1, index / 8, (len(pictures) - 1 - index) / 6) for index in range(len(pictures))])


def near(colour, wanted):
    return list(bytes.fromhex(colour[1:])) == pytest.approx(wanted, abs=6)


# Each takes the source's pictures, and has a test of what must be reported.
EDITS = {
    "overlay": (
        lambda pictures: [captioned(cut(each)) for each in pictures],
        lambda logo, caption: logo.box == pytest.approx((4, 4, 16, 16), abs=4) and caption.end_s == 1.2,
    ),
    "pad": (
        lambda pictures: list(map(padded, pictures)),
        lambda pad: pad.box == (0, 78, 128, 72) and near(pad.color, (200, 30, 30)),
    ),
    "grade": (
        lambda pictures: [graded(cut(each)) for each in pictures],
        lambda grade: dict(grade.curve)[0.5] == pytest.approx(0.5**0.7, abs=0.02),
    ),
    "trim": (lambda pictures: list(map(cut, pictures[10:25])), lambda trim: trim.offset_s == 0.4),
    "intro": (
        lambda pictures: [CARD] * 10 + list(map(cut, pictures)) + list(map(cut, footage(5, frames=5))),
        lambda intro, outro: (intro.end_s, intro.offset_s, outro.start_s, outro.end_s) == (0.4, -0.4, 1.6, 1.8),
    ),
    "fade": (
        lambda pictures: faded(list(map(cut, pictures))),
        lambda fade_in, out: (fade_in.end_s, out.start_s) == (0.32, 0.96) and near(out.color, (0, 0, 0)),
    ),
}


@pytest.mark.parametrize("kind", EDITS)
def test_an_edit_is_reported_if_it_is_declared_and_named_if_it_is_not(source, pictures, kind):
    edit, is_reported = EDITS[kind]
    output = write_video("out.mp4", edit(pictures))
    allowed = everyframe.verify(source, output, allow=kind)
    assert (allowed.verdict, allowed.quality_flags) == (VERIFIED, [])
    assert {each.kind for each in allowed.edits} == {kind}
    assert is_reported(*allowed.edits), allowed.edits

    others = everyframe.verify(source, output, allow=["fade" if kind == "overlay" else "overlay"])
    assert (others.verdict != VERIFIED, others.renditions[0].explained_by) == (True, [kind])
    assert others.headline().endswith(f"If that is meant, give --allow {kind}.")


def test_all_edits_at_once_through_the_command_line(pictures, cli):
    sound = noise()
    source = write_video("source.mp4", pictures, sound=sound, options={"crf": "10"})
    body = [with_sticker(padded(graded(each), blurred(each)), (40, 170, 40, 20)) for each in pictures[6:]]
    card = cv2.resize(CARD, (128, 228))
    music = np.concatenate([np.zeros(8 * RATE // FPS), sound[6 * RATE // FPS :]]) + tone(32 / FPS, 0.2, 330)
    output = write_video("out.mp4", [card] * 8 + body[:16] + dimmed(body[16:], np.linspace(0.9, 0, 8)), sound=music)
    words = ["verify", source, output, "--strict", "--full", *(f"--allow={kind.upper()}" for kind in ALL_EDITS)]
    answer = cli.here(*words, "--html", "page.html", "--shots", "shots")
    assert (answer.exit, {edit["kind"] for edit in answer.json["edits"]}) == (0, set(ALL_EDITS)), answer.json
    assert abs(answer.json["quality_metrics"]["audio_offset_s"]) < 0.005
    assert all(f"Allowed {kind}" in Path("page.html").read_text("utf-8") for kind in ALL_EDITS)
    assert cli.here(*words).json == cli.here(*words, "--no-cache").json


def test_an_output_with_no_edit_has_none_reported(source, tall):
    result = everyframe.verify(source, tall, allow=ALL_EDITS)
    assert (result.verdict, result.edits) == (VERIFIED, [])
    assert "edits" not in everyframe.verify(source, tall).model_dump()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda pictures: map(cut, footage(seed=1)[:12]),
        lambda pictures: (padded(each, blurred(each)) for each in footage(seed=1)[:12]),
        lambda pictures: (cut(each)[:, ::-1] for each in pictures),
        lambda pictures: (cut(each, (90, 0, 100, 144), TALL) for each in pictures),
        lambda pictures: (cut(each) // 16 + 100 for each in pictures),
        lambda pictures: (255 - cut(each) for each in pictures),
        lambda pictures: (cv2.GaussianBlur(cut(each), (0, 0), 2) for each in pictures),
    ],
    ids=["wrong clip", "wrong clip padded", "mirrored", "stretched", "no contrast", "negative", "soft"],
)
def test_no_edit_excuses_a_wrong_picture(pictures, spoil):
    source = write_video("source.mp4", pictures[:12], options={"crf": "10"})
    assert everyframe.verify(source, write_video("out.mp4", spoil(pictures[:12])), allow=ALL_EDITS).verdict == FAILED


@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        (lambda tall: [with_sticker(each) if index in (9, 10) else each for index, each in enumerate(tall)], "overlay"),
        (lambda tall: [np.vstack([tall[0][:28], each[28:]]) for each in tall], "overlay"),
        (lambda tall: [with_sticker(each, (0, 0, 80, 40)) for each in tall], "overlay"),
        (lambda tall: tall[:15] + list(map(graded, tall[15:])), "grade"),
        (lambda tall: dimmed(tall, [1] * 24 + [0] * 6), "fade"),
        (lambda tall: dimmed(tall, [min(1, abs(index - 15) / 5) for index in range(30)]), "fade"),
        (lambda tall: [CARD] * 5 + tall[:14] + [CARD] * 2 + tall[16:], "intro"),
        (lambda tall: tall[3:12] + tall[21:], "trim"),
    ],
    ids=["a glitch", "a frozen part", "too large", "two grades", "a black end", "a dip", "an insert", "a jump cut"],
)
def test_what_only_resembles_an_edit_is_not_excused(source, tall_pictures, spoil, kind):
    assert everyframe.verify(source, write_video("out.mp4", spoil(tall_pictures)), allow=kind).verdict != VERIFIED


def test_a_steady_overlay_hides_no_frame_and_ends_when_it_does(source, tall_pictures):
    frames = [with_sticker(each, (4, 4, 24, 24)) for each in tall_pictures[:21]] + tall_pictures[21:]
    frames[11] = with_sticker(frames[11], (40, 100, 12, 12))
    result = everyframe.verify(source, write_video("out.mp4", frames), allow="overlay")
    assert [(flag.start_s, flag.end_s) for flag in result.quality_flags] == [(0.44, 0.48)]
    assert [(edit.start_s, edit.end_s) for edit in result.edits] == [(0, 0.84)]


def test_a_starved_encode_gains_nothing(pictures, tall_pictures):
    source = write_video("source.mp4", pictures[:12], options={"crf": "10"})
    output = write_video("out.mp4", tall_pictures[:12], options={"crf": "44"})
    plain, lenient = (everyframe.verify(source, output, allow=allow) for allow in ((), ALL_EDITS))
    assert (lenient.verdict, lenient.edits, plain.renditions[0].explained_by) == (plain.verdict, [], None)
    assert plain.verdict != VERIFIED


def test_blocks_are_no_detail_although_they_are_as_sharp():
    def wall(name, seed):
        blocks = np.kron(np.random.default_rng(seed).integers(-3, 4, (36, 64)), np.ones((4, 4)))
        grey = (128 + 30 * np.sin(np.arange(256) / 16) + blocks).astype(np.uint8)
        return write_video(name, [np.dstack([grey] * 3)] * 5, options={"crf": "10"})

    source, output = wall("source.mp4", 0), wall("out.mp4", 1)
    assert everyframe.verify(source, output).verdict == VERIFIED
    result = everyframe.verify(source, output, allow="overlay")
    assert [flag.kind for flag in result.quality_flags] == ["edge_correlation"]
    assert everyframe.verify(source, output, allow="overlay", min_edge_correlation=0.5).verdict == VERIFIED


def test_the_share_of_overlays_can_be_raised(source, tall_pictures):
    output = write_video("out.mp4", [with_sticker(each, (0, 0, 80, 40)) for each in tall_pictures])
    result = everyframe.verify(source, output, allow="overlay", max_overlay=0.35)
    assert (result.verdict, result.quality_metrics.overlay_share) == (VERIFIED, pytest.approx(40 / 144, abs=0.02))


def test_what_is_drawn_on_the_bars_is_an_overlay_and_another_picture_is_no_bar(source, pictures):
    titled = write_video(
        "titled.mp4", [with_text(padded(each), "Title", (20, 20), 30, (255,) * 3) for each in pictures]
    )
    flagged = everyframe.verify(source, titled, allow="pad")
    assert (flagged.verdict, flagged.renditions[0].explained_by) == (FLAGGED, ["overlay"])
    stacked = write_video("stacked.mp4", [padded(each, texture(7, (128, 228))) for each in pictures[:5]])
    assert statuses(everyframe.verify(source, stacked, allow=["pad", "trim"]))["test_4_pixel_match_rate"] == "fail"


def test_a_grade_is_learnt_for_colours_that_come_later():
    late = [np.clip(each * (1.5, 0.4, 1.3), 0, 255).astype(np.uint8) for each in footage(seed=2, frames=3)]
    frames = [each // 2 for each in footage(frames=37)] + late
    source = write_video("source.mp4", frames, options={"crf": "10"})
    result = everyframe.verify(source, write_video("out.mp4", [graded(cut(each)) for each in frames]), allow="grade")
    assert result.verdict == VERIFIED
    assert result.renditions[0].worst_frame.pixel_match_rate > 0.95


@pytest.mark.parametrize("has_sound", [False, True])
def test_a_part_is_found_anywhere_and_late_sound_is_still_late(has_sound):
    frames, sound = footage(frames=100), noise(4)
    source = write_video("source.mp4", frames, sound=sound if has_sound else None, options={"crf": "10"})
    zoomed = [cut(each, (120, 20, 60, 108), TALL) for each in frames[50:75]]
    late = sound[round(1.7 * RATE) : round(2.7 * RATE)] if has_sound else None
    result = everyframe.verify(source, write_video("out.mp4", zoomed, sound=late), allow=ALL_EDITS)
    assert [(edit.kind, edit.offset_s) for edit in result.edits] == [("trim", 2)]
    assert statuses(result) == ({"test_3_audio_preservation": "fail"} if has_sound else {})
    assert result.quality_metrics.audio_offset_s == (pytest.approx(0.3, abs=0.01) if has_sound else None)


def test_one_frame_that_fits_elsewhere_does_not_place_a_part():
    there = footage(frames=50)
    frames = there + there[::-1]
    source = write_video("source.mp4", frames, options={"crf": "10"})
    # With no offset, the middle frame of these meets its own copy on the way there.
    result = everyframe.verify(source, write_video("out.mp4", map(cut, frames[49:99])), allow="trim")
    assert (result.verdict, result.edits[0].offset_s) == (VERIFIED, pytest.approx(1.96, abs=0.01))


def test_a_shallow_minimum_on_a_slope_does_not_end_the_search():
    offsets_s = np.linspace(-0.6, 0.6, 31)
    slope = 0.1 + 0.2 * np.abs(offsets_s + 0.52)
    assert not Settled(offsets_s, slope).is_distinct
    assert Settled(offsets_s, 0.1 + 0.2 * np.abs(offsets_s)).is_distinct


@pytest.mark.parametrize(("motion", "offset_s"), [(0, 0), (0.03, 0.4), (1, 0.4)])
def test_where_little_moves_picture_and_sound_together_outweigh_a_cut_fewer(motion, offset_s):
    offsets_s = np.linspace(-0.6, 0.6, 31)
    settled = Settled(offsets_s, 0.1 + motion * np.abs(offsets_s - 0.4))
    # No cut at the start is the likeliest, and the sound says 0.4 s.
    assert choose_offset([settled], [0, 0.4]) == offset_s


def test_sound_places_a_part_of_a_still_picture():
    still, sound = texture(0, SIZE), noise(4)
    source = write_video("source.mp4", [still] * 100, sound=sound, options={"crf": "10"})
    result = everyframe.verify(
        source, write_video("out.mp4", [cut(still)] * 25, sound=sound[round(1.6 * RATE) :][:RATE]), allow="trim"
    )
    assert (result.verdict, result.edits[0].offset_s) == (VERIFIED, pytest.approx(1.6, abs=0.01))


def test_music_is_an_overlay_but_other_sound_is_not(pictures, tall_pictures):
    source, music = write_video("source.mp4", pictures, sound=noise()), tone(1.2, 0.3, 440)
    mixed, other = (write_video(f"{seed}.mp4", tall_pictures, sound=noise(seed=seed) + music) for seed in (0, 1))
    renditions = everyframe.verify(source, [mixed, other], allow="overlay").renditions
    assert [each.verdict for each in renditions] == [VERIFIED, FAILED]
    assert everyframe.verify(source, mixed).headline().endswith("give --allow overlay.")


def test_a_fade_does_not_excuse_other_sound(pictures, tall_pictures):
    source = write_video("source.mp4", pictures, sound=noise())
    output = write_video("out.mp4", faded(tall_pictures), sound=noise(seed=1))
    assert statuses(everyframe.verify(source, output, allow=ALL_EDITS)) == {"test_3_audio_preservation": "fail"}


def test_a_scenario_and_a_batch_take_edits(source, tall_pictures):
    output = write_video("out.mp4", [captioned(graded(each)) for each in tall_pictures]).absolute()
    Path("rows.csv").write_text(f"source,outputs,allow\n{source},{output},overlay|grade\n", "utf-8")
    assert everyframe.batch("rows.csv", command="verify", reports=True, concurrency=1).outcome == "pass"
    gate = {"type": "verify", "tool": "make", "source": str(source), "allow": ["overlay", "grade"]}
    tools = {"make": {"python": "os.path:abspath"}}
    steps = [{"tool": "make", "args": {"path": str(output)}}]
    Path("s.json").write_text(json.dumps({"name": "s", "tools": tools, "steps": steps, "gates": [gate]}), "utf-8")
    assert everyframe.scenario("s.json").outcome == "pass"


def test_an_unknown_edit_is_an_error(source, tall):
    with pytest.raises(everyframe.EveryframeError, match="overlay"):
        everyframe.verify(source, tall, allow="logo")
