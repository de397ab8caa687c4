"""YAML as text, lists and mappings. Slow to import, so it is imported only on need."""

from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from ._files import SkillError

_MAX_NESTING = 64
_REMEDY = "Check the indentation, the quotes and the brackets."


def parse_yaml(text: str) -> object:
    """Parse `text`, leaving every scalar as it is written. Raises `SkillError`.

    Tags are ignored, so nothing is constructed. An alias is the same object again, so a file
    cannot grow in memory; a caller must not walk or print the whole result.
    """
    try:
        return _build(text)
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        # The parser lets the last three out for a wild escape or %YAML directive.
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
        raise SkillError(f"this is not YAML: {problem}", remedy=_REMEDY, line=line + 1) from error


def _build(text: str) -> object:
    anchors: dict[str | None, object] = {}
    document: list[object] = []
    open_: list[tuple[Any, list[Any]]] = [(None, document)]
    for event in YAML(typ="base", pure=True).parse(text):
        line = event.start_mark.line + 1
        if isinstance(event, events.CollectionStartEvent):
            if len(open_) > _MAX_NESTING:
                raise SkillError(f"values are nested more than {_MAX_NESTING} deep", line=line)
            open_.append((event, []))
        elif isinstance(event, events.CollectionEndEvent):
            start, items = open_.pop()
            is_list = isinstance(start, events.SequenceStartEvent)
            anchors[start.anchor] = items if is_list else _mapping(items)
            open_[-1][1].append(anchors[start.anchor])
        elif isinstance(event, events.ScalarEvent):
            anchors[event.anchor] = event.value
            open_[-1][1].append(event.value)
        elif isinstance(event, events.AliasEvent):
            if event.anchor not in anchors:
                raise SkillError(f"*{event.anchor} refers to nothing", remedy=_REMEDY, line=line)
            open_[-1][1].append(anchors[event.anchor])
    return document[0] if document else {}


def _mapping(items: list[object]) -> dict[str, object]:
    pairs = zip(items[::2], items[1::2], strict=True)
    return {key: value for key, value in pairs if isinstance(key, str)}
