import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from everyframe.checks.judges import (
    Brief,
    Budget,
    Concurrency,
    Floor,
    MaxCost,
    Price,
    ProductionTier,
    Reviewer,
    SceneReview,
    Storyboard,
    StoryboardReview,
    Tier,
    allocate_retry_budget,
    create_review_model,
    load_scene,
    load_storyboard,
    review_all,
    summarize_reviews,
)
from everyframe.commands._job_results import Arguments, JobResult, locate_issues
from everyframe.commands._kept_videos import keep_videos
from everyframe.commands._registry import Category, command
from everyframe.core import EveryframeError, InputFile, OutputPath, StrPath, VideoSource, is_url, optional_field
from everyframe.core.limits import DEFAULT_CONCURRENCY

if TYPE_CHECKING:
    from everyframe.reports import ReportPage


class ReviewResult(SceneReview, JobResult):
    html: str | None = optional_field("The HTML report, if one was written.")

    main_metrics = ("overall_score",)
    gated_metric = "overall_score"

    def headline(self) -> str:
        return self.message

    def page(self, arguments: Arguments) -> "ReportPage":
        return _page_from_stored([self], arguments)


class StoryboardResult(StoryboardReview, JobResult):
    html: str | None = optional_field("The HTML report, if one was written.")

    def headline(self) -> str:
        return self.summary

    def page(self, arguments: Arguments) -> "ReportPage":
        return _page_from_stored(self.scenes, arguments)


@command(Category.JUDGE, "clip.mp4 --scene scene.yaml --tier animated --model claude")
def review(
    path: VideoSource | None = None,
    *,
    scene: InputFile | None = None,
    storyboard: InputFile | None = None,
    tier: Tier | None = None,
    floor: Floor | None = None,
    request: Brief | None = None,
    model: str = "ollama",
    reference: InputFile | None = None,
    budget_left: float | None = None,
    retry_cost: Annotated[float, Field(ge=0)] | None = None,
    concurrency: Concurrency = DEFAULT_CONCURRENCY,
    max_cost: MaxCost | None = None,
    price: Price | None = None,
    html: OutputPath | None = None,
    cache: bool = True,
) -> ReviewResult | StoryboardResult:
    """Have a model review a generated scene against its brief, and say whether to make it again.

    Give a video and `--scene`, or a `--storyboard` of many. Fails if `overall_score` is under the tier's threshold.
    A pass is flagged if one criterion is under 50, or if a severe defect or a blank picture was measured.

    Args:
        path: The video, as a path or an http(s) URL.
        scene: A JSON or YAML file with its `description`, and perhaps `scene_id`, `title` and `visual_elements`.
        storyboard: A JSON or YAML file that lists `scenes`, each with its `video`.
        tier: `static_images` (passes at 70), `motion_graphics` (75), `animated` (80) or `photorealistic` (85). By
            default the storyboard's, or else `animated`.
        floor: Fail if any one of the four criteria is under this, from 0 to 100. By default the storyboard's.
        request: What the whole production was meant to be.
        model: `ollama`, `claude`, `gemini` or `provider:name`. Or `vision`, which runs here with no key, compares a
            storyboard's scenes with each other, and leaves style and story unjudged.
        reference: A picture of the character or product, for each scene that names none. By default the storyboard's.
        budget_left: What is left to spend on generating. A `soft_fail` is regenerated only if this covers a try.
        retry_cost: What one more try costs, in the same unit.
        concurrency: How many scenes of a storyboard are reviewed at once.
        max_cost: Spend at most this many US dollars on the reviews.
        price: US dollars for a million tokens in and out, such as `3,15`, where the price is not known.
        html: Also write a report here, as one HTML page with the videos.
        cache: Use and keep stored measurements and answers.
    """
    if (budget_left is None) != (retry_cost is None):
        raise EveryframeError("--budget-left and --retry-cost go together; give both")
    board = _load_board(path, scene, storyboard)
    budget, request = Budget(max_cost), request or board.request
    vision_model = create_review_model(model, budget, price, cache=cache)
    tier = tier or board.tier or ProductionTier.ANIMATED
    with keep_videos(html is not None) as keep:
        reviewer = Reviewer(
            vision_model, budget, tier, request, cache, keep, floor=board.floor if floor is None else floor
        )
        scenes = [replace(each, reference=each.reference or reference or board.reference) for each in board.scenes]
        # A missing picture stops the run here, before any review is paid for.
        for each in scenes:
            reviewer.load_reference(each)
        if storyboard is None:
            reviews = [reviewer.review(scenes[0], board.videos[0])]
        else:
            reviews = reviewer.flag_odd_scenes(scenes, review_all(reviewer, scenes, board.videos, concurrency))
        if budget_left is not None and retry_cost is not None:
            reviews = allocate_retry_budget(reviews, budget_left, retry_cost)
        if html is not None:
            from everyframe.reports import review_page, write_page

            write_page(html, review_page(summarize_reviews(reviews), storyboard, request, cache=cache))
    page = None if html is None else os.fspath(html)
    if storyboard is None:
        return ReviewResult(**dict(reviews[0]), html=page)
    return StoryboardResult(**dict(summarize_reviews(reviews)), html=page)


def _load_board(path: StrPath | None, scene: StrPath | None, storyboard: StrPath | None) -> Storyboard:
    if storyboard is not None and path is None and scene is None:
        return load_storyboard(storyboard)
    if storyboard is None and path is not None and scene is not None:
        return Storyboard([load_scene(scene)], [os.fspath(path)], None, None)
    raise EveryframeError("give a video and its --scene, or else a --storyboard alone")


def _page_from_stored(reviews: list[SceneReview], arguments: Arguments) -> "ReportPage":
    """Takes from the inputs what a review's JSON leaves out. A video at a URL is not fetched again."""
    from everyframe.reports import review_page

    board, cache = _load_board(arguments["path"], arguments["scene"], arguments["storyboard"]), arguments["cache"]
    restored = []
    for review, scene, video in zip(reviews, board.scenes, board.videos, strict=True):
        omitted: dict[str, object] = {"description": scene.description}
        if reference := scene.reference or arguments["reference"] or board.reference:
            omitted["reference"] = Path(reference)
        if review.overall_score is not None and not is_url(video):
            omitted |= {"file": Path(video), "findings": locate_issues(review.issues, Path(video), cache=cache)}
        restored.append(review.model_copy(update=omitted))
    request = arguments["request"] or board.request
    return review_page(summarize_reviews(restored), arguments["storyboard"], request, cache=cache)
