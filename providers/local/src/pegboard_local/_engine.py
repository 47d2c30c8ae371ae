"""Running a model with mistral.rs."""

import json
from collections.abc import Iterator
from typing import Any


class Engine:
    def __init__(self) -> None:
        self._runner: Any = None
        self._folder = ""

    def chat(
        self,
        folder: str,
        messages: list[dict[str, str]],
        grammar: dict[str, Any] | None,
        quantization: str,
        max_output: int,
        temperature: float,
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
            grammar=json.dumps(grammar) if grammar else None,
            grammar_type="json_schema" if grammar else None,
            max_tokens=max_output,
            temperature=temperature,
            enable_thinking=False,
            stream=True,
        )
        for chunk in self._runner.send_chat_completion_request(request):
            choice, usage = chunk.choices[0], chunk.usage
            yield {
                "text": choice.delta.content or "",
                "input": usage.prompt_tokens if usage else 0,
                "output": usage.completion_tokens if usage else 0,
                "cut_off": choice.finish_reason == "length",
            }
