"""The names of the files that some turns changed, without the cost of their diffs."""

from collections.abc import Sequence

from pegboard import ChangedFiles, Entry, Result
from pegboard_undo._recorder import user_messages
from pegboard_undo._recording.tracker import Tracker
from pegboard_undo._reversing.net import net_effect
from pegboard_undo._reversing.report import folded_into, worth_listing


def changed_files(session_id: str, entries: Sequence[Entry], tracker: Tracker) -> ChangedFiles:
    """What git ignores is among the files only if a call named it."""
    messages = [entry.id for entry, _ in user_messages(entries)]
    results = (entry.data for entry in entries if isinstance(entry.data, Result))
    named = {change.path for result in results for change in result.changes}
    history = tracker.store.history
    whole_session = tracker.store.spans(session_id, messages)
    spans = [span for span in whole_session if span.id in messages and not span.undone]
    before, after, ignored = set[str](), set[str](), set[str]()
    for each in worth_listing(net_effect(history.steps(spans))):
        folder = folded_into(each, tracker.workspace)
        if folder and each.path not in named:
            ignored.add(folder)
            continue
        if each.old:
            before.add(each.source)
        if each.new:
            after.add(each.target)
    gaps = (text for span in spans for text in (span.blind, *history.remarks(span)) if text)
    return ChangedFiles(
        added=tuple(sorted(after - before)),
        updated=tuple(sorted(after & before)),
        deleted=tuple(sorted(before - after)),
        ignored=tuple(sorted(ignored)),
        gaps=tuple(dict.fromkeys(gaps)),
    )
