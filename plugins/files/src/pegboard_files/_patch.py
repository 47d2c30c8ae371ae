"""`apply_patch`. Every file's new bytes are worked out before any is written."""

import os
import re
from functools import partial
from pathlib import Path

from pegboard import Call, CallContext, Effects, ToolError, tool
from pegboard_files._coverage import Coverage, Origin, require_legible
from pegboard_files._patch_syntax import Section, parse
from pegboard_files._text import decode, encode, split_bom

DONE = {"add": "Created", "update": "Edited", "delete": "Deleted"}


class _Plan:
    """The files as the sections so far leave them. None is a file that is gone."""

    def __init__(self, context: CallContext, patch: str) -> None:
        self._context, self._files = context, context.files
        self.contents: dict[Path, bytes | None] = {}
        self.moves: dict[Path, Path] = {}
        self.origins: dict[Path, Origin] = {}
        """For each file that is edited or moved, what it came from."""
        self._deleted: list[Origin] = []
        for section in parse(patch):
            self._take(section)
        for path, data in self._deleted:
            if self.contents[path] is not None:
                require_legible(self._files.label(path), data)
            context.session.state(Coverage).require_whole(context, path, data)

    def _take(self, section: Section) -> None:
        from pegboard_files._cells import changed
        from pegboard_files._patch_chunks import patched

        path = self._files.resolve(section.path)
        if section.verb == "Add":
            lines = (f"{line}\n" for chunk in section.chunks for _, line in chunk.lines)
            self._create(section, path, encode("".join(lines)))
            return
        data = self.contents[path] if path in self.contents else self._files.read_to_change(path)
        if data is None:
            raise self._mismatch(section, path, "does not exist")
        if path not in self.contents:
            self.origins[path] = Origin(path, data)
        if section.chunks:
            bom, body = split_bom(data, label := self._files.label(path))
            change = partial(patched, chunks=section.chunks, label=label)
            data = bom + encode(changed(path, decode(body), change))
        target = self._files.resolve(section.move_to or path)
        is_renamed = section.move_to and Path(section.move_to).name != Path(section.path).name
        if is_renamed and target == path:
            raise ToolError(
                f"{section.move_to} stands for the same file. Use a command to rename it."
            )
        if section.verb == "Update" and target == path:
            self.contents[path] = data
            return
        # Paths are resolved, so it is the file behind a link that would go.
        if os.path.islink(self._context.session.cwd / os.path.expanduser(section.path)):
            raise ToolError(f"{section.path} is a link. Use a command to move or delete it.")
        self.contents[path] = None
        origin = self.origins.pop(path, None)
        if section.move_to:
            self._create(section, target, data)
            self.moves[target] = path
        if origin and section.move_to:
            self.origins[target] = origin
        elif origin:
            self._deleted.append(origin)

    def _create(self, section: Section, path: Path, data: bytes) -> None:
        if self.contents[path] is not None if path in self.contents else path.exists():
            raise self._mismatch(section, path, "exists already")
        self.contents[path] = data

    def _mismatch(self, section: Section, path: Path, problem: str) -> ToolError:
        return ToolError(
            f"Mismatch for line {section.number} of the patch: {self._files.label(path)} "
            f"{problem}. Nothing was changed."
        )

    @property
    def changes(self) -> dict[Path, bytes | None]:
        """Without the files that the patch both makes and deletes."""
        items = self.contents.items()
        return {path: data for path, data in items if data is not None or path.exists()}


def _effects(patch: str) -> Effects:
    names = (name for each in parse(patch) for name in (each.path, each.move_to) if name)
    return Effects(writes=[Path(name) for name in dict.fromkeys(names)])


def _preview(context: CallContext, patch: str) -> str:
    changes = _Plan(context, patch).changes
    return "".join(context.files.diff(path, data) for path, data in changes.items())


def _title(call: Call) -> str:
    """A patch is known by its files, also when it is too broken to parse."""
    files = re.findall(r"(?m)^\*\*\* \w+ File:(.+)", str(call.arguments.get("patch")))
    return f"{call.name} {', '.join(map(str.strip, files))}"


@tool(effects=_effects, preview=_preview, title=_title)
async def apply_patch(context: CallContext, patch: str) -> str:
    """Change files that you have read, all or none:
    *** Begin Patch
    *** Update File: PATH
    @@ optional line above
     context
    -old
    +new
    *** Add File: PATH
    +line
    *** Delete File: PATH
    *** End Patch"""
    plan = _Plan(context, patch)
    modes = {new: old.stat().st_mode for new, old in plan.moves.items() if old.exists()}
    changes = await context.files.apply(plan.changes)
    coverage = context.session.state(Coverage)
    coverage.edited({path: (old, plan.contents[path] or b"") for path, old in plan.origins.items()})
    for path in plan.contents.keys() - plan.origins.keys():
        coverage.written(path)
    for path, mode in modes.items():
        if path.exists():
            path.chmod(mode & 0o777)
    return "\n".join(f"{DONE[each.kind]} {context.files.label(each.path)}." for each in changes)
