import os
from dataclasses import replace

from everyframe.commands._registry import Category, command
from everyframe.commands._results import MeasuredResult
from everyframe.core import EveryframeError, InputFile, NameOrPath, Query, described_field, optional_field
from everyframe.measures import DEFAULT_MODEL, Speech, SpeechModel, SpokenSegment, Visibility, normalize_speech, scan


class SpeechResult(MeasuredResult):
    model: str = described_field("The model, as it was named.")
    language: str | None = described_field("The code of the language; null if nobody speaks.")
    language_prob: float | None = described_field("How sure the model is of it, from 0 to 1.")
    text: str = described_field("All that is said.")
    segment_count: int = described_field("How many stretches of speech there are, each about a sentence.")
    segments: list[SpokenSegment] = described_field("Those stretches, in order.")
    expect_found: bool | None = optional_field("Whether the phrase of `--expect` is said.")
    find_found: bool | None = optional_field("Whether the phrase of `--find` is said.")
    find_count: int | None = optional_field("How many times.")
    find_matches: list[SpokenSegment] | None = optional_field("Each time, from the phrase's first word to its last.")
    truncated: bool = described_field("Whether the printed result was cut to size.", default=False)


@command(Category.SEARCH, 'master.mp4 --find "coffee"')
def speech(
    path: InputFile,
    *,
    model: NameOrPath = DEFAULT_MODEL,
    expect: Query | None = None,
    find: Query | None = None,
    language: Query | None = None,
    cache: bool = True,
) -> SpeechResult:
    """Transcribe speech with Whisper, on this machine. Fails if a phrase that is asked for is not said.

    Args:
        path: A video with sound, or a sound file.
        model: A size such as `tiny` or `small`, or a Hugging Face id, which is downloaded once; or a model's folder.
        expect: A phrase that must be said. Case, spacing and punctuation do not matter.
        find: The same, and give the times at which it is said.
        language: The language's code, such as `en` or `ja`. Otherwise it is told from the first speech.
        cache: Use and keep stored measurements.
    """
    for phrase in (expect, find):
        if phrase and not normalize_speech(phrase).letters:
            raise EveryframeError(f"{phrase!r} has no word in it; give a phrase that can be said")
    measure = Speech(SpeechModel.named(os.fspath(model)), language and language.strip().lower())
    measured = scan(path, [measure], cache=cache)
    if measured.timeline.info.audio is None:
        raise EveryframeError(f"{path} has no audio stream")
    transcript = measured[measure]
    matches = list(transcript.find(find)) if find else None
    result = SpeechResult(
        model=os.fspath(model),
        language=transcript.language,
        language_prob=transcript.probability,
        text=transcript.text(),
        segment_count=len(transcript.segments),
        segments=transcript.whole_segments(),
        expect_found=any(transcript.find(expect)) if expect else None,
        find_found=None if matches is None else bool(matches),
        find_count=None if matches is None else len(matches),
        find_matches=matches,
    )
    # Audio that could not be decoded is a blind spot for a phrase.
    timeline = measured.timeline.model_copy(update={"damage": transcript.damage + measured.timeline.damage})
    all_found = result.expect_found is not False and result.find_found is not False
    return result.with_search_outcome(all_found, Visibility.of(replace(measured, timeline=timeline)))
