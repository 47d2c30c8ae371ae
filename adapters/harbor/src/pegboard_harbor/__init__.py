"""Pegboard as an agent of Harbor's: `harbor run --agent pegboard_harbor:Pegboard`."""

from pegboard_harbor._agent import Pegboard

__all__ = ["Pegboard"]
