"""Cutting a stream of bytes into events."""

from pegboard import ProviderError

MAX_EVENT_BYTES = 32 << 20


class Lines:
    """One event a line."""

    def __init__(self) -> None:
        self._rest = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        return [line for line in self._whole_lines(chunk) if line.strip()]

    def _whole_lines(self, chunk: bytes) -> list[bytes]:
        *lines, rest = chunk.split(b"\n")
        if lines and self._rest:
            lines[0] = bytes(self._rest) + lines[0]
            self._rest.clear()
        self._rest += rest
        if len(self._rest) > MAX_EVENT_BYTES:
            raise ProviderError(f"The server sent a line of over {MAX_EVENT_BYTES >> 20} MiB.")
        return lines


class ServerEvents(Lines):
    """The data of server-sent events. Every API repeats an event's name inside its data."""

    def __init__(self) -> None:
        super().__init__()
        self._data = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        events = []
        for line in self._whole_lines(chunk):
            if line.startswith(b"data:"):
                self._data += line[5:] + b"\n"
                if len(self._data) > MAX_EVENT_BYTES:
                    size = MAX_EVENT_BYTES >> 20
                    raise ProviderError(f"The server sent an event of over {size} MiB.")
            elif self._data and line in (b"", b"\r"):
                if data := bytes(self._data.strip()):
                    events.append(data)
                self._data.clear()
        return events
