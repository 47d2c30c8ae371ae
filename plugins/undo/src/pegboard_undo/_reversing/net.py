"""The net effect of a series of steps: where each file was and is, and what was and is in it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from pegboard_undo import _states as states
from pegboard_undo._states import NOTHING, kind
from pegboard_undo._store.history import Step

AS_IT_IS = "kept"
"""The state of something that was only moved."""
Run = tuple[str, str]
"""The states before and after some changes of ours, with none by anybody else among them."""


@dataclass(frozen=True)
class Difference:
    """What is at `source` in the state `old` comes to be at `target` in the state `new`.

    The two paths also differ if only a folder above was moved. What is made has no source that
    matters, and what is deleted has no such target.
    """

    source: str
    target: str
    old: str
    new: str
    moved: bool = False
    certain: bool = True
    runs: tuple[Run, ...] = ()
    """If somebody else changed it in between: the states before and after each of our changes."""
    merged: bool = False
    """Both states hold somebody else's changes to other lines."""

    @property
    def path(self) -> str:
        return self.source if self.old else self.target

    @property
    def is_folder(self) -> bool:
        return "folder" in (kind(self.old), kind(self.new))

    def reversed(self) -> Difference:
        runs = tuple((after, before) for before, after in reversed(self.runs))
        return replace(
            self, source=self.target, target=self.source, old=self.new, new=self.old, runs=runs
        )


@dataclass(eq=False)
class _Node:
    origin: str
    runs: list[Run] = field(default_factory=list)
    was_moved: bool = False
    certain: bool = True
    children: dict[str, _Node] = field(default_factory=dict)
    places: set[str] = field(default_factory=set)
    """Every path at which a step has met it."""

    def change(self, before: str, after: str) -> None:
        if self.runs and self.runs[-1][1] == after:
            return  # A comparison has found what was on record already.
        if self.runs and self.runs[-1][1] == before:
            before = self.runs.pop()[0]
        self.runs.append((before, after))

    @property
    def before(self) -> str:
        return self.runs[0][0] if self.runs else AS_IT_IS

    @property
    def after(self) -> str:
        return self.runs[-1][1] if self.runs else AS_IT_IS

    @property
    def is_replaced(self) -> bool:
        """What is there now, if anything, is not the thing that was there."""
        return kind(self.before) != kind(self.after) or not self.before

    def family(self) -> Iterator[_Node]:
        waiting = [self]
        for node in waiting:
            waiting += node.children.values()
        return iter(waiting)


def net_effect(steps: Iterable[Step]) -> list[Difference]:
    top, overwritten = _Node(""), list[_Node]()
    passing: dict[str, list[Run]] = {}
    for step in steps:
        folder, name = _folder_of(top, step.path)
        node = _child(folder, name)
        node.certain &= step.certain
        node.places.add(step.path)
        if step.moved_to is None:
            node.change(step.before, step.after)
            if not (node.before or node.after) and _runs(node):
                # Made and then replaced. What replaces it may hold what somebody else wrote in it.
                for place in node.places:
                    passing.setdefault(place, []).extend(node.runs)
            continue
        del folder.children[name]
        folder, name = _folder_of(top, step.moved_to)
        if name in folder.children:
            overwritten += folder.children[name].family()
        folder.children[name], node.was_moved = node, True

    replaced = (*overwritten, *(node for node in top.family() if node.is_replaced))
    gone = {node.origin: node for node in replaced if node.before not in (NOTHING, AS_IT_IS)}
    found = list(_present(top, gone, passing))
    found += (
        Difference(origin, origin, node.before, NOTHING, False, node.certain, _runs(node))
        for origin, node in gone.items()
    )
    return found


def _present(
    top: _Node, gone: dict[str, _Node], passing: dict[str, list[Run]]
) -> Iterator[Difference]:
    """What is new in the very place of something that is `gone` is a change of that thing."""
    waiting: list[tuple[_Node, str, str | None]] = [
        (node, name, name) for name, node in top.children.items()
    ]
    for node, path, place in waiting:
        origin: str | None = node.origin
        before, after, certain, runs = node.before, node.after, node.certain, _runs(node)
        moved = node.was_moved and origin != place
        if node.is_replaced:
            origin, before, moved = None, NOTHING, False
            earlier = passing.get(path, [])
            if after and place in gone and kind(gone[place].before) == kind(after):
                former = gone.pop(origin := place)
                before, certain = former.before, certain and former.certain
                earlier = [*former.runs, *earlier]
            if after and not node.before:
                runs = _joined([*earlier, *node.runs])
            else:
                runs = runs or _joined(earlier)
        if moved or before != after:
            yield Difference(origin or path, path, before, after, moved, certain, runs)
        waiting += (
            (child, f"{path}{os.sep}{name}", None if origin is None else f"{origin}{os.sep}{name}")
            for name, child in node.children.items()
        )


def _joined(runs: list[Run]) -> tuple[Run, ...]:
    """Those of several files that stood in one place, as if they were one."""
    whole = _Node("")
    for run in runs:
        whole.change(*run)
    return _runs(whole)


def _runs(node: _Node) -> tuple[Run, ...]:
    # A folder's mode, or a file that could not be read, is no sign of anybody else's work.
    pairs = pairwise(node.runs)
    is_mixed = any(states.content(ours[1]) or states.content(next[0]) for ours, next in pairs)
    return tuple(node.runs) if is_mixed else ()


def _folder_of(top: _Node, path: str) -> tuple[_Node, str]:
    first, *parts, name = path.split(os.sep)
    node = top.children.setdefault(first, _Node(first))
    for part in parts:
        node = _child(node, part)
    return node, name


def _child(folder: _Node, name: str) -> _Node:
    if name not in folder.children:
        folder.children[name] = _Node(f"{folder.origin}{os.sep}{name}")
    return folder.children[name]
