from tests.support import eventually


class Gate:
    """Holds listeners, on any thread and loop, until the test opens it."""

    def __init__(self):
        self.entered, self._is_open = [], False

    async def __call__(self):
        self.entered.append(None)
        await eventually(lambda: self._is_open)

    async def reached(self, times=1):
        await eventually(lambda: len(self.entered) >= times)

    def open(self):
        self._is_open = True
