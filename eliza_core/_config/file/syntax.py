"""Where each key, value and comma stands in a text that is known to be valid JSON5."""

import re
from collections.abc import Iterator

from attrs import define, field

_TOKEN = r"""(?sx)
      (?P<comment> //[^\r\n\u2028\u2029]* | /\*.*?\*/ )
    | (?P<word> "(?:[^"\\]|\\.)*+" | '(?:[^'\\]|\\.)*+' | [^\s\ufeff{}\[\]:,"'/]+ )
    | [{}\[\]:,]
"""


@define(kw_only=True)
class Node:
    """The value at `text[start:end]`. In an object, `key` is its key as written.

    `first` is where the key starts, else the value, and `comma` where the comma after it is.
    """

    first: int
    start: int
    end: int
    key: str = ""
    comma: int | None = None
    children: list["Node"] = field(factory=list)


def tokens(text: str) -> Iterator[re.Match[str]]:
    """Yield all but the space. A key or a plain value matches the group `word`."""
    return re.finditer(_TOKEN, text)


def outline(text: str) -> Node | None:
    """Return the top value, or None if there is nothing but space and comments."""
    document = Node(first=0, start=0, end=len(text))
    open_nodes = [document]
    key: Node | None = None
    for token in tokens(text):
        siblings = open_nodes[-1].children
        if token[0] == ":":
            key = siblings.pop()
        elif token[0] == ",":
            siblings[-1].comma = token.start()
        elif token[0] in ("}", "]"):
            open_nodes.pop().end = token.end()
        elif not token["comment"]:
            node = Node(first=token.start(), start=token.start(), end=token.end())
            if key:
                node.first, node.key, key = key.start, text[key.start : key.end], None
            siblings.append(node)
            if not token["word"]:
                open_nodes.append(node)
    return document.children[0] if document.children else None
