"""Running a model with mistral.rs."""

import json
from collections.abc import Iterator
from typing import Any


class TooLong(Exception):
    """The prompt does not fit the model."""


class Engine:
    def __init__(self) -> None:
        self._runner: Any = None
        self._folder = ""

    def chat(
        self,
        folder: str,
        messages: list[dict[str, str]],
        tools: list[dict[str, Any]],
        quantization: str,
        max_output: int,
        temperature: float,
        context_window: int,
    ) -> Iterator[dict[str, Any]]:
        import mistralrs

        if folder != self._folder:
            yield {"loading": True}
            self._runner, self._folder = None, ""  # Two models may not fit in memory.
            which: Any = mistralrs.Which.Plain(model_id=folder)
            self._runner = mistralrs.Runner(
                which,
                in_situ_quant=quantization or None,
                max_seqs=1,
                prefix_cache_n=2,
                token_source="none",
            )
            self._folder = folder
            yield {"loading": False}
        request = mistralrs.ChatCompletionRequest(
            model="default",
            messages=messages,
            tool_schemas=[json.dumps(tool) for tool in tools] or None,
            tool_choice=mistralrs.ToolChoice.Auto if tools else None,
            max_tokens=max_output,
            temperature=temperature,
            enable_thinking=False,
            stream=True,
        )
        try:
            for chunk in self._runner.send_chat_completion_request(request):
                yield _report(chunk)
        except ValueError as error:
            if "too long" in str(error) or "greater than" in str(error):
                raise TooLong(error) from error
            raise


def _report(chunk: Any) -> dict[str, Any]:
    choice = chunk.choices[0]
    calls = [call.function for call in choice.delta.tool_calls or ()]
    return {
        "text": choice.delta.content or "",
        "calls": [(function.name, function.arguments) for function in calls],
        "input": chunk.usage.prompt_tokens if chunk.usage else 0,
        "output": chunk.usage.completion_tokens if chunk.usage else 0,
        "cut_off": choice.finish_reason == "length",
    }
