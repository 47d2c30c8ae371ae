"""Helpers for testing plugins. With pytest, ask for the `rig` fixture; nothing need be imported."""

from pegboard.testing._rig import Rig
from pegboard.testing._scripted import ScriptedProvider, call

__all__ = ["Rig", "ScriptedProvider", "call"]
