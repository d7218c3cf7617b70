"""From `--model` to a judge."""

from everyframe.core.errors import EveryframeError
from everyframe.judges.base import Judge
from everyframe.judges.local import LocalJudge
from everyframe.judges.model_judge import ModelJudge
from everyframe.judges.providers.asking import VisionModel
from everyframe.judges.providers.budget import Budget, Price
from everyframe.judges.providers.choosing import model_named


def judge_named(model: str, budget: Budget, price: Price | None, *, cache: bool) -> Judge:
    return LocalJudge() if _is_local(model) else ModelJudge(_affordable(model, budget, price), budget, cache=cache)


def reviewing_model(model: str | None, budget: Budget, price: Price | None) -> VisionModel:
    if model and _is_local(model):
        raise EveryframeError("measurements cannot tell what a scene shows; name a model, or use `score` with `local`")
    return _affordable(model or "ollama", budget, price)


def answering_model(model: str, budget: Budget, price: Price | None) -> VisionModel:
    """For `ask` and `judge`, in which a bare name is Ollama's, as it is in vidqa."""
    return _affordable(model, budget, price, bare_is_ollama=True)


def _is_local(model: str) -> bool:
    return model.strip().lower() == LocalJudge.name


def _affordable(model: str, budget: Budget, price: Price | None, *, bare_is_ollama: bool = False) -> VisionModel:
    """So that a limit that cannot be kept is refused before any video is measured or made."""
    named = model_named(model, price=price, bare_is_ollama=bare_is_ollama)
    budget.check(named)
    return named
