"""The tools that a host can give its model.

They are closures, as frameworks copy their tools, and read their names, docstrings and types.
"""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from arta_core._asking.command import Command, with_handle
from arta_core._live.context import Context
from arta_core._model.errors import StoreUnavailable
from arta_core._words.names import safe_name
from arta_core._words.view import View

MAX_TASK = 60
_NO_TURN = "Nothing was done: this tool works only while a person's message is being handled."
_NO_SUCH_WORK = (
    "Nothing was done: this person has no unfinished work with that handle that may be shown here. "
    "Use a handle from their list of work."
)


class Tools(NamedTuple):
    elsewhere_tool: Callable[[], Awaitable[str]]
    stop_tool: Callable[[str], Awaitable[str]]
    notify_tool: Callable[[str], Awaitable[str]]
    task_tool: Callable[[str], Awaitable[str]]


def tools_of(
    context: Context,
    elsewhere: Callable[[], Awaitable[View]],
    new_command: Callable[[], Command],
) -> Tools:
    """*new_command* gives the command as the current turn's person would use it, in English."""

    async def elsewhere_tool() -> str:
        """Look up what you are doing for this person in other chats: sessions and jobs."""
        view = await elsewhere()
        return view.as_prompt() or view._report().without_rows()

    async def stop_tool(handle: str) -> str:
        """Stop one piece of this person's unfinished work, when they ask you to.

        Args:
            handle: The work's handle, from the list of their chats and jobs.
        """
        if context.turn() is None:
            return _NO_TURN
        command = new_command()
        try:
            own, complete = await command.own_work(command.private)
            if (work := with_handle(own, str(handle))) is None:
                return _NO_SUCH_WORK if complete else command.reader.say("command.unsure")
            if not work.stoppable or work.handle in command.arrival.inside:
                return "Nothing was done: that work cannot be stopped."
            return await command.stop_these([work], own)
        except StoreUnavailable:
            return command.reader.say("command.unsure")

    async def notify_tool(handle: str) -> str:
        """Have this person sent a message when one piece of their work ends, stalls or needs them.

        Args:
            handle: The work's handle, from the list of their chats and jobs.
        """
        if (turn := context.turn()) is None or turn.origin is None:
            return _NO_TURN
        command = new_command()
        try:
            reply = await command.notify_of(turn.origin, str(handle))
        except StoreUnavailable:
            return command.reader.say("command.unsure")
        return _NO_SUCH_WORK if reply == command.reader.say("notify.nothing") else reply

    async def task_tool(task: str) -> str:
        """Say in a few words what you are working on, so that this person can see it elsewhere.

        Args:
            task: A short label, like "comparing flight prices". Leave out anything private.
        """
        if (turn := context.turn()) is None:
            return _NO_TURN
        if not (label := safe_name(str(task)[: 10 * MAX_TASK], MAX_TASK).strip()):
            return "Nothing was done: the label is empty."
        context.registry.relabel(turn, label)
        return "The label is set."

    return Tools(elsewhere_tool, stop_tool, notify_tool, task_tool)
