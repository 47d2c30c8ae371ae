"""Fitting the user's settings to what a model takes, as its server would refuse anything else."""

from dataclasses import replace
from typing import get_args

from pegboard._types.models import Effort, Model, Request

EFFORTS: tuple[Effort, ...] = get_args(Effort)


def fit(request: Request) -> tuple[Request, list[str]]:
    """The request as its model takes it, and a sentence on each thing that was changed."""
    model, changes = request.model, []
    effort = nearest_effort(model, request.effort)
    if effort != request.effort:
        instead = f"the effort {request.effort}, so it gets {effort}" if effort else "an effort"
        changes.append(f"{model.name} does not take {instead}.")

    temperature = request.temperature
    if temperature is not None and model.temperature == "never":
        temperature = None
        changes.append(f"{model.name} takes no temperature, so none is sent.")
    elif temperature is not None and model.temperature == "without_reasoning" and effort != "none":
        temperature = None
        changes.append(
            f"{model.name} takes a temperature only at the effort none, so none is sent."
        )

    limit = request.max_output_tokens
    if limit and model.max_output_tokens and limit > model.max_output_tokens:
        limit = model.max_output_tokens
        changes.append(f"{model.name} writes at most {limit:,} tokens, so that is its limit.")
    fitted = replace(request, effort=effort, temperature=temperature, max_output_tokens=limit)
    return fitted, changes


def nearest_effort(model: Model, wanted: Effort | None) -> Effort | None:
    """A lower one is preferred, as it costs no more. But a wish for reasoning never gets none."""
    if wanted is None or model.efforts is None or wanted in model.efforts:
        return wanted
    place = EFFORTS.index(wanted)
    in_order = [*reversed(EFFORTS[1:place]), *EFFORTS[place:]]
    return next((effort for effort in in_order if effort in model.efforts), None)
