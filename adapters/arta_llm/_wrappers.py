"""Wrappers that make a library's function a call, and follow the stream that it returns.

Arguments, results and pieces only pass through here.
"""

import inspect
import sys
import weakref
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Iterator
from functools import partial
from types import AsyncGeneratorType, GeneratorType
from typing import Any, TypeAlias, TypeVar

from arta_llm._calls import Call, current, leave
from arta_llm._pieces import Format

Piece = TypeVar("Piece")
Function: TypeAlias = Callable[..., Any]
# It gets the wrapped function's arguments, and lets no fault out.
Begin: TypeAlias = Callable[..., Call | None]
# It ends the call or has it followed, and returns what the host is to get for the result.
Returned: TypeAlias = Callable[[Call, Any], Any]


def plain(begin: Begin, returned: Returned | None = None) -> Callable[[Function], Function]:
    def wrap(original: Function) -> Function:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if (call := begin(*args, **kwargs)) is None:
                return original(*args, **kwargs)
            token = current.set(call)
            try:
                result = original(*args, **kwargs)
            except BaseException as error:
                call.end(error)
                raise
            finally:
                leave(token)
            return _after(call, returned, result)

        return wrapper

    return wrap


def awaited(begin: Begin, returned: Returned | None = None) -> Callable[[Function], Function]:
    def wrap(original: Function) -> Function:
        async def wrapper(*args: Any, **kwargs: Any) -> Any:
            if (call := begin(*args, **kwargs)) is None:
                return await original(*args, **kwargs)
            token = current.set(call)
            try:
                result = await original(*args, **kwargs)
            except BaseException as error:
                call.end(error)
                raise
            finally:
                leave(token)
            return _after(call, returned, result)

        return wrapper

    return wrap


def _after(call: Call, returned: Returned | None, result: Any) -> Any:
    if returned is not None:
        with call.faults.contained("follow a reply"):
            return returned(call, result)
    call.end()
    return result


def watched(
    pieces: Iterable[Piece], find: Begin, form: Format, *, has_layers: bool = False
) -> Iterator[Piece]:
    """Pass *pieces* on, and tell their call of each and of the end.

    The call is found or begun when the first piece is asked for, as that is when a generator
    makes its request. With *has_layers*, another library may run while a piece is made.
    """
    if (call := find()) is None:
        yield from pieces
        return
    call.streams(form)
    iterator, now = iter(pieces), call.now
    try:
        while True:
            call.is_awaited = True
            piece = inside(call, iterator.__next__) if has_layers else next(iterator)
            call.is_awaited = False
            if now() >= call.next_look:
                call.piece_arrived(piece)
            yield piece
    except StopIteration:
        call.end()
    except BaseException as error:
        call.end(error)
        if isinstance(iterator, GeneratorType):
            iterator.close()
        raise


async def watched_async(
    pieces: AsyncIterable[Piece], find: Begin, form: Format, *, has_layers: bool = False
) -> AsyncIterator[Piece]:
    """Like `watched`."""
    iterator, call = aiter(pieces), find()
    ask: Callable[[AsyncIterator[Piece]], Awaitable[Piece]] = _first_of
    try:
        while call is None:
            yield await ask(iterator)
            ask = anext
        call.streams(form)
        now, is_inner = call.now, call.outer is not None
        while True:
            if is_inner:
                call.raise_lost_stop()
            call.is_awaited = True
            piece = await (inside_async(call, ask(iterator)) if has_layers else ask(iterator))
            call.is_awaited, ask = False, anext
            if now() >= call.next_look:
                call.piece_arrived(piece)
            yield piece
    except StopAsyncIteration:
        if call is not None:
            call.end()
    except BaseException as error:
        if call is not None:
            call.end(error)
        if isinstance(iterator, AsyncGeneratorType):
            await iterator.aclose()
        raise


def _first_of(iterator: AsyncIterator[Piece]) -> Awaitable[Piece]:
    """Ask for the first piece, in such a way that the loop does not adopt a generator.

    The loop closes the wrapper, which closes this. If it closed both, the two would collide.
    """
    loops = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda generator: None)
    try:
        return anext(iterator)
    finally:
        sys.set_asyncgen_hooks(*loops)


