"""The entries that the runner recorded, as Harbor's trajectory (ATIF) and its totals."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from harbor.models.agent.context import ModelUsage
from harbor.models.trajectories import (
    Agent,
    FinalMetrics,
    Metrics,
    Observation,
    ObservationResult,
    Step,
    SubagentTrajectoryRef,
    ToolCall,
    Trajectory,
)

Json = dict[str, Any]
NOTES = "The totals count every request: also summaries, sub-agents and replies that failed."
IMAGE = "[An image is left out.]"


@dataclass(frozen=True)
class Record:
    """One entry of a session's log. A sub-agent's session has a `parent`."""

    session: str
    parent: str | None
    entry: Json
    cost: float | None


def read(path: Path) -> list[Record]:
    """What follows the last line break is a record that a kill cut short."""
    *lines, _ = path.read_bytes().split(b"\n")
    return [Record(**json.loads(line)) for line in lines]


def usage_by_model(records: Sequence[Record], session: str) -> dict[str, ModelUsage]:
    """A session's log has its sub-agents' charges too."""
    by_model: dict[str, list[ModelUsage]] = {}
    for record in records:
        if record.session == session and record.entry["type"] == "charge":
            by_model.setdefault(record.entry["data"]["model"], []).append(_usage(record))
    return {model: total(charges) for model, charges in by_model.items()}


def total(parts: Sequence[ModelUsage]) -> ModelUsage:
    """If any part's cost is unknown, so is the whole's."""
    costs = [part.cost_usd for part in parts if part.cost_usd is not None]
    return ModelUsage(
        n_input_tokens=sum(part.n_input_tokens for part in parts),
        n_cache_tokens=sum(part.n_cache_tokens for part in parts),
        n_output_tokens=sum(part.n_output_tokens for part in parts),
        cost_usd=sum(costs) if len(costs) == len(parts) else None,
    )


def ending(records: Sequence[Record], session: str) -> Json:
    for record in reversed(records):
        if record.session == session and record.entry["type"] == "turn_ended":
            return {key: record.entry["data"][key] for key in ("status", "reason")}
    return {"status": "killed", "reason": ""}


def trajectory(records: Sequence[Record], session: str, agent: Agent) -> Trajectory | None:
    """None if nothing was said in the session."""
    steps: list[Step] = []
    children: dict[str, Trajectory | None] = {}
    agent = agent.model_copy()
    # The system prompt is logged after the first message, but the model reads it before that.
    prompts = (r for r in records if r.session == session and r.entry["type"] == "prefix")
    first = next(prompts, None)
    for record in sorted(records, key=lambda record: record is not first):
        if record.session == session:
            _add(record, steps, agent)
        elif record.parent == session and record.session not in children:
            children[record.session] = trajectory(records, record.session, agent)
            if children[record.session] and steps:
                link = SubagentTrajectoryRef(trajectory_id=record.session)
                _observe(steps, ObservationResult(subagent_trajectory_ref=[link]))
    if not steps:
        return None
    spent = total(list(usage_by_model(records, session).values()))
    return Trajectory(
        session_id=session,
        trajectory_id=session,
        agent=agent,
        steps=steps,
        subagent_trajectories=[child for child in children.values() if child] or None,
        final_metrics=FinalMetrics(
            total_prompt_tokens=spent.n_input_tokens,
            total_cached_tokens=spent.n_cache_tokens,
            total_completion_tokens=spent.n_output_tokens,
            total_cost_usd=spent.cost_usd,
            total_steps=len(steps),
        ),
        notes=NOTES,
        extra=ending(records, session),
    )


def _add(record: Record, steps: list[Step], agent: Agent) -> None:
    data = record.entry["data"]

    def step(source: Any, message: str, **fields: Any) -> None:
        time = datetime.fromtimestamp(record.entry["time"], UTC).isoformat()
        number = len(steps) + 1
        steps.append(Step(step_id=number, timestamp=time, source=source, message=message, **fields))

    match record.entry["type"]:
        case "prefix":
            agent.model_name = data["model"]
            agent.tool_definitions = [_definition(tool) for tool in data["tools"]]
            step("system", "\n\n".join(layer["text"] for layer in data["layers"]))
        case "message" if data["role"] == "assistant":
            step("agent", _text(data), model_name=data["model"], **_thinking_and_calls(data))
        case "message":
            step("user" if data["origin"] == "user" else "system", _text(data))
        case "note":
            step("system", data["text"])
        case "compaction":
            kept = (_text(each) for each in data["messages"] if each["origin"] == "summary")
            step("system", "\n\n".join(["The history was shortened.", *kept]))
        case "result":
            content = "\n".join([data["text"], *(IMAGE for _ in data["images"])])
            result = ObservationResult(source_call_id=data["call_id"], content=content)
            _observe(steps, result.model_copy(update={"extra": {"status": data["status"]}}))
        # A reply's charge is logged straight after it.
        case "charge" if data["purpose"] == "turn" and data["finished"]:
            if steps and steps[-1].source == "agent" and not steps[-1].metrics:
                usage = _usage(record)
                steps[-1].metrics = Metrics(
                    prompt_tokens=usage.n_input_tokens,
                    cached_tokens=usage.n_cache_tokens,
                    completion_tokens=usage.n_output_tokens,
                    cost_usd=usage.cost_usd,
                )


def _observe(steps: list[Step], result: ObservationResult) -> None:
    """Add to the step whose calls are running, which a note may have followed."""
    step = next((each for each in reversed(steps) if each.tool_calls), steps[-1])
    step.observation = step.observation or Observation(results=[])
    step.observation.results.append(result)


def _usage(charge: Record) -> ModelUsage:
    counts = charge.entry["data"]["usage"]
    return ModelUsage(
        n_input_tokens=counts["fresh"] + counts["cache_read"] + counts["cache_write"],
        n_cache_tokens=counts["cache_read"],
        n_output_tokens=counts["output"],
        cost_usd=charge.cost,
    )


def _blocks(message: Json, kind: str) -> list[Json]:
    return [block for block in message["blocks"] if block["type"] == kind]


def _text(message: Json) -> str:
    text = "".join(block["text"] for block in _blocks(message, "text"))
    return "\n".join([text, *(IMAGE for _ in _blocks(message, "image"))])


def _thinking_and_calls(message: Json) -> Json:
    thinking = "\n\n".join(block["text"] for block in _blocks(message, "thinking"))
    calls = [
        ToolCall(tool_call_id=call["id"], function_name=call["name"], arguments=call["arguments"])
        for call in _blocks(message, "call")
    ]
    return {"reasoning_content": thinking or None, "tool_calls": calls or None}


def _definition(tool: Json) -> Json:
    function = {key: tool[key] for key in ("name", "description")}
    return {"type": "function", "function": {**function, "parameters": tool["schema"]}}
