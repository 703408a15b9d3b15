"""The command line. Commands import their work late, so that each needs only its own extras."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from arta_bot import _ps, _session
from arta_bot._access import accounts_in
from arta_bot._errors import BadSetting, Failure, warn
from arta_bot._settings import RedisSetting, Settings, load_settings
from arta_core import Origin, StoreUnavailable
from arta_core._operator import Filter

app = typer.Typer(
    help="A chat bot that knows what it is doing in its other chats.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They show local variables, and so tokens.
)
session = typer.Typer(
    help="Report and ask from a script, for the chat that the environment names.",
    no_args_is_help=True,
)
app.add_typer(session, name="session")

EnvFile = Annotated[
    Path | None, typer.Option(help="Read this file instead of .env.", metavar="PATH")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

# Below WARNING these log request URLs, which hold tokens, and whole messages and prompts.
_LIBRARIES = (
    "aiohttp",
    "anthropic",
    "apscheduler",
    "asyncio",
    "claude_agent_sdk",
    "discord",
    "google_genai",
    "httpcore",
    "httpcore2",
    "httpx",
    "httpx2",
    "LiteLLM",
    "mcp",
    "openai",
    "redis",
    "slack_bolt",
    "slack_sdk",
    "telegram",
    "urllib3",
    "websockets",
)
_STORES = ("arta_redis", "arta_sqlite")
_SHORTEST_SECRET = 4  # Anything shorter is no secret, and would blank out parts of words.


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except Failure as error:
        raise typer.Exit(error.report()) from None
    except KeyboardInterrupt:
        raise typer.Exit(0) from None


@contextmanager
def _settings(
    env_file: Path | None, *, to_serve: bool = False, lasting: bool = False
) -> Iterator[Settings]:
    with _reporting():
        settings = load_settings(env_file, to_serve=to_serve)
        _configure_logging(settings, lasting=lasting)
        if settings.arta_redis_url and settings.arta_store:
            warn("ARTA_REDIS_URL and ARTA_STORE are both set, so ARTA_STORE is ignored")
        try:
            yield settings
        except StoreUnavailable as error:
            raise Failure(f"{settings.store and settings.store.variable}: {error}") from None


def _show_version(asked: bool) -> None:
    if asked:
        print("arta", metadata.version("arta-awareness"))
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Take the options that come before a command."""


@app.command()
def demo(
    chat: Annotated[bool, typer.Option("--chat", help="Type as several people.")] = False,
) -> None:
    """Show the bot at work against stand-in servers on this machine. It needs no token."""
    from arta_bot._demo import run_demo

    with _reporting():
        run_demo(chat=chat)


@app.command()
def run(env_file: EnvFile = None) -> None:
    """Serve Telegram, Discord and Slack, or whichever have tokens."""
    from arta_bot._service import run_until_signal

    with _settings(env_file, to_serve=True, lasting=True) as settings:
        raise typer.Exit(run_until_signal(settings))


@app.command()
def check(env_file: EnvFile = None) -> None:
    """Check the settings, tokens and store without starting, and say what to mend."""
    from arta_bot._service import check_all

    with _settings(env_file, to_serve=True) as settings:
        raise typer.Exit(asyncio.run(check_all(settings)))


@app.command()
def ps(
    status: Annotated[
        list[str] | None,
        typer.Option(help="Only this status, like failed. It can be repeated.", metavar="S"),
    ] = None,
    channel: Annotated[
        str | None, typer.Option(help="Only this chat, like telegram:-1001.", metavar="C")
    ] = None,
    account: Annotated[
        str | None, typer.Option(help="Only this account, like discord:900.", metavar="A")
    ] = None,
    limit: Annotated[int, typer.Option(help="The most rows to show.", min=1, metavar="N")] = 100,
    as_json: AsJson = False,
    watch: Annotated[bool, typer.Option("--watch", help="Update every second.")] = False,
    env_file: EnvFile = None,
) -> None:
    """List the sessions and jobs in the shared store, with what needs attention first."""
    with _settings(env_file) as settings:
        statuses = frozenset(map(str.casefold, status or ()))
        wanted = Filter(statuses, _channel(channel), _account(account))
        asyncio.run(_ps.show(settings, wanted, limit, as_json=as_json, watch=watch))


def _channel(text: str | None) -> str | None:
    try:
        return None if text is None else Origin(text, None).channel
    except ValueError:
        raise BadSetting("--channel: expected a chat by id, like telegram:-1001") from None


def _account(text: str | None) -> str | None:
    try:
        (account,) = [None] if text is None else accounts_in(text)
    except ValueError:
        raise BadSetting("--account: expected one account by id, like discord:900") from None
    return account


@app.command()
def stop(
    job_id: Annotated[str, typer.Argument(help="An id from `arta ps`.", metavar="JOB_ID")],
    env_file: EnvFile = None,
) -> None:
    """Stop a job or an answer in progress, in any process on the shared store."""
    with _settings(env_file) as settings:
        asyncio.run(_ps.stop(settings, job_id))


@session.command("set")
def set_task(
    task: Annotated[str, typer.Argument(help="A short label for the work, not what was said.")],
    status: Annotated[str, typer.Option(help="Any short text, like waiting or done.")] = "active",
    env_file: EnvFile = None,
) -> None:
    """Register this chat's session afresh."""
    with _settings(env_file) as settings:
        asyncio.run(_session.set_task(settings, task, status))


@session.command()
def leave(env_file: EnvFile = None) -> None:
    """End this chat's session."""
    with _settings(env_file) as settings:
        asyncio.run(_session.leave(settings))


@session.command()
def elsewhere(
    private: Annotated[bool, typer.Option("--private", help="Only the asker reads this.")] = False,
    as_json: AsJson = False,
    env_file: EnvFile = None,
) -> None:
    """Print what is going on in other chats."""
    with _settings(env_file) as settings:
        asyncio.run(_session.elsewhere(settings, private=private, as_json=as_json))


class _Redacting(logging.Formatter):
    def __init__(self, secrets: set[str]) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s", "%Y-%m-%d %H:%M:%S")
        forms = {form for secret in secrets for form in (secret, quote(secret, safe=""))}
        self._secrets = sorted((s for s in forms if len(s) >= _SHORTEST_SECRET), key=len)[::-1]

    def format(self, record: logging.LogRecord) -> str:
        if record.exc_info and record.name.partition(".")[0] in _LIBRARIES:
            kind = type(record.exc_info[1]).__name__
            first_line = record.getMessage().partition("\n")[0]  # asyncio quotes errors below it.
            brief = {"msg": f"{first_line} ({kind})", "args": None}
            record = logging.makeLogRecord(
                vars(record) | brief | {"exc_info": None, "exc_text": None}
            )
        text = super().format(record)
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return text


def _configure_logging(settings: Settings, *, lasting: bool) -> None:
    """Log to standard error. A command that is not *lasting* reports a lost store itself."""
    secrets = set(settings.tokens)
    if isinstance(settings.store, RedisSetting):
        secrets.add(settings.store.url)
    handler = logging.StreamHandler()
    handler.setFormatter(_Redacting(secrets))
    logging.basicConfig(level=settings.arta_log_level, handlers=[handler], force=True)
    for library in _LIBRARIES:
        logging.getLogger(library).setLevel(max(logging.WARNING, logging.getLogger().level))
    for store in _STORES:
        logging.getLogger(store).disabled = not lasting
