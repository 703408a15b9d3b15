"""One face for `App` and `AsyncApp`, with all that ARTA uses of slack-bolt's private parts."""

import asyncio
import contextvars
import copy
import hashlib
import inspect
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

from slack_bolt import App, BoltContext
from slack_bolt.listener_matcher import builtins as matchers
from slack_bolt.request import internals as payloads
from slack_bolt.util import utils
from slack_bolt.version import __version__

from arta_core.adapter import Adapter

Request = Any  # BoltRequest, or AsyncBoltRequest, which cannot be imported without aiohttp.
Listener = Any  # Likewise.
Function = Callable[..., Any]


class Bolt:
    """An `App` or an `AsyncApp`."""

    def __init__(self, app: Any) -> None:
        self.app = app
        self.is_async = not isinstance(app, App)
        if self.is_async and not hasattr(app, "async_dispatch"):
            raise TypeError(f"app: expected an App or an AsyncApp, not {type(app).__name__}")
        prefix = "_async" if self.is_async else ""
        self._listeners, self._authorize = f"{prefix}_listeners", f"{prefix}_authorize"
        require = partial(Adapter.require, f"slack-bolt {__version__}", "1.18 and later")
        require(app, self._listeners, self._authorize, "_signing_secret", "listener_runner.run")
        require(payloads, "extract_enterprise_id", "extract_team_id")
        require(matchers, "BuiltinListenerMatcher")
        require(utils, "get_name_for_callable")
        if not _is_known_run(inspect.signature(app.listener_runner.run)):
            raise RuntimeError(
                f"ARTA cannot attach to slack-bolt {__version__}, "
                "whose listener_runner.run takes other arguments"
            )

    @property
    def listeners(self) -> list[Listener]:
        return list(getattr(self.app, self._listeners))

    def put_first(self, listener: Listener) -> Callable[[], None]:
        """Put *listener* ahead of the host's. Return what takes it out again."""

        # Each time a new list: a request that is going through the old one must skip nothing.
        def take_out() -> None:
            setattr(self.app, self._listeners, [x for x in self.listeners if x is not listener])

        setattr(self.app, self._listeners, [listener, *self.listeners])
        return take_out

    def around_dispatch(self, adapter: Adapter[Any], begin: Callable[[Request], None]) -> None:
        """Have *begin* get each request first, even before its signature is checked.

        A request begins as nobody's. Bolt hands its context on to listeners, and it would be that
        of whichever turn happened to start the server or the Socket Mode client.
        """
        name = "async_dispatch" if self.is_async else "dispatch"
        dispatch = getattr(self.app, name)

        def plain(req: Request) -> object:
            if not adapter.attached:
                return dispatch(req)
            with adapter.outside_turns():
                begin(req)
                return dispatch(req)

        async def awaited(req: Request) -> object:
            if not adapter.attached:
                return await dispatch(req)
            with adapter.outside_turns():
                begin(req)
                return await dispatch(req)

        adapter.override(self.app, name, awaited if self.is_async else plain)

    def on_server_start(self, adapter: Adapter[Any], call: Callable[[], None]) -> None:
        """Have *call* called on the loop of an AsyncApp's own web server, as that starts."""
        make = self.app.server

        async def started(web_app: object) -> None:
            if adapter.attached:
                with adapter.contained("start to send notices"):
                    call()

        def server(*args: object, **kwargs: object) -> object:
            made = make(*args, **kwargs)
            if not (hooks := made.web_app.on_startup).frozen:
                hooks.append(started)
            return made

        adapter.override(self.app, "server", server)

    def replace_listeners(
        self, adapter: Adapter[Any], replace: Callable[[Request, Listener], Listener]
    ) -> None:
        """Have Bolt run what *replace* returns, in place of each listener that it has chosen."""
        run = self.app.listener_runner.run

        def run_replaced(
            request: Request,
            response: object,
            listener_name: str,
            listener: Listener,
            *args: object,
            **kwargs: object,
        ) -> object:
            if adapter.attached:
                listener = replace(request, listener)
            return run(request, response, listener_name, listener, *args, **kwargs)

        adapter.override(self.app.listener_runner, "run", run_replaced)

    def listeners_for(self, body: Mapping[str, Any]) -> list[Listener]:
        """Return the listeners whose decorator takes *body*. None of the host's code is run."""
        return [listener for listener in self.listeners if _decorator_takes(listener, body)]

    @property
    def ends_at_response(self) -> bool:
        """Whether the process may be frozen once it has responded, as on AWS Lambda."""
        return bool(self.app.process_before_response)

    @property
    def has_one_token(self) -> bool:
        return getattr(self.app, self._authorize) is None

    @property
    def fingerprint(self) -> str:
        """What tells this app from others before its id is known. It gives no secret away."""
        app = self.app
        known_by = (self.has_one_token and app.client.token) or app._signing_secret or app.name
        return hashlib.sha256(known_by.encode()).hexdigest()[:16]

    async def call(self, function: Function, **arguments: object) -> Any:
        """Call a function of the app's kind, without blocking the loop."""
        if self.is_async:
            return await function(**arguments)
        return await asyncio.wrap_future(in_thread(partial(function, **arguments)))

    def authorize(self, client: object, **ids: object) -> Any:
        """Look up an installation as Bolt does for a request. On an AsyncApp, await the result."""
        fields = {"client": client, "logger": self.app.logger, **ids}
        context: object = BoltContext(fields)
        if self.is_async:
            from slack_bolt.async_app import AsyncBoltContext

            context = AsyncBoltContext(fields)
        named = {name: ids[name] for name in ("enterprise_id", "team_id", "user_id")}
        return getattr(self.app, self._authorize)(context=context, **named)


