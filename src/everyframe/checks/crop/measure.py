"""`measure_crops`: answers from the cache, and measures the outputs that it lacks.

A measurement is keyed by the content of both files and by `CompareOptions`. A cached answer loads no decoder.
"""

from collections.abc import Collection, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from everyframe.checks.crop.plans import load_plan
from everyframe.checks.crop.records import (
    ALL_EDITS,
    DEFAULT_MAX_OVERLAY,
    CompareOptions,
    CropMeasurements,
    EditKind,
    FileSummary,
    OutputMeasurement,
    OutputSpec,
    UnreadableOutput,
    require_ignored_in_view,
)
from everyframe.core import Box, Model, UnreadableMediaError
from everyframe.measures import Cache, Meter, Overview, file_cache_key, measure_cache_key
from everyframe.measures.vision import Subjects, SubjectsResult
from everyframe.system import refuse_if_changed

# Raise it whenever the same two files would give another measurement.
_VERSION = 6


def measure_crops(
    source: Path,
    specs: Sequence[OutputSpec],
    *,
    ignore: Sequence[Box] = (),
    allow: Collection[EditKind] = (),
    max_overlay: float = DEFAULT_MAX_OVERLAY,
    vmaf: bool = False,
    framing: bool = False,
    cache: bool = True,
) -> CropMeasurements:
    """Measures each output against the source. Those that the cache lacks share one decode of the source."""
    ignore, edits = tuple(ignore), tuple(kind for kind in ALL_EDITS if kind in allow)
    requests = []
    for spec in specs:
        plan = None if spec.crop_plan is None else load_plan(spec.crop_plan)
        requests.append((spec, CompareOptions(ignore, plan, spec.size is not None, vmaf, edits, max_overlay)))
    with ExitStack() as stack:
        paths = [source, *(Path(spec.output) for spec in specs)]
        unchanged_checks = [stack.enter_context(refuse_if_changed(path)) for path in paths]
        entries = _CacheEntries(source, requests) if cache else None
        summary, outputs = entries.load() if entries else (None, {})
        subjects = entries.load_subjects() if entries and framing else None
        lacks_subjects = framing and subjects is None
        missing = {index: request for index, request in enumerate(requests) if index not in outputs}
        known_sizes = [output.size for output in outputs.values()]
        if summary and not missing and not lacks_subjects:
            require_ignored_in_view(ignore, known_sizes)
            return CropMeasurements(source, summary, [outputs[index] for index in range(len(specs))], subjects)

        from everyframe.checks.crop.explaining import add_explanations
        from everyframe.checks.crop.lockstep import measure_in_lockstep

        meters = [stack.enter_context(closing(_subject_meter(source)))] if lacks_subjects else []
        summary, fresh = measure_in_lockstep(source, missing, ignore, known_sizes, source_meters=meters)
        for meter in meters:
            subjects = meter.finish(summary.timeline)
        fresh = add_explanations(source, summary.timeline, missing, fresh)
        for require_unchanged in unchanged_checks:
            require_unchanged()
        if entries:
            entries.store(summary, fresh, subjects if lacks_subjects else None)
    measured = {**outputs, **fresh}
    return CropMeasurements(source, summary, [measured[index] for index in range(len(specs))], subjects)


def _subject_meter(source: Path) -> Meter[SubjectsResult]:
    from everyframe.media import open_media

    with open_media(source) as reader:
        reader.require_video()
        return Subjects().meter(reader.info)


class _CacheEntries:
    """The entries of a run: one for the source and one for each output, so that outputs can change one at a time."""

    def __init__(self, source: Path, requests: Sequence[tuple[OutputSpec, CompareOptions]]) -> None:
        self._cache = Cache()
        versions = [_VERSION, Overview.version, *map(version, Overview.libraries)]
        self._source_key = f"{file_cache_key(source)} verify {versions}"
        self._outputs: dict[int, tuple[str, CompareOptions]] = {}
        for index, (spec, options) in enumerate(requests):
            try:
                self._outputs[index] = file_cache_key(Path(spec.output)), options
            except UnreadableMediaError:
                # That is this output's verdict, which the measuring gives, and no error of the command.
                continue

    def load(self) -> tuple[FileSummary | None, dict[int, OutputMeasurement]]:
        found = {index: self._load_output(*request) for index, request in self._outputs.items()}
        outputs = {index: output for index, output in found.items() if output is not None}
        return self._cache.load(self._source_key, FileSummary), outputs

    def load_subjects(self) -> SubjectsResult | None:
        return self._cache.load(self._subjects_key(), SubjectsResult)

    def store(
        self,
        source: FileSummary,
        outputs: dict[int, OutputMeasurement | UnreadableOutput],
        subjects: SubjectsResult | None,
    ) -> None:
        entries: dict[str, Model] = {self._source_key: source}
        if subjects:
            entries[self._subjects_key()] = subjects
        for index, output in outputs.items():
            if isinstance(output, OutputMeasurement):
                entries[self._output_key(*self._outputs[index])] = output
        self._cache.store(entries)

    def _load_output(self, file_key: str, options: CompareOptions) -> OutputMeasurement | None:
        """A measurement with VMAF also answers a request without it."""
        output = self._cache.load(self._output_key(file_key, options), OutputMeasurement)
        if output is not None or options.vmaf:
            return output
        output = self._load_output(file_key, replace(options, vmaf=True))
        if output is None:
            return None
        return output.model_copy(update={"video": output.video.model_copy(update={"vmaf_scores": {}})})

    def _subjects_key(self) -> str:
        subjects = Subjects()
        return f"{self._source_key} {measure_cache_key(subjects)} after {measure_cache_key(subjects.faces)}"

    def _output_key(self, file_key: str, options: CompareOptions) -> str:
        return f"{self._source_key} output {file_key} {options!r}"
