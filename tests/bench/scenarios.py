"""What is asked of an agent. `run.py` starts this for each trial, in a fresh network namespace."""

from __future__ import annotations

import itertools
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from model_server import Json, Say, Shell, messages, tool_result, tool_schemas
from trial import LAST_WORD, PROMPT, Trial, TrialFailed, end_descendants, isolate

Metrics = dict[str, float]

STREAM_CHUNKS = 20_000
FLOOD_BYTES = 200_000_000
TYPED = "qzjx"


def _size(value: object) -> int:
    return len(json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode())


def _extends(earlier: Json, later: Json) -> bool:
    """Whether `later` only appends to `earlier`, as prompt caching needs. Key order counts."""

    def head(body: Json) -> str:
        kept = messages(body)[: len(messages(earlier))]
        return json.dumps([body.get("instructions"), tool_schemas(body), kept])

    return head(earlier) == head(later)


def reply(trial: Trial) -> Metrics:
    outcome = trial.play([Say([LAST_WORD])])
    first = outcome.requests[0]
    body = first.body()
    preamble = [body.get("instructions", ""), *messages(body)]
    return {
        "first_request_ms": (first.arrived - outcome.started) * 1000,
        "wall_ms": outcome.wall_s * 1000,
        "cpu_ms": outcome.cpu_s * 1000,
        "requests": len(outcome.requests),
        "prompt_bytes": _size(preamble) - len(PROMPT),
        "tool_bytes": _size(tool_schemas(body)),
        "tools": len(tool_schemas(body)),
    }


def first_run(trial: Trial) -> Metrics:
    """A reply from an empty HOME. What the agent sets up there seeds all later trials."""
    metrics = reply(trial)
    trial.home.rename(trial.folder / "warm-home")
    return {name: metrics[name] for name in ("first_request_ms", "wall_ms", "cpu_ms")}


def steps(trial: Trial, count: int) -> Metrics:
    if not trial.agent.has_tools:
        return {}
    calls = [Shell(f"echo step-{number}") for number in range(count)]
    outcome = trial.play([*calls, Say([LAST_WORD])], sample_every_s=0.1)
    requests = outcome.requests[: count + 1]
    gaps = [(b.arrived - a.answered) * 1000 for a, b in itertools.pairwise(requests)]
    stable = 0
    for number, (earlier, later) in enumerate(itertools.pairwise(r.body() for r in requests)):
        # Some agents quote the command in the result; only its output counts.
        result = (tool_result(later, number) or "").replace(calls[number].command, "")
        if f"step-{number}" not in result:
            raise TrialFailed(f"the output of step {number} did not come back: {result[:200]!r}")
        stable += _extends(earlier, later)
    metrics = {
        "step_ms": statistics.median(gaps),
        "step_p95_ms": statistics.quantiles(gaps, n=20)[-1],
    }
    if count >= 100:
        metrics["first_50_ms"] = statistics.median(gaps[:50])
        metrics["last_50_ms"] = statistics.median(gaps[-50:])
        metrics["last_to_first"] = metrics["last_50_ms"] / metrics["first_50_ms"]
    return metrics | {
        "wall_s": outcome.wall_s,
        "cpu_s": outcome.cpu_s,
        "peak_pss_mib": outcome.peak_pss_mib,
        "stable_prefix_pct": 100 * stable / count,
    }


def stream(trial: Trial) -> Metrics:
    chunks = [f"w{n}" + ("\n" if n % 12 == 11 else " ") for n in range(STREAM_CHUNKS - 1)]
    outcome = trial.play([Say([*chunks, LAST_WORD])])
    return {
        "wall_s": outcome.wall_s,
        "cpu_s": outcome.cpu_s,
        "stdout_mib": (trial.folder / "stdout").stat().st_size / 2**20,
        "streamed": float(bool(outcome.requests[0].body().get("stream"))),
    }


def flood(trial: Trial) -> Metrics:
    """What 200 MB of output adds to the memory that the same command takes for a kilobyte."""
    if not trial.agent.has_tools:
        return {}
    peaks = []
    for size in (1000, FLOOD_BYTES):
        command = Shell(f"yes 'a line of output' | head -c {size}; sleep 0.5")
        peaks.append(trial.play([command, Say([LAST_WORD])], sample_every_s=0.01).peak_pss_mib)
    return {"added_pss_mib": peaks[1] - peaks[0]}


def ui(trial: Trial) -> Metrics:
    trial.serve([])

    def tmux(*arguments: str) -> str:
        command = ["tmux", "-u", "-S", str(trial.folder / "tmp/tmux"), "-f", os.devnull]
        return subprocess.check_output([*command, *arguments], env=trial.env, text=True)

    def ms_until(pattern: str) -> float:
        while time.monotonic() - started < min(trial.timeout_s, 30):
            screen = tmux("capture-pane", "-p")
            elapsed = time.monotonic() - started
            (trial.folder / "screen").write_text(screen)
            if re.search(pattern, screen):
                return elapsed * 1000
            time.sleep(0.01)
        raise TrialFailed(f"the screen never showed {pattern}")

    tmux("new-session", "-d", "-x", "120", "-y", "40", "cat")
    tmux("set-option", "-g", "remain-on-exit", "on")
    started = time.monotonic()
    tmux("respawn-pane", "-k", "-c", str(trial.workspace), shlex.join(trial.agent.interactive))
    shown = ms_until(trial.agent.ready)
    tmux("send-keys", "-l", TYPED)
    return {"prompt_shown_ms": shown, "keys_shown_ms": ms_until(TYPED)}


SCENARIOS: dict[str, Callable[[Trial], Metrics]] = {
    "first-run": first_run,
    "reply": reply,
    "steps50": partial(steps, count=50),
    "steps500": partial(steps, count=500),
    "stream": stream,
    "flood": flood,
    "ui": ui,
}


def main() -> None:
    name, scenario, peers, folder, timeout_s = sys.argv[1:]
    isolate()
    result: Json
    try:
        trial = Trial(name, Path(peers), Path(folder), float(timeout_s))
        result = {"metrics": SCENARIOS[scenario](trial)}
    except (TrialFailed, OSError) as failure:
        result = {"error": str(failure)}
    finally:
        end_descendants()
    print(json.dumps(result))


if __name__ == "__main__":
    main()
