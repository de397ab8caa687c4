"""Markdown as Telegram takes it: plain text, and entities that say which stretch has a style."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from attrs import define
from markdown_it.tree import SyntaxTreeNode

from eliza_core.connectors import parse_markdown, utf16_length

_Entity = dict[str, Any]

_MAX_ENTITIES = 100
"""Telegram drops the rest of a message's entities without a word."""
_MAX_URL = 2_048
"""A link's address, like a code block's language, is repeated in each message that it spans."""
_EMPHASIS = {"strong": "bold", "em": "italic", "s": "strikethrough"}
_WEB_ADDRESS = re.compile(r"(?i)https?://[\w-]+(\.[\w-]+)+(:\d+)?([/?#]|$)")


def as_messages(
    markdown: str, split: Callable[[str], list[str]]
) -> Iterator[tuple[str, list[_Entity] | None]]:
    """Yield the text and the entities of each message of a reply."""
    text, entities = render(markdown)
    end = 0
    for part in split(text):
        start, end = end, end + utf16_length(part)
        rest, inside = part, clip(entities, start, end)
        while len(inside) > _MAX_ENTITIES:
            head = _before(rest, inside[_MAX_ENTITIES]["offset"])
            yield head, clip(inside, 0, utf16_length(head))
            rest, inside = rest[len(head) :], clip(inside, utf16_length(head), end)
        yield rest, inside or None


def _before(text: str, offset: int) -> str:
    """Return `text` up to `offset` in UTF-16 units, or to the end of a line shortly before."""
    units = text.encode("utf-16-le", "surrogatepass")[: 2 * offset]
    head = units.decode("utf-16-le", "surrogatepass")
    return head[: head.rfind("\n", len(head) // 2) + 1] or head


def render(markdown: str) -> tuple[str, list[_Entity]]:
    """Return the text to show and its entities, which count in UTF-16 units."""
    if (tokens := parse_markdown(markdown)) is None:
        return markdown, []
    page = _Page(re.split(r"\r\n?|\n", markdown))
    page.blocks(SyntaxTreeNode(tokens).children, "\n\n")
    text = "".join(page.pieces)
    return (text, page.entities) if text.strip() else (markdown, [])


def clip(entities: Sequence[_Entity], start: int, end: int) -> list[_Entity]:
    """Return the entities of the stretch from `start` to `end`, counted from its start."""
    clipped = []
    for entity in entities:
        if entity["offset"] >= end:
            break
        if (last := entity["offset"] + entity["length"]) > start:
            first = max(entity["offset"], start)
            clipped.append(entity | {"offset": first - start, "length": min(last, end) - first})
    return clipped


@define
class _Style:
    fields: _Entity
    latest: _Entity | None = None


class _Page:
    def __init__(self, source: list[str]) -> None:
        self.pieces: list[str] = []
        self.entities: list[_Entity] = []
        self._source = source
        self._length = 0
        self._styles: dict[str, _Style] = {}
        self._indent = ""

    def blocks(self, nodes: Sequence[SyntaxTreeNode], gap: str) -> None:
        for number, node in enumerate(nodes):
            if number:
                self._write(gap + self._indent)
            self._node(node)

    def _node(self, node: SyntaxTreeNode) -> None:
        match node.type:
            case "text":
                self._write(node.content)
            case "softbreak" | "hardbreak":
                self._write("\n" + self._indent)
            case "hr":
                self._write("———")
            case "code_inline":
                self._code(node.content, "code")
            case "fence" | "code_block":
                self._code_block(node.info.strip(), node.content.removesuffix("\n"))
            case "table":
                self._code("\n".join(self._source[slice(*node.map or (0, 0))]), "pre")
            case "heading":
                with self._style("bold"):
                    self.blocks(node.children, "")
            case "blockquote":
                with self._style("blockquote"):
                    self.blocks(node.children, "\n\n")
            case "bullet_list" | "ordered_list":
                self.blocks(node.children, "\n")
            case "list_item":
                self._item(node)
            case "link" | "image":
                self._link(node)
            case "strong" | "em" | "s":
                self._emphasis(node)
            case _:
                self._inline(node)

    def _inline(self, node: SyntaxTreeNode) -> None:
        for child in node.children:
            self._node(child)

    def _item(self, node: SyntaxTreeNode) -> None:
        self._write(f"{node.info}{node.markup} " if node.info else "• ")
        outer, self._indent = self._indent, self._indent + "   "
        self.blocks(node.children, "\n")
        self._indent = outer

    def _emphasis(self, node: SyntaxTreeNode) -> None:
        before = self.pieces[-1][-1] if self.pieces else ""
        # In a chat, __init__ is a name and 2*3*4 a product.
        if node.markup == "__" or (before.isascii() and before.isalnum()):
            self._write(node.markup)
            self._inline(node)
            self._write(node.markup)
        else:
            with self._style(_EMPHASIS[node.type]):
                self._inline(node)

    def _link(self, node: SyntaxTreeNode) -> None:
        url, start = str(node.attrs.get("href") or node.attrs.get("src") or ""), self._length
        if len(url) <= _MAX_URL and _WEB_ADDRESS.match(url):
            with self._style("text_link", url=url):
                self._inline(node)
        else:
            self._inline(node)
            if url and self._length > start and node.markup != "autolink":
                self._write(f" ({url})")
        if self._length == start:
            self._write(url)

    def _code_block(self, info: str, code: str) -> None:
        if code and re.fullmatch(r"[\w#+.-]{1,64}", info):
            self._code(code, "pre", language=info)
        else:
            # Whatever else follows the opening fence is text, and must not get lost.
            self._code("\n".join(filter(None, (info, code))), "pre")

    def _code(self, text: str, kind: str, **fields: str) -> None:
        """Write code. Telegram lets it share its stretch with neither emphasis nor a link."""
        outer = self._styles
        if "text_link" in outer:
            self._write(text)
            return
        self._styles = {name: style for name, style in outer.items() if name == "blockquote"}
        with self._style(kind, **fields):
            self._write(text)
        self._styles = outer

    @contextmanager
    def _style(self, kind: str, **fields: str) -> Iterator[None]:
        outer = self._styles
        if kind not in outer:
            self._styles = outer | {kind: _Style({"type": kind, **fields})}
        yield
        self._styles = outer

    def _write(self, text: str) -> None:
        if not text:
            return
        length = utf16_length(text)
        for style in self._styles.values():
            entity = style.latest
            if entity is None or entity["offset"] + entity["length"] < self._length:
                entity = style.latest = style.fields | {"offset": self._length, "length": 0}
                self.entities.append(entity)
            entity["length"] += length
        self.pieces.append(text)
        self._length += length
