"""The build hook that gives the `pegboard` package its dependencies.

None of our packages is on an index. When pip builds from source it is pointed at their folders;
uv finds them in the workspace, and wheels find each other by version.
"""

import os
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class Dependencies(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        # `pip wheel` must not bake paths into a wheel: set PEGBOARD_BUILD_WHEELS for it.
        by_path = "PIP_BUILD_TRACKER" in os.environ and "PEGBOARD_BUILD_WHEELS" not in os.environ

        def requirement(folder: str) -> str:
            path = Path(self.root, folder)
            source = f" @ {path.as_uri()}" if by_path else f"=={metadata['version']}"
            return f"pegboard-{path.name}{source}"

        extras = {Path(folder).name: [requirement(folder)] for folder in self.config["extras"]}
        everything = [requirement(folder) for folder in self.config["extras"]]
        metadata["dependencies"] = [requirement(folder) for folder in self.config["default"]]
        metadata["optional-dependencies"] = {**extras, "all": everything}
        # A user who has no model is told of these extras, and of no others.
        providers = (Path(each) for each in self.config["extras"] if each.startswith("providers/"))
        metadata["keywords"] = [f"provider:{folder.name}" for folder in providers]
