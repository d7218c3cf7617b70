import os
from pathlib import Path

from everyframe.checks.captions import (
    DEFAULT_CAPTION_SETTINGS,
    Captions,
    CaptionSettings,
    ContrastRatio,
    PositiveCount,
    SafeAreaName,
    Subtitles,
    Tolerance,
    caption_measures,
    read_subtitle_file,
    read_subtitle_track,
    review_captions,
)
from everyframe.commands._job_results import Arguments, JobResult
from everyframe.commands._registry import Category, command
from everyframe.commands._results import MeasuredResult
from everyframe.core import EveryframeError, InputFile, NameOrPath, OutputPath, Query, Seconds, optional_field
from everyframe.measures import scan
from everyframe.reports import ReportPage, captions_page, page_measures, write_page
from everyframe.system import validate_document


class CaptionsResult(MeasuredResult, Captions, JobResult):
    html: str | None = optional_field("The HTML report, if one was written.")

    main_metrics = "severe_count", "finding_count", "offset_s"

    def headline(self) -> str:
        return self.reason()

    def page(self, arguments: Arguments) -> ReportPage:
        # The lanes need neither the transcript nor the faces.
        subtitles, settings = _read_request({**arguments, "model": None, "faces": False})
        measured = scan(
            arguments["path"], page_measures(caption_measures(settings, subtitles)), cache=arguments["cache"]
        )
        review = review_captions(measured, subtitles, settings)._replace(result=self)
        return captions_page(measured, subtitles, review, cache=arguments["cache"])

    def thumbnail(self, arguments: Arguments) -> bytes | None:
        return self._thumbnail_at_finding(arguments["path"], self.findings)


@command(Category.GATE, "captioned.mp4 --subtitles master.srt --burned --safe-area vertical")
def captions(
    path: InputFile,
    *,
    subtitles: InputFile | None = None,
    track: Query | int | None = None,
    encoding: Query | None = None,
    voice: bool = True,
    model: NameOrPath | None = None,
    language: Query | None = None,
    burned: bool = False,
    safe_area: SafeAreaName | None = None,
    faces: bool = True,
    max_offset_s: Tolerance = DEFAULT_CAPTION_SETTINGS.max_offset_s,
    min_uncaptioned_s: Tolerance = DEFAULT_CAPTION_SETTINGS.min_uncaptioned_s,
    max_burned_offset_s: Seconds = DEFAULT_CAPTION_SETTINGS.max_burned_offset_s,
    min_contrast: ContrastRatio = DEFAULT_CAPTION_SETTINGS.min_contrast,
    max_cps: PositiveCount = DEFAULT_CAPTION_SETTINGS.max_cps,
    max_line_length: PositiveCount = DEFAULT_CAPTION_SETTINGS.max_line_length,
    html: OutputPath | None = None,
    cache: bool = True,
) -> CaptionsResult:
    """Check subtitles against the voice, and burned-in captions against the subtitles.

    Fails on cues that are early or late, and on speech with no cue, and gives the offset and drift that would mend
    them. Reading speed, line length and overlapping cues only flag the video.

    Args:
        path: The video, or a sound file.
        subtitles: An SRT, WebVTT or ASS file. Without it, the video's own track is checked.
        track: Which track: its number or language, as `probe` lists them.
        encoding: The file's encoding, such as `cp1250`. Otherwise it is told from the content.
        voice: Time the cues against the voice, which only works if somebody speaks.
        model: Also check the words with this Whisper model: a size such as `small`, a folder, or an id on disk.
        language: The code of the language, such as `en` or `ru`. Otherwise it is told from the speech and the cues.
        burned: Each cue must be in the picture: whole, on time, in its own words and legible.
        safe_area: Where burned cues must stay: `vertical`, `shorts`, `reels`, `tiktok`, `youtube-ads`, or a box in
            pixels or percentages. It implies `--burned`.
        faces: Check that no burned cue covers a face, which needs the `vision` extra.
        max_offset_s: How early or late a cue may be, against the voice.
        min_uncaptioned_s: The shortest speech that needs a cue.
        max_burned_offset_s: How early or late burned text may be, against its cue.
        min_contrast: The lowest WCAG ratio of burned letters to their outline or background.
        max_cps: The highest reading speed, in characters a second.
        max_line_length: The most characters in a line.
        html: Also write a report here, as one HTML page with lanes for the voice, the cues and the burned text.
        cache: Use and keep stored measurements.
    """
    cues, settings = _read_request(locals())
    measures = caption_measures(settings, cues)
    measured = scan(path, measures if html is None else page_measures(measures), cache=cache)
    review = review_captions(measured, cues, settings)
    result = CaptionsResult(**dict(review.result), html=None if html is None else os.fspath(html))
    result = result.with_damage(measured.timeline.damage)
    if html is not None:
        write_page(html, captions_page(measured, cues, review._replace(result=result), cache=cache))
    return result


def _read_request(arguments: Arguments) -> tuple[Subtitles, CaptionSettings]:
    settings = validate_document(
        {key: arguments[key] for key in CaptionSettings.model_fields}, CaptionSettings, "captions"
    )
    if arguments["subtitles"] is None:
        return read_subtitle_track(Path(arguments["path"]), arguments["track"]), settings
    if arguments["track"] is not None:
        raise EveryframeError("--track chooses one of the video's own tracks; leave it out, or leave out --subtitles")
    return read_subtitle_file(arguments["subtitles"], arguments["encoding"]), settings
