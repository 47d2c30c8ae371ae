"""What plugins add to a result: text for the model, which people may see as marks instead."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pegboard._types.messages import Remark, Result, View
from pegboard._types.views import usual_view


def with_view(
    result: Result, added: Sequence[Remark | str], show: Callable[[Result], View | None]
) -> Result:
    """`show` gets the tool's own part of the text. What was `added` to that joins its view."""
    ending = "".join(f"\n\n{each}" for each in added)
    # If a plugin has rewritten the additions since, as a redactor may, the originals stay unseen.
    if not (ending and result.text.endswith(ending)):
        return replace(result, view=_own_view(result, show))
    own = replace(result, text=result.text.removesuffix(ending))
    view = _own_view(own, show) or usual_view(own)
    marks = [mark for each in added if isinstance(each, Remark) for mark in each.marks]
    notes = filter(None, [view.notes, *(each for each in added if isinstance(each, str))])
    return replace(result, view=replace(view, marks=(*view.marks, *marks), notes="\n".join(notes)))


def _own_view(result: Result, show: Callable[[Result], View | None]) -> View | None:
    view = result.view or show(result)
    return None if view and view.minor and result.status != "ok" else view
