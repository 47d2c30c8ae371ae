"""A process that writes a model's quantised weights into a folder, and ends."""

import json
import sys
from pathlib import Path
from typing import Any

import mistralrs


def main(source: str, quantization: str, folder: str) -> None:
    # The whole model is read first. Left to choose, the engine would widen it to 32 bits on a
    # processor, which doubles the memory and gains nothing.
    config = json.loads(Path(source, "config.json").read_bytes())
    narrow = {"bfloat16": mistralrs.ModelDType.BF16, "float16": mistralrs.ModelDType.F16}
    dtype = narrow.get(config.get("dtype") or config.get("torch_dtype"), mistralrs.ModelDType.Auto)
    output = str(Path(folder, "model.uqff"))
    which: Any = mistralrs.Which.Plain(model_id=source, write_uqff=output, dtype=dtype)
    mistralrs.Runner(which, in_situ_quant=quantization, max_seqs=1, token_source="none")


if __name__ == "__main__":
    main(*sys.argv[1:])
