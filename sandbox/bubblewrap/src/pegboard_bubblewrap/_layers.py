"""Folders that commands see as they are, while their changes are kept elsewhere."""

import asyncio
import json
import os
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from pegboard import StandIn, bare_python

MAIN = Path(__file__).with_name("_layers_main.py")


def launcher(bwrap: Path, layers: Sequence[StandIn], hidden: Iterable[Path] = ()) -> list[str]:
    """The start of a command line within which each layer is mounted at its `view`.

    `hidden` paths that the host lacks are covered all the same, if a layer still shows them.
    """
    if not layers:
        return []
    pairs = [(str(layer.place), str(layer.source)) for layer in layers]
    gone = {
        str(path): str(view(layer) / path.relative_to(layer.place))
        for path in hidden
        for layer in layers
        if path.is_relative_to(layer.place) and not os.path.exists(path)
    }
    folder = str(layers[0].source.parent)
    job = {"bwrap": str(bwrap), "folder": folder, "layers": pairs, "gone": gone}
    return [*bare_python(MAIN), json.dumps(job)]


def view(layer: StandIn) -> Path:
    return layer.source / "view"


async def mountable(bwrap: Path, layers: Sequence[StandIn]) -> list[StandIn]:
    """Found by trying: it depends on the kernel, the file systems and what is mounted inside."""
    if not layers:
        return []
    names = ("LD_LIBRARY_PATH", "LANG", "LC_ALL", "LC_CTYPE")
    tried = await asyncio.to_thread(
        subprocess.run,
        launcher(bwrap, layers),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env={name: os.environ[name] for name in names if name in os.environ},
        check=False,
    )
    return [layers[int(number)] for number in tried.stdout.split()]


def changed_copy(path: Path, layers: Sequence[StandIn]) -> Path | None:
    """Where a layer keeps a file that commands have changed, or a folder that they have made."""
    for layer in layers:
        if path.is_relative_to(layer.place):
            copy = layer.source / "upper" / path.relative_to(layer.place)
            if copy.is_file() or (copy.is_dir() and not path.exists()):
                return copy
    return None
