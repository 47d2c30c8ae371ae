"""A pack for a `rig`, from a service such as a stranger's plugin might supply."""

import json
from types import SimpleNamespace

from pegboard_setup import Pack


def pack_plugin(rig, files, name="kit", **manifest):
    root = rig.workspace.parent / "packs" / name
    for relative, content in files.items():
        (root / relative).parent.mkdir(parents=True, exist_ok=True)
        (root / relative).write_text(content if isinstance(content, str) else json.dumps(content))
    pack = Pack(name, root, root.with_name(f"{name}-data"), manifest)
    service = SimpleNamespace(list_packs=lambda board: [pack])
    return SimpleNamespace(pegboard_services=lambda: [service], root=root)
