"""The server's side of each wire API: how it checks a request, and how it streams a reply."""

from pegboard.testing._wires.chat import ChatWire
from pegboard.testing._wires.messages import MessagesWire
from pegboard.testing._wires.ollama import OllamaWire
from pegboard.testing._wires.responses import ResponsesWire

WIRES = {
    "chat": ChatWire(),
    "responses": ResponsesWire(),
    "messages": MessagesWire(),
    "ollama": OllamaWire(),
}
