"""The means to hook into a library, and to undo that."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Attachment:
    """ARTA's hold on one bot."""

    def __init__(self, undo: Callable[[], object]) -> None:
        self._undo = undo

    def detach(self) -> None:
        """Take ARTA off the bot. Running turns still end. A second call does nothing."""
        self._undo()


def override(target: object, name: str, replacement: object) -> Callable[[], None]:
    """Set an instance attribute. Return what undoes that, unless it has been replaced in turn."""
    attributes = vars(target)
    had_own, earlier = name in attributes, attributes.get(name)
    attributes[name] = replacement

    def restore() -> None:
        if attributes.get(name) is not replacement:
            return
        if had_own:
            attributes[name] = earlier
        else:
            del attributes[name]

    return restore


@contextmanager
def needs_extra(user: str, extra: str, *modules: str) -> Iterator[None]:
    """Turn the block's failure to import one of *modules* into the line that mends it."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in modules:
            raise
        cure = f'{user} needs the "{extra}" extra: pip install "arta-awareness[{extra}]"'
        raise MissingExtra(cure, name=error.name) from None


class MissingExtra(ModuleNotFoundError):
    pass
