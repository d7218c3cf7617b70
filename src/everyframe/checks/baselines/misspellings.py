"""Finds a line that differs from an approved one by a few letters.

OCR misreads that much, and a letter is less than two pictures may differ by. So the reading and the pixels must both
differ, and the pixels in one spot only: codec noise and a shift of half a pixel affect the whole line alike.
"""

from rapidfuzz.distance import Levenshtein

from everyframe.checks.baselines.baseline import Baseline
from everyframe.checks.baselines.departures import Departure
from everyframe.checks.baselines.pictures import BOX_SLACK, Picture, is_under
from everyframe.checks.baselines.run import Run
from everyframe.checks.baselines.vocabulary import misread_allowance
from everyframe.checks.baselines.wording import text_key, without_icons
from everyframe.core import Box
from everyframe.core.arrays import FloatArray, cv2, np
from everyframe.measures.ocr import TextTrack

# All empirical. The line stays in one place for this long, is read with this confidence, and has this many letters.
_MIN_STAY_S, _MIN_CONFIDENCE, _MIN_LETTERS = 0.25, 0.95, 4
# So many letters may differ, or as many as `Vocabulary` forgives in a long line.
_MAX_OTHER_LETTERS = 2
# Of the line's contrast: another letter differs by more than the first, and the same letters by less than the second.
_OTHER_LETTER_FRACTION, _SAME_LETTER_FRACTION = 0.3, 0.12
# A caret, once blurred, differs in no more columns than this.
_CARET_WIDTH = 4


def find_misspelling(track: TextTrack, run: Run, baseline: Baseline) -> Departure | None:
    stay, box = max(track.stays(), key=lambda each: each[0].duration_s)
    key, words = _word_key(track.text), baseline.words
    if stay.duration_s < _MIN_STAY_S or track.confidence < _MIN_CONFIDENCE or len(key) < _MIN_LETTERS:
        return None
    if words.has(track.text) or words.varies(track.text, box) or run.is_typing(stay):
        return None
    if (screen := run.screen_showing(stay)) is None:
        return None
    new, at_s = run.pictures[screen], run.screens.shown_s[screen]
    most = max(_MAX_OTHER_LETTERS, misread_allowance(key))
    twins = [
        (old, line)
        for old in baseline.pictures
        for line in old.lines
        if abs(line.box.height - box.height) <= BOX_SLACK
        if Levenshtein.distance(key, _word_key(line.text), score_cutoff=most) <= most
    ]
    # A line that is only longer or shorter at one end was being typed, or is cut off.
    if any(key in other or other in key for _, line in twins for other in [_word_key(line.text)]):
        return None
    if not twins or any(is_under(box, picture.ignored) for picture in (new, *dict(twins))):
        return None
    gaps = [(_column_gaps(new, box, old, line.box), old, line) for old, line in twins]
    respelled = [(old, line) for each, old, line in gaps if _is_one_spot(each)]
    if not respelled or any(each.max() <= _OTHER_LETTER_FRACTION for each, _, _ in gaps):
        return None
    old, line = min(respelled, key=lambda twin: twin[1].box.union(box).area)
    return Departure("changed_text", track.span, box, at_s, old, new, line.text, track.text)


def _word_key(text: str) -> str:
    return text_key(without_icons(text))


def _column_gaps(new: Picture, box: Box, old: Picture, old_box: Box) -> FloatArray:
    """For each column of strokes in either line, their greatest difference there, as a fraction of the contrast."""
    box = box._replace(width=min(box.width, old_box.width)).intersection(new.bounds)
    area = box._replace(x=old_box.x, y=old_box.y).grown(BOX_SLACK, BOX_SLACK).intersection(old.bounds)
    if area.width < box.width or area.height < box.height:
        return np.ones(1)
    ours, around = (cv2.GaussianBlur(each.planes.y[part.slices], (3, 3), 0) for each, part in ((new, box), (old, area)))
    x, y = cv2.minMaxLoc(cv2.matchTemplate(around, ours, cv2.TM_SQDIFF))[2]
    theirs, contrast = around[y : y + box.height, x : x + box.width], max(1, int(np.ptp(ours)))
    is_inked = np.maximum(np.ptp(ours, axis=0), np.ptp(theirs, axis=0)) >= contrast // 2
    return np.asarray(cv2.absdiff(ours, theirs).max(axis=0)[is_inked] / contrast) if is_inked.any() else np.ones(1)


def _is_one_spot(gaps: FloatArray) -> bool:
    """Whether a quarter of the line or more is the same, and a stretch that is wider than a caret is not."""
    is_partly_same = np.sort(gaps)[len(gaps) // 4] <= _SAME_LETTER_FRACTION
    return bool(is_partly_same and np.count_nonzero(gaps > gaps.max() / 2) > _CARET_WIDTH)
