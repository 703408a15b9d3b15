from typing import NamedTuple

import arta_slack
from tests.adapters.every_adapter.driver import ANA, BO, DIRECT, GROUP, Driver
from tests.adapters.slack import bodies
from tests.adapters.slack.host import Shown, done
from tests.support import eventually

PEOPLE = {ANA: bodies.ANA, BO: bodies.BO}


class Button(NamedTuple):
    label: str
    element: dict


class Reply(NamedTuple):
    text: str
    buttons: list


def chat_of(person, place):
    return {DIRECT: f"D{person.upper()}", GROUP: bodies.OPS}[place]


class SlackDriver(Driver):
    adapter = arta_slack

    def __init__(self, host):
        super().__init__()
        self._host, self._sent, self.bot = host, host.server.replies, host.app
        self.can_stop = host.is_async
        self._asked_in = None

        @host.on("event", "message")
        async def on_message(say):
            await self.handler(lambda text: done(say(text)))

        async def on_error(error):
            self.errors.append(type(error))

        self.bot.error(host.fit(on_error))

    def account(self, person):
        return f"slack:{bodies.TEAM}/{PEOPLE[person]}"

    async def start(self):
        pass

    async def write(self, person, place=GROUP, text="hello", addressed=True):
        text = f"<@{bodies.BOT}> {text}" if addressed else text
        await self._host.send(bodies.message(text, PEOPLE[person], chat_of(person, place)))

    async def command(self, person, args, place):
        self._asked_in = chat_of(person, place)
        body = bodies.command(f"/elsewhere {args}", PEOPLE[person], self._asked_in)
        if (response := await self._host.send(body)).status == 200:
            self._host.server.acknowledge(self._asked_in, response.body)

    async def press(self, person, reply, label):
        button = next(each for each in reply.buttons if each.label.startswith(label))
        await self._host.send(bodies.press(button.element, PEOPLE[person], self._asked_in))

    async def leave(self, person):
        left = bodies.event("member_left_channel", user=PEOPLE[person], channel=bodies.OPS)
        await self._host.handle(left)

    async def drain(self):
        await self._host.drain()

    async def reply(self):
        await eventually(lambda: self._sent)
        fields = self._sent.popleft().params
        if not fields.get("blocks"):  # The host's own.
            return Reply(fields["text"], [])
        shown = Shown.of(fields)
        return Reply(shown.text, [Button(*each) for each in shown.buttons.items()])

    def forget_replies(self):
        self._sent.clear()
