"""`--remote`: a window here, on a session that runs on another computer.

    here                                   there
    _repl or _exec ── _tunnel over ssh ── _bridge ── _keeper (a session) or _runs (a command)

The bridge lasts as long as one connection. What it starts is detached, and outlives it.
"""
