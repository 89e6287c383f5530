"""Each service's format, limits and replies."""

import re
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any, ClassVar

import msgspec
import orjson

from ..endpoint import LONGEST_RETRY_AFTER_S, Reply
from .messages import Message, Span


class Service(ABC):
    gap_s: ClassVar[float]
    """The least time from one message to the next."""
    query: ClassVar[dict[str, str]] = {}
    """Added to the address."""

    @abstractmethod
    def body(self, message: Message) -> dict[str, Any]:
        """In which no span's text can be read as markup or a mention."""

    @abstractmethod
    def fits(self, message: Message) -> bool: ...

    def understood(self, reply: Reply) -> Reply:
        """With what the service says only in the body put where HTTP would have it."""
        return reply


class Slack(Service):
    """An incoming webhook. Rich text is never parsed, whereas mrkdwn has no escape for `*`, `_` and `~`."""

    gap_s = 1

    def body(self, message: Message) -> dict[str, Any]:
        header = {"type": "header", "text": {"type": "plain_text", "text": message.title}}
        sections = (
            {"type": "rich_text_section", "elements": list(map(self._span, each))} for each in message.paragraphs
        )
        blocks = [header, *({"type": "rich_text", "elements": [section]} for section in sections)]
        return {"text": message.title, "blocks": blocks, "unfurl_links": False, "unfurl_media": False}

    def fits(self, message: Message) -> bool:
        # Slack also refuses blocks that are too long in all, at a size that it does not publish.
        return len(message.paragraphs) < 50 and len(orjson.dumps(self.body(message))) <= 12_000

    @staticmethod
    def _span(span: Span) -> dict[str, Any]:
        kind = {"type": "link", "url": span.url} if span.url else {"type": "text"}
        return kind | {"text": span.text} | ({"style": {"bold": True}} if span.bold else {})


class Teams(Service):
    """A Workflows webhook, which takes an Adaptive Card. A `TextRun` has no Markdown, unlike a `TextBlock`."""

    gap_s = 1

    def body(self, message: Message) -> dict[str, Any]:
        title = {"type": "TextBlock", "text": message.title, "size": "Medium", "weight": "Bolder", "wrap": True}
        blocks = ({"type": "RichTextBlock", "inlines": list(map(self._span, each))} for each in message.paragraphs)
        card = {"type": "AdaptiveCard", "version": "1.4", "body": [title, *blocks], "msteams": {"width": "Full"}}
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
        return {"type": "message", "attachments": [attachment]}

    def fits(self, message: Message) -> bool:
        return len(orjson.dumps(self.body(message))) <= 20_000  # of 28 KB, which includes what Teams adds

    def understood(self, reply: Reply) -> Reply:
        if reply.is_taken and (error := re.search(r"endpoint returned HTTP error (\d{3})", reply.body)):
            return reply._replace(status=int(error[1]), summary=f"HTTP {error[1]}")
        return reply

    @staticmethod
    def _span(span: Span) -> dict[str, Any]:
        # A zero-width space keeps {{DATE(...)}} from being run, and <at> from being taken for a mention.
        run = {"type": "TextRun", "text": re.sub("[{<]", "\\g<0>\u200b", span.text)}
        link = {"color": "Accent", "selectAction": {"type": "Action.OpenUrl", "url": span.url}} if span.url else {}
        return run | link | ({"weight": "Bolder"} if span.bold else {})


class _DiscordLimit(msgspec.Struct):
    retry_after: float


class Discord(Service):
    """A webhook, sent one embed, which holds twice as much as a plain message."""

    gap_s = 2
    query: ClassVar[dict[str, str]] = {"wait": "true"}  # or a message that was not saved gets no error

    def body(self, message: Message) -> dict[str, Any]:
        embed = {"title": message.title, "description": self._description(message)}
        return {"embeds": [embed], "allowed_mentions": {"parse": []}}

    def fits(self, message: Message) -> bool:
        return len(self._description(message).encode("utf-16-le")) // 2 <= 4096

    def understood(self, reply: Reply) -> Reply:
        if reply.status == 429:
            with suppress(msgspec.DecodeError):
                wait_s = min(msgspec.json.decode(reply.body, type=_DiscordLimit).retry_after, LONGEST_RETRY_AFTER_S)
                return reply._replace(retry_after_s=max(reply.retry_after_s, wait_s))
        return reply

    def _description(self, message: Message) -> str:
        return "\n".join("".join(map(self._span, each)) for each in message.paragraphs)

    @staticmethod
    def _span(span: Span) -> str:
        text = re.sub(r"[\\*_~`|<>\[\]@#:]", r"\\\g<0>", span.text)
        # The link stands beside the text, since escapes do not work inside a link's label.
        return (f"**{text}**" if span.bold else text) + (f" [link]({span.url})" if span.url else "")


SERVICES: dict[str, Service] = {"slack": Slack(), "teams": Teams(), "discord": Discord()}
