"""What an answer took."""

from collections.abc import Sequence

from everyframe.core.model import Model, about, optional


class Usage(Model):
    """The keys that every judged result has."""

    model: str = about("The model that answered.")
    provider: str | None = optional("`claude`, `gemini`, `ollama` or `openai`.")
    cost_usd: float | None = about("What this run spent; null if the price is unknown.")
    input_tokens: int = about("Tokens that a model read.")
    output_tokens: int = about("Tokens that a model wrote, its thinking included.")
    latency_s: float | None = about("How long a model took; null for `local`, whose output never varies.")
    cached: bool = about("Whether the answer was a stored one, which takes no money, tokens or time.", default=False)

    @staticmethod
    def total(parts: Sequence["Usage"]) -> "Usage":
        """Of one or more calls to the same model. Latencies are added even if the calls overlapped."""
        costs = [part.cost_usd for part in parts if part.cost_usd is not None]
        latencies = [part.latency_s for part in parts if part.latency_s is not None]
        answered = max(parts, key=lambda part: part.cached or part.input_tokens > 0)
        return Usage(
            model=answered.model,
            provider=answered.provider,
            cost_usd=sum(costs) if len(costs) == len(parts) else None,
            input_tokens=sum(part.input_tokens for part in parts),
            output_tokens=sum(part.output_tokens for part in parts),
            latency_s=sum(latencies) if latencies else None,
            cached=all(part.cached for part in parts),
        )
