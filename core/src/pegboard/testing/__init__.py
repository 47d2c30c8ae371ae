"""Helpers for testing plugins. With pytest, ask for the `rig` fixture; nothing need be imported."""

from pegboard.testing._contract import ProviderContract
from pegboard.testing._rig import Rig
from pegboard.testing._scripted import ScriptedProvider, call
from pegboard.testing._terminal import Terminal
from pegboard.testing._wire_server import Broken, Refusal, WireServer
from pegboard.testing._wires.base import Wire

__all__ = [
    "Broken",
    "ProviderContract",
    "Refusal",
    "Rig",
    "ScriptedProvider",
    "Terminal",
    "Wire",
    "WireServer",
    "call",
]
