"""What `attach` returns, and the means to undo it."""

from contextlib import ExitStack


class Attachment:
    """ARTA's hold on one bot."""

    def __init__(self, undo: ExitStack) -> None:
        self._undo = undo

    def detach(self) -> None:
        """Take ARTA off the bot. Running turns still end. A second call does nothing."""
        self._undo.close()


def override(undo: ExitStack, target: object, name: str, replacement: object) -> None:
    """Set an instance attribute until *undo* closes.

    If someone has wrapped *replacement* by then, it stays, so it must work after a detach too.
    """
    attributes = vars(target)
    had_own, earlier = name in attributes, attributes.get(name)
    attributes[name] = replacement

    @undo.callback
    def restore() -> None:
        if attributes.get(name) is not replacement:
            return
        if had_own:
            attributes[name] = earlier
        else:
            del attributes[name]