def inside(call: Call, make: Callable[[], Piece]) -> Piece:
    """Run a library's code as the layer around any call that begins in it."""
    token = current.set(call)
    try:
        return make()
    finally:
        leave(token)


async def inside_async(call: Call, making: Awaitable[Piece]) -> Piece:
    if call.waiter is not None:  # The host may have handed the stream to another task.
        call.note_waiter()
    token = current.set(call)
    try:
        return await making
    except StopAsyncIteration:
        call.raise_lost_stop()
        raise
    finally:
        leave(token)


def ends_with(holder: object, call: Call) -> None:
    """End *call* once the host has let go of *holder*, a stream that it may never have read."""
    weakref.finalize(holder, call.drop).atexit = False


class Iterators:
    """Follows streams that are objects, which the host must get as they are.

    It wraps the methods of each class when it first meets one, as a library can have dozens.
    """

    def __init__(self, wrap: Callable[[type, str, Callable[[Function], Function]], None]) -> None:
        self._wrap = wrap
        self._classes: set[type] = set()
        self._calls: weakref.WeakKeyDictionary[object, Call] = weakref.WeakKeyDictionary()

    def follow(self, call: Call, stream: object, form: Format) -> bool:
        """Keep *call* going until *stream* ends. Return False if that is no stream."""
        kind = type(stream)
        if not _is_own_iterator(kind):
            return False
        if (inner := self._calls.get(stream)) is not None:  # A layer under this one returned it.
            inner.end()
        call.streams(form)
        self._calls[stream] = call
        ends_with(stream, call)
        if kind not in self._classes:
            self._classes.add(kind)
            for name, wrapper in (
                ("__next__", self._next),
                ("__anext__", self._anext),
                ("close", self._close),
                ("aclose", self._close),
            ):
                if hasattr(kind, name):
                    self._wrap(kind, name, wrapper)
        return True

    def drop_all(self) -> None:
        """End the calls, whose pieces will go unseen once the methods are put back."""
        for call in list(self._calls.values()):
            call.drop()

    def _call_of(self, stream: object) -> Call | None:
        call = self._calls.get(stream)
        # If it is awaited, this is a base class's method inside the wrapped one of a subclass.
        return None if call is None or call.is_awaited else call

    def _next(self, original: Function) -> Function:
        def wrapper(stream: object) -> Any:
            if (call := self._call_of(stream)) is None:
                return original(stream)
            call.is_awaited = True
            try:
                piece = inside(call, partial(original, stream))
            except BaseException as error:
                call.end(None if isinstance(error, StopIteration) else error)
                raise
            call.piece_arrived(piece)
            return piece

        return wrapper

    def _anext(self, original: Function) -> Function:
        async def wrapper(stream: object) -> Any:
            if (call := self._call_of(stream)) is None:
                return await original(stream)
            call.is_awaited = True
            try:
                piece = await inside_async(call, original(stream))
            except BaseException as error:
                call.end(None if isinstance(error, StopAsyncIteration) else error)
                raise
            call.piece_arrived(piece)
            return piece

        return wrapper

    def _close(self, original: Function) -> Function:
        def note(stream: object) -> None:
            if (call := self._calls.get(stream)) is not None:
                call.closed()

        def close(stream: object, *args: Any, **kwargs: Any) -> Any:
            note(stream)
            return original(stream, *args, **kwargs)

        async def aclose(stream: object, *args: Any, **kwargs: Any) -> Any:
            note(stream)
            return await original(stream, *args, **kwargs)

        return aclose if inspect.iscoroutinefunction(original) else close


def _is_own_iterator(kind: type) -> bool:
    """Tell a class of stream whose every piece comes through a method that can be wrapped."""
    return any(
        inspect.isfunction(getattr(kind, f"__{a}next__", None))
        and not makes_another(getattr(kind, f"__{a}iter__", None))
        for a, makes_another in (
            ("", inspect.isgeneratorfunction),
            ("a", inspect.isasyncgenfunction),
        )
    )
