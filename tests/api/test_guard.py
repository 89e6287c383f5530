import pytest

from firstlight import FirstlightError
from firstlight.http.settings import HttpSettings
from tests.api.rig import served

TOKEN = "correct horse"
PRIVATE = ["/", "/api/status", "/api/alerts/stream", "/metrics", "/openapi.json", "/static/live.js", "/nowhere"]


@pytest.mark.parametrize("address", ["0.0.0.0:80", "[::]:80", "192.0.2.1:80", "localhost.example:80"])
def test_an_address_off_loopback_needs_a_token(address):
    with pytest.raises(FirstlightError, match="needs a token"):
        HttpSettings(http=address)
    with pytest.raises(FirstlightError, match="not empty"):
        HttpSettings(http=address, http_token=" ")
    assert TOKEN not in repr(HttpSettings(http=address, http_token=TOKEN))


@pytest.mark.parametrize(("given", "host"), [(80, "127.0.0.1"), (":80", "127.0.0.1"), ("[::1]:80", "::1")])
def test_loopback_is_the_default(given, host):
    assert HttpSettings(http=given).address == (host, 80)


@pytest.mark.parametrize("address", ["", "localhost", "localhost:99999", "http://localhost:80"])
def test_an_address_must_have_a_port(address):
    with pytest.raises(FirstlightError, match="HOST:PORT"):
        HttpSettings(http=address)


def test_a_port_in_use_is_named():
    with served() as first, pytest.raises(FirstlightError, match=r"cannot listen on 127.0.0.1:\d+: Address already"):
        served(http=first.url.removeprefix("http://")).__enter__()


def test_on_loopback_only_its_own_names_are_answered():
    expected = dict.fromkeys(["localhost", "LOCALHOST:1", "127.0.0.1:9", "[::1]:9", "[::1]", "proxy.example:443"], 200)
    expected |= dict.fromkeys(["other.example", "localhost.example", "127.0.0.1.example:80", "a@localhost", ""], 403)
    with served(http_allow_host=["Proxy.example"]) as rig:
        for path in ("/api/status", "/", "/health/live"):
            assert {host: rig.client.get(path, headers={"host": host}).status_code for host in expected} == expected


def test_the_token_guards_everything_but_the_verdict_of_a_probe():
    with served(http_token=TOKEN) as rig:
        get, bearer = rig.client.get, {"authorization": f"Bearer {TOKEN}"}
        for wrong in (b"", b"Bearer", b"Bearer correct", TOKEN.encode(), b"Basic ?", b"Basic \xe9", b"Bearer \xe9"):
            assert {get(path, headers={"authorization": wrong}).status_code for path in PRIVATE} == {401}
        assert get("/", auth=(TOKEN, "wrong")).headers["www-authenticate"].startswith("Basic")
        assert get("/", auth=("anyone", TOKEN)).status_code == 200
        assert "rig_gauge 7.0" in get("/metrics", headers=bearer).text
        assert get("/openapi.json", headers=bearer).json()["security"] == [{"token": []}]

        assert get("/health/ready").status_code == 200
        rig.problems.append("partition 3 has stalled")
        assert (get("/health/live").status_code, get("/health/ready").status_code) == (200, 503)
        assert get("/health/ready").json() == {"ok": False, "problems": []}
        assert get("/health/ready", headers=bearer).json() == {"ok": False, "problems": rig.problems}
