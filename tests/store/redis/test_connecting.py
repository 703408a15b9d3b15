"""How Redis is reached, and what is said when it cannot be."""

import shutil
import subprocess
import tempfile

import pytest

from arta_core import Arta, StoreUnavailable
from arta_core._arta import flush
from arta_redis import RedisStore
from tests.redis_server import free_port
from tests.support import ANA, BO, MARKER, ROOT, channels, eventually, speak

ACL = "~arta:{agent}:* +@read +@write +@scripting +@connection +time -@dangerous"


async def round_trip(url):
    async with Arta("agent", store=RedisStore(url)) as arta:
        speak(arta, ANA)
        await flush(arta)
        assert channels(await arta.everything()) == [ANA.channel]


async def test_a_unix_socket_works(new_redis_server):
    with tempfile.TemporaryDirectory() as folder, new_redis_server("--unixsocket", f"{folder}/r"):
        await round_trip(f"unix://{folder}/r?decode_responses=true")


@pytest.fixture
def tls_url(new_redis_server, tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("openssl is needed to make a certificate")
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    options = [
        "--tls-port",
        str(port),
        "--tls-cert-file",
        certificate,
        "--tls-key-file",
        key,
        "--tls-auth-clients",
        "no",
    ]
    with new_redis_server(*options):
        yield f"rediss://127.0.0.1:{port}?ssl_ca_certs={certificate}"


async def test_tls_works(tls_url):
    await round_trip(tls_url)


async def test_a_wrong_password_is_named_but_not_shown(redis_server, caplog):
    with pytest.raises(StoreUnavailable, match="refused the user name or password") as caught:
        await round_trip(redis_server.url.replace("hunter2", MARKER))
    assert MARKER not in caplog.text + str(caught.value)


@pytest.mark.parametrize(
    "url",
    [
        f"http://:{MARKER}@host",
        f"redis://:{MARKER}/x@host",
        "redis://host?colour=red",
        "localhost:6379",
    ],
)
def test_a_bad_url_is_refused_without_being_shown(url):
    with pytest.raises(ValueError, match=r"^url: expected") as caught:
        RedisStore(url)
    assert MARKER not in str(caught.value)


@pytest.mark.parametrize("password", ["41#Tq8z", "41?Tq8z", "41/Tq8z", "x#Tq8z", "41?a=Tq8z"])
def test_a_password_that_needs_percent_encoding_is_refused(password):
    with pytest.raises(ValueError, match="percent-encode") as caught:
        RedisStore(f"redis://:{password}@host/0")
    assert "Tq8z" not in str(caught.value)


async def test_a_percent_encoded_password_works(redis_server):
    redis_server.client.config_set("requirepass", "41#?/@Tq8z")
    await round_trip(f"redis://:41%23%3F%2F%40Tq8z@127.0.0.1:{redis_server.port}/0")


async def test_an_untrusted_certificate_is_named(tls_url):
    with pytest.raises(StoreUnavailable, match="certificate that is not trusted"):
        await round_trip(tls_url.partition("?")[0])


async def test_a_certificate_for_another_host_is_refused(tls_url):
    with pytest.raises(StoreUnavailable, match="certificate for another host"):
        await round_trip(tls_url.replace("127.0.0.1", "localhost"))


async def test_a_wrong_database_is_named(redis_server):
    with pytest.raises(StoreUnavailable, match="no database with the number"):
        await round_trip(redis_server.url.removesuffix("0") + "99")


async def test_a_cluster_is_named(new_redis_server, tmp_path):
    options = ("--cluster-enabled", "yes", "--cluster-port", str(free_port()), "--dir", tmp_path)
    with new_redis_server(*options) as server, pytest.raises(StoreUnavailable, match="Cluster"):
        await round_trip(server.url)


def test_the_docs_give_this_acl():
    assert ACL.replace("agent", "NAMESPACE") in (ROOT / "docs" / "stores.md").read_text()


def url_of_user(server, rules):
    server.client.execute_command("ACL", "SETUSER", "arta", "on", ">secret", *rules.split())
    return f"redis://arta:secret@127.0.0.1:{server.port}/0"


async def test_the_acl_in_the_docs_allows_everything(redis_server, caplog):
    url = url_of_user(redis_server, ACL)
    async with (
        Arta("agent", store=RedisStore(url, lease=600)) as one,
        Arta("agent", store=RedisStore(url)) as two,
    ):
        async with one.turn(ANA), one.job("Export", key="k"):
            await one.link(ANA.account, BO.account)
        assert len((await two.everything()).jobs) == 1
        await two.answer("link", ANA)
        await two.answer("forget", ANA)
        await eventually(lambda: not one.query())
    assert (redis_server.client.acl_log(), caplog.records) == ([], [])


@pytest.mark.parametrize(
    "rules", [ACL.replace(" +time", ""), ACL.replace(" +@write", ""), ACL.replace("agent", "other")]
)
async def test_an_acl_that_denies_too_much_is_named(redis_server, rules):
    with pytest.raises(StoreUnavailable, match="ACL"):
        await round_trip(url_of_user(redis_server, rules))


def test_the_server_is_asked_whether_it_has_an_append_only_file(new_redis_server, tmp_path):
    with new_redis_server("--dir", str(tmp_path)) as server:
        store = RedisStore(server.url)
        assert store._keeps_every_write() is False
        server.client.config_set("appendonly", "yes")
        assert store._keeps_every_write() is True
        assert RedisStore(url_of_user(server, ACL))._keeps_every_write() is None
    assert store._keeps_every_write() is None
