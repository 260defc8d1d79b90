"""The pretended card: a finite memory, and streams whose copies to the host arrive only when they are waited for."""

import weakref
from collections import Counter
from types import SimpleNamespace


class OutOfMemoryError(MemoryError):
    pass


class Stream:
    def __init__(self):
        self.waiting = []

    def __enter__(self):
        _current.append(self)
        return self

    def __exit__(self, *_):
        _current.pop()

    def synchronize(self):
        while self.waiting:
            self.waiting.pop(0)()


class Card:
    def __init__(self):
        self.in_use, self._owners = 0, set()
        self.reset()

    def reset(self):
        """`backwards` runs blocks and threads in the opposite order, which shows a missing barrier."""
        self.memory, self.backwards, self.launches, self.streams = 1 << 30, False, Counter(), set()
        self.busy_plans = {}

    def allocate(self, owner):
        if id(owner) not in self._owners:
            if self.in_use + owner.nbytes > self.memory:
                raise OutOfMemoryError(owner.nbytes)
            self._owners.add(id(owner))
            self.in_use += owner.nbytes
            weakref.finalize(owner, self._free, id(owner), owner.nbytes)

    def _free(self, key, size):
        self._owners.remove(key)
        self.in_use -= size


def get_current_stream():
    return _current[-1]


card, _current = Card(), [Stream()]
memory = SimpleNamespace(OutOfMemoryError=OutOfMemoryError)
runtime = SimpleNamespace(
    getDevice=lambda: 0, getDeviceCount=lambda: 1, memGetInfo=lambda: (card.memory - card.in_use, card.memory)
)
