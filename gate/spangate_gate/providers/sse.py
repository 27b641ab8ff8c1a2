"""Server-sent events, as far as model APIs use them: each event's data, whatever its name."""

from io import StringIO


class Events:
    def __init__(self) -> None:
        self._line, self._data = StringIO(), StringIO()

    @property
    def held(self) -> int:
        """The length of the event that has not ended yet."""
        return self._line.tell() + self._data.tell()

    def feed(self, text: str) -> list[str]:
        """Return the data of the events that ``text`` completes."""
        *ends, rest = text.split("\n")
        events = []
        for end in ends:
            line, self._line = self._line.getvalue() + end, StringIO()
            if line.startswith("data:"):
                self._data.write(f"{line[5:]}\n")
            elif not line.strip():
                events.append(self._data.getvalue().strip())
                self._data = StringIO()
        self._line.write(rest)
        return list(filter(None, events))

    def end(self) -> list[str]:
        """Return a last event that no blank line followed."""
        return self.feed("\n\n")
