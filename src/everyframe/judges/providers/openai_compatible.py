"""OpenAI, and servers that speak its chat API, such as llama.cpp and vLLM. They are shown frames."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from everyframe.core.extras import require_extra
from everyframe.judges.footage import Footage
from everyframe.judges.importing import IMPORTING
from everyframe.judges.providers import limits
from everyframe.judges.providers.base import (
    Adapter,
    Completion,
    Prompt,
    Send,
    error_words,
    key_in,
    setting,
)
from everyframe.judges.providers.failures import CUT_OFF, REFUSED, ModelSetupError
from everyframe.network.urls import client_for

_ADDRESS = "https://api.openai.com/v1"
_PROBLEMS = {"stop": None, "length": CUT_OFF, "content_filter": REFUSED}


class OpenAICompatible(Adapter):
    provider = "openai"
    key_variable, address_variable = "OPENAI_API_KEY", "OPENAI_BASE_URL"
    needs_one_of = key_variable, address_variable

    def __init__(self, name: str) -> None:
        require_extra("openai", ModelSetupError)
        self._key, address = key_in(self.key_variable), setting(self.address_variable)
        if not (self._key or address):
            raise ModelSetupError(
                f"openai needs a key; set {self.key_variable}, or {self.address_variable} for a server of your own"
            )
        super().__init__(name, address or _ADDRESS, self._key)

    def most_tokens(self, footage: Footage) -> int:
        # OpenAI's small models count a picture several times over, and gpt-4o-mini thirty-three times.
        return len(footage.times) * 50_000 if "4o-mini" in self.name else 2 * super().most_tokens(footage)

    @contextmanager
    def showing(self, footage: Footage) -> Iterator[Send]:
        parts: list[dict[str, Any]] = []
        for still in footage.stills():
            parts.append({"type": "text", "text": f"{footage.label(still.time_s)}:"})
            parts.append({"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{still.base64}"}})
        with client_for(self.address, limits.MAX_ANSWER_SECONDS) as http:
            with IMPORTING:
                from openai import OpenAI

                client = OpenAI(api_key=self._key or "none", base_url=self.address, max_retries=0, http_client=http)
                create = client.chat.completions.create
            yield partial(self._send, create, parts)

    def _send(self, create: Callable[..., Any], parts: list[dict[str, Any]], prompt: Prompt) -> Completion:
        import openai

        # OpenAI's reasoning models refuse a temperature and `max_tokens`, whose successor other servers may lack.
        hosted = (urlsplit(self.address).hostname or "").endswith((".openai.com", ".azure.com"))
        sampling = {"max_completion_tokens": prompt.max_tokens}
        sampling = sampling if hosted else {"max_tokens": prompt.max_tokens, "temperature": 0}
        with self.reading_reply():
            try:
                reply = create(
                    model=self.name,
                    messages=[
                        {"role": "system", "content": prompt.instructions},
                        {"role": "user", "content": [*parts, {"type": "text", "text": prompt.text}]},
                    ],
                    response_format={
                        "type": "json_schema",
                        "json_schema": {"name": "answer", "strict": True, "schema": prompt.schema},
                    },
                    **sampling,
                )
            except openai.APIStatusError as error:
                wait = error.response.headers.get("retry-after")
                raise self.rejection(error.status_code, error_words(error.body), wait) from None
            except openai.APIError as error:
                raise self.unreachable(error.__cause__) from None
            choice, usage = reply.choices[0], reply.usage
            problem = _PROBLEMS.get(
                choice.finish_reason, f"the model stopped early ({self.quoted(choice.finish_reason)})"
            )
            details = usage and usage.prompt_tokens_details
            return Completion(
                text=str(choice.message.content or ""),
                model=reply.model,
                input_tokens=int(usage.prompt_tokens) if usage else None,
                output_tokens=int(usage.completion_tokens) if usage else 0,
                reused_tokens=int((details and details.cached_tokens) or 0),
                problem=REFUSED if choice.message.refusal else problem,
            )
