"""Loopback stand-ins for the chat services. Each holds a message to the service's published limits, and reads its
markup as the service would."""

import re
import time
from contextlib import contextmanager
from typing import NamedTuple

import orjson

from tests.live.receivers import receiving


class Shown(NamedTuple):
    """What a reader of the channel gets."""

    text: str
    links: list
    effects: list
    """Mentions, and whatever else the service would act on or format, besides bold text and links."""


def slack(sent, request):
    assert len(sent["blocks"]) <= 50
    header, *blocks = sent["blocks"]
    assert (header["type"], header["text"]["type"]) == ("header", "plain_text")
    assert 0 < len(header["text"]["text"]) <= 150
    lines, links, effects = [header["text"]["text"]], [], re.findall("[<>&*_~`]", sent["text"])  # this one is mrkdwn
    for block in blocks:
        (section,) = block["elements"]
        assert (block["type"], section["type"]) == ("rich_text", "rich_text_section")
        assert all(each["text"] for each in section["elements"])
        lines.append("".join(each["text"] for each in section["elements"]))
        links += [each["url"] for each in section["elements"] if each["type"] == "link"]
        effects += [each for each in section["elements"] if each["type"] not in ("text", "link")]
    return Shown("\n".join(lines), links, effects)


def teams(sent, request):
    assert int(request.headers["Content-Length"]) <= 28_000
    (attachment,) = sent["attachments"]
    assert (sent["type"], attachment["contentType"]) == ("message", "application/vnd.microsoft.card.adaptive")
    card, lines, links, effects = attachment["content"], [], [], []
    assert (card["type"], card["version"] <= "1.5") == ("AdaptiveCard", True)
    for block in card["body"]:
        if block["type"] == "TextBlock":
            effects += re.findall(r"[*_\[]", block["text"])
        runs = [block] if block["type"] == "TextBlock" else block["inlines"]
        lines.append("".join(run["text"] for run in runs))
        links += [run["selectAction"]["url"] for run in runs if "selectAction" in run]
    text = "\n".join(lines)
    return Shown(text.replace("\u200b", ""), links, effects + re.findall(r"\{\{(?:DATE|TIME)\(|<at>", text))


def discord(sent, request):
    (embed,) = sent["embeds"]
    title, description = (len(embed[name].encode("utf-16-le")) // 2 for name in ("title", "description"))
    assert title <= 256
    assert description <= 4096
    assert "wait=true" in request.path
    text, links, effects = "", [], [] if sent.get("allowed_mentions") == {"parse": []} else ["mentions"]
    tokens = r"\\([^0-9A-Za-z\s])|(\*\*)| \[link\]\(([^\s()]+)\)|([*_~`|<\[]|@everyone|@here|https?://|^[#>-])|(.|\n)"
    bold = 0
    for escaped, stars, link, effect, plain in re.findall(tokens, embed["description"], re.MULTILINE):
        text, bold = text + escaped + plain, bold + bool(stars)
        links += [link] * bool(link)
        effects += [effect] * bool(effect)
    return Shown(f"{embed['title']}\n{text}", links, effects + ["unclosed bold"] * (bold % 2))


READERS = {"slack": slack, "teams": teams, "discord": discord}
_TAKEN = {"slack": 200, "teams": 202, "discord": 200}


@contextmanager
def channel(service, least_gap_s=0):
    """`shown` has the messages posted. `status` may give a failure for one, and one sent too soon gets a 429."""
    with receiving() as server:

        def answer(sent):
            try:
                shown = READERS[service](sent, server.last)
            except (AssertionError, KeyError, ValueError):
                return 400
            if time.monotonic() - server.posted_at < least_gap_s:
                return 429
            if status := server.status(shown):
                return status
            server.shown.append(shown)
            server.posted_at = time.monotonic()
            return _TAKEN[service]

        server.shown, server.posted_at, server.status, server.answer = [], -least_gap_s, lambda shown: None, answer
        server.setting = {service: server.url}
        yield server


def too_many_requests(service, server, wait_s):
    """Has the next message throttled in the service's own way."""

    def status(shown):
        is_first = len(server.seen) == 1
        server.headers = {"Retry-After": str(wait_s)} if is_first and service != "discord" else {}
        bodies = {
            "slack": b"rate_limited",
            "teams": b"Webhook message delivery failed with error: Microsoft Teams endpoint returned HTTP error 429",
            "discord": orjson.dumps({"message": "You are being rate limited.", "retry_after": wait_s, "global": False}),
        }
        server.body = bodies[service] if is_first else b""
        return is_first and (200 if service == "teams" else 429)

    server.status = status