def in_thread(function: Callable[[], object]) -> Future[Any]:
    """Run *function* on a new thread. A pool can be full, and takes no work once Python exits."""
    outcome = Future[Any]()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(function())
            except BaseException as error:
                outcome.set_exception(error)

    context = contextvars.copy_context()
    try:
        threading.Thread(target=context.run, args=[run], name="arta-slack", daemon=True).start()
    except RuntimeError:  # Python 3.12 starts no thread while it exits.
        run()
    return outcome


def installation_of(body: dict[str, Any]) -> str | None:
    """Return the enterprise or else the workspace where the app is installed, not the sender's."""
    return payloads.extract_enterprise_id(body) or payloads.extract_team_id(body)


def with_wrapped_functions(listener: Listener, wrap: Callable[[Function], Function]) -> Listener:
    """Return a copy of *listener* in which each function, lazy or not, is wrapped."""
    wrapped = copy.copy(listener)
    wrapped.run_ack_function = wrap(listener.run_ack_function)
    lazy: Sequence[Function] = listener.lazy_functions
    wrapped.lazy_functions = [_looking_like(function, wrap) for function in lazy]
    return wrapped


def _looking_like(function: Function, wrap: Callable[[Function], Function]) -> Function:
    """Bolt finds a lazy function by its name, and reads its arguments and whether it is bound."""
    if inspect.ismethod(function):
        return type(function)(_looking_like(function.__func__, wrap), function.__self__)
    wrapper: Any = wrap(function)
    wrapper.__wrapped__, wrapper.__name__ = function, utils.get_name_for_callable(function)
    return wrapper  # type: ignore[no-any-return]


def _is_known_run(run: inspect.Signature) -> bool:
    names = list(run.parameters)
    passes_all_on = any(p.kind is p.VAR_POSITIONAL for p in run.parameters.values())
    return passes_all_on or names[:4] == ["request", "response", "listener_name", "listener"]


def _decorator_takes(listener: Listener, body: Mapping[str, Any]) -> bool:
    # The first matcher is the one that `@app.command` or `@app.event` made.
    matcher = next(iter(listener.matchers), None)
    if not isinstance(matcher, matchers.BuiltinListenerMatcher):
        return False
    verdict: Any = matcher.func(body)
    if inspect.iscoroutine(verdict):  # On an AsyncApp. It awaits nothing, so one step ends it.
        try:
            verdict.send(None)
        except StopIteration as end:
            verdict = end.value
    return verdict is True
