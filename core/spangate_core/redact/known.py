"""Remember what redaction left as it was. Nothing that held a match is ever kept."""

from array import array

# What Python spends on an entry beside its bytes.
_OVERHEAD = 100
_SIGHTINGS = 4096


class KnownClean(set[bytes]):
    """A set bounded in bytes. When full it starts again, and what recurs is soon back."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self._size = self._room = size

    def note(self, value: bytes) -> None:
        # One large value must not push out all the others.
        if len(value) <= self._size // 16:
            if self._room < len(value) + _OVERHEAD:
                self.clear()
                self._room = self._size
            self._room -= len(value) + _OVERHEAD
            self.add(value)


class Sightings:
    """Tells what recurs from what comes once, by hashes alone. A wrong guess costs only time."""

    def __init__(self) -> None:
        self._hashes = array("q", [0]) * _SIGHTINGS

    def again(self, value: bytes) -> bool:
        slot = (mark := hash(value)) % _SIGHTINGS
        seen, self._hashes[slot] = self._hashes[slot], mark
        return seen == mark
