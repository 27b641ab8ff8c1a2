"""Server-sent events, as far as model APIs use them: each event's data, whatever its name."""


class Events:
    def __init__(self) -> None:
        self._line = bytearray()
        self._data = bytearray()

    @property
    def held(self) -> int:
        """The bytes of the event that has not ended yet."""
        return len(self._line) + len(self._data)

    def feed(self, chunk: bytes) -> list[bytes]:
        """Return the data of the events that ``chunk`` completes."""
        self._line += chunk
        if b"\n" not in chunk:
            return []
        *lines, self._line = self._line.split(b"\n")
        events = []
        for line in lines:
            if line.startswith(b"data:"):
                self._data += line[5:] + b"\n"
            elif not line.strip():
                if data := self._data.strip():
                    events.append(bytes(data))
                self._data.clear()
        return events

    def end(self) -> list[bytes]:
        """Return a last event that no blank line followed."""
        return self.feed(b"\n\n")
