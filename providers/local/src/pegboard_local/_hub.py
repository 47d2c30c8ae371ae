"""Finding a model's files: in a folder, in the Hugging Face cache, or on the hub."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import DryRunError, HfHubHTTPError
from huggingface_hub.utils.tqdm import tqdm

# Weights and their description only: never a pickle or a script, which could run code.
FILES: dict[str, Any] = {
    "allow_patterns": ["*.json", "*.jinja", "*.safetensors", "tokenizer.model"],
    "ignore_patterns": ["*/*"],
}


def find(model: str, cwd: str) -> Iterator[dict[str, Any]]:
    """Report the model if it is here, and otherwise only the `bytes` that it would take to get."""
    if model.startswith((".", "/", "~")):
        folder = Path(cwd, Path(model).expanduser())
        if not _complete(folder):
            raise ValueError(f"{folder} is not a folder with config.json and safetensors weights.")
        yield _describe(folder)
        return
    config = try_to_load_from_cache(model, "config.json")
    if isinstance(config, str) and _complete(Path(config).parent):
        yield _describe(Path(config).parent)
        return
    try:
        files = snapshot_download(model, dry_run=True, **FILES)
    except (DryRunError, HfHubHTTPError) as error:
        refusal = error if isinstance(error, HfHubHTTPError) else error.__cause__
        if not isinstance(refusal, HfHubHTTPError):
            raise ValueError(f"Hugging Face could not be reached: {refusal or error}") from error
        raise ValueError(
            f"Hugging Face does not give out this model (HTTP {refusal.response.status_code}). "
            "Check the name, as in OWNER/MODEL; a gated model needs HF_TOKEN."
        ) from error
    if not any(file.filename.endswith(".safetensors") for file in files):
        raise ValueError("This model has no safetensors weights.")
    yield {"bytes": sum(file.file_size for file in files)}


def download(model: str) -> Iterator[dict[str, Any]]:
    bars: list[tqdm] = []

    class Counted(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            options.pop("name", None)
            options["disable"] = False
            super().__init__(*arguments, **options)  # type: ignore[no-untyped-call]
            bars.append(self)

    with ThreadPoolExecutor() as threads:
        fetching = threads.submit(lambda: snapshot_download(model, tqdm_class=Counted, **FILES))
        while wait([fetching], timeout=0.2).not_done:
            yield {"done": max((int(bar.n) for bar in bars if bar.unit == "B"), default=0)}
    yield _describe(Path(str(fetching.result())))


def _complete(folder: Path) -> bool:
    """An interrupted download leaves some of the files."""
    index = folder / "model.safetensors.index.json"
    weights = {"model.safetensors"}
    if index.exists():
        weights = set(json.loads(index.read_bytes())["weight_map"].values())
    return all((folder / name).exists() for name in ("config.json", "tokenizer.json", *weights))


def _describe(folder: Path) -> dict[str, Any]:
    config = json.loads((folder / "config.json").read_bytes())
    return {
        "folder": str(folder),
        "bytes": sum(file.stat().st_size for file in folder.glob("*.safetensors")),
        "window": config.get("max_position_embeddings"),
    }
