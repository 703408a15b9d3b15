"""Every platform goes through the proxy that the usual variables name."""

import asyncio
import os
import re
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from tests.processes import assert_one_line
from tests.support import MARKER


class Proxy:
    """Passes plain HTTP on to this machine, and refuses to open a tunnel."""

    def __init__(self):
        self.url, self.targets = "", []

    async def serve(self, reader, writer):
        line = await reader.readline()
        method, target, _ = line.decode().split()
        self.targets.append(target)
        if method == "CONNECT":
            writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
            writer.close()
            return
        back, onward = await asyncio.open_connection("127.0.0.1", urlsplit(target).port)
        onward.write(line)
        await asyncio.gather(self._copy(reader, onward), self._copy(back, writer))

    async def _copy(self, reader, writer):
        with suppress(ConnectionError, asyncio.CancelledError):
            while data := await reader.read(65536):
                self.targets += re.findall(r"^[A-Z]+ (\S+) HTTP/1.1", data.decode("latin-1"))
                writer.write(data)
        writer.close()


@pytest.fixture
async def proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    proxy = Proxy()
    server = await asyncio.start_server(proxy.serve, "127.0.0.1", 0)
    proxy.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    yield proxy
    server.close()


async def echo(text, arta):
    return text


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy"])
async def test_the_bot_hears_and_answers_through_it(proxy, start_bot, side, monkeypatch, variable):
    monkeypatch.setenv(variable, proxy.url)
    await start_bot(echo)
    side.server.say(side.ana, "hi")
    assert (await side.server.reply()).text == "hi"
    passed = [
        urlsplit(target) for target in proxy.targets if urlsplit(side.server.url).netloc in target
    ]
    # Discord's gateway has no path.
    expected = {"sendMessage": {"getUpdates", "sendMessage"}, "message": {"", "messages"}}
    assert {url.path.rpartition("/")[2] for url in passed} >= expected[side.send]


async def test_no_proxy_is_heeded_for_each_address(proxy, start_bot, gateway, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    await start_bot(arta_discord_gateway_url=gateway.gateway_url.replace("127.0.0.1", "localhost"))
    assert [urlsplit(target).hostname for target in proxy.targets] == ["localhost"]


async def test_an_https_address_is_tunnelled_as_the_env_file_says(
    proxy, command, env, slack_env, tmp_path
):
    env |= slack_env
    (tmp_path / ".env").write_text(f"HTTPS_PROXY={proxy.url}")
    secure = {name: value.replace("http:", "https:") for name, value in env.items()}
    assert (await command("check", **secure)).status == 1
    assert set(proxy.targets) == {urlsplit(env[name]).netloc for name in env if "API_URL" in name}


async def test_a_proxy_that_cannot_be_used_is_never_gone_round(proxy, command, env, gateway):
    unusable = {"TELEGRAM_BOT_TOKEN": "", "ALL_PROXY": f"socks5://me:{MARKER}@127.0.0.1:9"}
    result = await command("check", **env | unusable)
    assert_one_line(result, 2, "expected an HTTP proxy")
    assert (gateway.calls, MARKER in result.err) == ([], False)
