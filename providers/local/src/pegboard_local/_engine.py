"""Running a model with mistral.rs."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pegboard_local._kept import KeptWeights, size_of


class Engine:
    def __init__(self) -> None:
        self._runner: Any = None
        self._folder = ""

    def chat(
        self,
        folder: str,
        cache: str,
        messages: list[dict[str, str]],
        grammar: dict[str, Any] | None,
        quantization: str,
        max_output: int,
        temperature: float,
    ) -> Iterator[dict[str, Any]]:
        import mistralrs

        if folder != self._folder:
            self._runner, self._folder = None, ""  # Two models may not fit in memory.
            yield from self._load(folder, quantization, Path(cache))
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

    def _load(self, folder: str, quantization: str, cache: Path) -> Iterator[dict[str, Any]]:
        """Reports each `stage` as it begins, and an empty one at the end."""
        yield {"stage": "loading"}
        if not quantization:
            self._runner = _runner(folder)
        else:
            try:
                yield from self._load_kept(KeptWeights(cache, Path(folder), quantization))
            except Exception as error:  # The model may still run, after a slow start.
                yield {"stage": "quantising in memory"}
                self._runner = _runner(folder, quantization=quantization)
                yield {"not_kept": " ".join(str(error).split())[:500]}
        self._folder = folder
        yield {"stage": ""}

    def _load_kept(self, kept: KeptWeights) -> Iterator[dict[str, Any]]:
        if not kept.is_usable():
            yield {"stage": "quantising again" if kept.folder.exists() else "quantising"}
            kept.make()
            yield {"stage": "loading", "kept": str(kept.folder), "bytes": size_of(kept.folder)}
        shards = sorted(file.name for file in kept.folder.glob("*.uqff"))
        self._runner = _runner(str(kept.folder), shards=shards)


def _runner(folder: str, quantization: str | None = None, shards: list[str] | None = None) -> Any:
    import mistralrs

    which: Any = mistralrs.Which.Plain(model_id=folder, from_uqff=shards)
    return mistralrs.Runner(
        which, in_situ_quant=quantization, max_seqs=1, prefix_cache_n=2, token_source="none"
    )
