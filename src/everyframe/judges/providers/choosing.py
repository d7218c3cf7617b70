"""From a name to a model."""

from typing import Any

from everyframe.core.errors import suggest
from everyframe.judges.providers.asking import VisionModel
from everyframe.judges.providers.base import Adapter
from everyframe.judges.providers.claude import Claude, OwnClaude
from everyframe.judges.providers.failures import ModelSetupError
from everyframe.judges.providers.gemini import Gemini
from everyframe.judges.providers.ollama import Ollama
from everyframe.judges.providers.openai_compatible import OpenAICompatible

PROVIDERS: dict[str, type[Claude | Gemini | Ollama | OpenAICompatible]] = {
    "claude": Claude,
    "gemini": Gemini,
    "ollama": Ollama,
    "openai": OpenAICompatible,
}
_OTHER_NAMES = {"anthropic": "claude", "google": "gemini"}


def model_named(name: str, *, price: tuple[float, float] | None = None, bare_is_ollama: bool = False) -> VisionModel:
    """Takes `provider:name`, or a provider alone for its default. A hosted model is never chosen by a guess."""
    return VisionModel(_adapter(name.strip(), bare_is_ollama), price)


def model_for_client(client: Any, name: str | None = None, *, price: tuple[float, float] | None = None) -> VisionModel:
    """Claude through the user's own `Anthropic` or `AsyncAnthropic`, with its key, address, timeout and retries.

    An async client runs on the event loop that is running now, so `ask` must be called from another thread.
    """
    return VisionModel(OwnClaude(client, name or Claude.default_model), price)


def _adapter(name: str, bare_is_ollama: bool) -> Adapter:
    word, _, model = (part.strip() for part in name.partition(":"))
    provider = _OTHER_NAMES.get(word.lower(), word.lower())
    if provider in PROVIDERS:
        if chosen := model or PROVIDERS[provider].default_model:
            return PROVIDERS[provider](chosen)
        raise ModelSetupError(f"{provider} has no default model; name one, as in --model {provider}:NAME")
    if name.lower() == "local":
        raise ModelSetupError(f"`local` only measures, and this needs a model; {suggest('', PROVIDERS)}")
    if bare_is_ollama and name:
        return Ollama(name)
    raise ModelSetupError(f"{name!r} names no provider; write the model as PROVIDER:NAME; {suggest(word, PROVIDERS)}")
