from everyframe.checks.judges import (
    QUESTION_INSTRUCTIONS,
    Budget,
    Confidence,
    Footage,
    FrameCount,
    MaxCost,
    ModelAnswer,
    Ollama,
    Price,
    Reply,
    Rubric,
    RubricItem,
    Usage,
    answer_schema,
    create_question_model,
    format_question,
    same_answer,
)
from everyframe.commands._asking import ModelResult, frame_times_shown
from everyframe.commands._registry import Category, command
from everyframe.core import InputFile, Model, Outcome, VideoSource, described_field, optional_field
from everyframe.system import load_document, local_video


class JudgedItem(Model):
    id: str = described_field("As in the rubric.")
    question: str = described_field("As in the rubric.")
    answer: str | None = described_field("The option that the model chose; null if it gave no answer.")
    confidence: Confidence | None = described_field("How sure the model says it is: `low`, `medium` or `high`.")
    evidence: str | None = optional_field("For an item that fails: what the model says shows it.")
    passed: bool | None = described_field(
        "Whether the answer is not the failing one; null if there is none.", alias="pass"
    )
    error: str | None = optional_field("Why there is no answer.")


class JudgeResult(ModelResult):
    passed: bool = described_field("Whether every item was answered, and passed.", alias="pass")
    items: list[JudgedItem] = described_field("In the rubric's order.")
    failed: list[str] = described_field("The ids of the items that got their failing answer.")
    frames: int = described_field("How many frames the model saw; 0 if it saw the video itself.")


@command(Category.JUDGE, "run.webm --rubric rubric.yaml --model claude --max-cost 0.50")
def judge(
    path: VideoSource,
    *,
    rubric: InputFile,
    model: str = Ollama.default_model,
    frames: FrameCount = 6,
    max_cost: MaxCost | None = None,
    price: Price | None = None,
    cache: bool = True,
) -> JudgeResult:
    """Have a model answer a checklist about a video. Fails if an item gets its failing answer.

    Ask about what lasts, such as the theme, the layout or the end state. For something brief, use `when`. If no item
    fails but the model does, the outcome is inconclusive.

    Args:
        path: The video: a path or an http(s) URL.
        rubric: A JSON or YAML file of `items`, each with an `id`, a `question`, its `options` and the one to `fail` on.
        model: `claude`, `gemini` or `ollama`; or `provider:name`, with those or `openai`. A bare name is Ollama's.
        frames: How many frames to show, from the first to the last. Up to four more are added at measured defects.
        max_cost: Spend at most this many US dollars.
        price: US dollars for a million tokens in and out, such as `3,15`, where the price is not known.
        cache: Use and keep stored measurements and answers.
    """
    checklist = load_document(rubric, Rubric).items
    budget = Budget(max_cost)
    chosen = create_question_model(model, budget, price)
    asked = [(format_question(item.question, item.options), answer_schema(item.options)) for item in checklist]
    with local_video(path) as file:
        footage = Footage.of(file, frames=frames, cache=cache)
        replies = chosen.ask_each(QUESTION_INSTRUCTIONS, asked, footage, budget=budget, cache=cache)
    items = [_to_judged_item(item, reply) for item, reply in zip(checklist, replies, strict=True)]
    failed = [item.id for item in items if item.passed is False]
    error = next((f"{item.id}: {item.error}" for item in items if item.error), None)
    times = frame_times_shown(chosen, footage)
    result = JudgeResult(
        passed=False,
        items=items,
        failed=failed,
        frames=len(times or ()),
        frame_times_s=times,
        findings=footage.findings,
        **dict(Usage.total([reply.usage for reply in replies])),
    ).with_gates(not failed, error, footage)
    return result.model_copy(update={"passed": result.outcome is Outcome.PASS})


def _to_judged_item(item: RubricItem, reply: Reply[ModelAnswer]) -> JudgedItem:
    if (said := reply.answer) is None:
        return JudgedItem(
            id=item.id, question=item.question, answer=None, confidence=None, passed=None, error=reply.error
        )
    fails = same_answer(said.answer, item.fail)
    return JudgedItem(
        id=item.id,
        question=item.question,
        answer=said.answer,
        confidence=said.confidence,
        evidence=said.evidence if fails else None,
        passed=not fails,
    )
