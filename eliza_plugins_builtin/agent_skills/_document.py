"""A SKILL.md: front matter between two `---` lines, then Markdown.

People write prose after `description:`, which YAML refuses at a colon and cuts short at ` #`.
So entries that hold prose are read here, as written, and YAML gets only what is left. For most
skills nothing is left, and the parser is never imported.
"""

import re
import textwrap
from typing import NamedTuple

from ._files import SkillError

_MAX_FRONT_MATTER = 32_000
_MAX_DESCRIPTION = 1024
_TEXT_KEYS = ("name", "description")

_OPENING = re.compile(r"\s*---+[^\S\n]*\n")
_CLOSING = re.compile(r"^(---+|\.\.\.)[^\S\n]*$", re.MULTILINE)
_DEBRIS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\xa0\u2028\u2029\ufffe\uffff]")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_ENTRY = re.compile(r"^([\w-]+)[ \t]*:(.*(?:\n+[^\S\n].*)*)", re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_YAML_VALUE = re.compile(
    r"""
      ( "([^"\\]|\\[\s"\\/nrt]|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8})*" | '([^']|'')*' )(\s+\#.*)*+\Z
    | [|>][-+0-9]*[ \t]*(\#.*)?$            # A block of text
    | &\w | \*[\w-]+\Z | !! | \#\s          # An anchor, an alias, a tag, a comment
    | "[^"]*\Z | '[^']*\Z                   # Left open, which is for YAML to report
    | \[[^\]]*\Z | \{[^}]*\Z
    """,
    re.VERBOSE | re.MULTILINE | re.ASCII,
)
_TRIPS_YAML = re.compile(r""":(\s|$)|\s#|^[\[\]{}"'*&!|>%@`#,]|^[-?]\s""")


class Document(NamedTuple):
    name: str
    description: str
    metadata: object
    for_model: bool
    for_user: bool
    body: str
    warnings: tuple[str, ...]


def parse_document(text: str) -> Document:
    """Read the text of a SKILL.md. Raises `SkillError`."""
    front, body = _split(_COLOUR_CODE.sub("", text))
    warnings: list[str] = []
    fields = _read_fields(front, warnings)
    name, description = (_text(fields, key) for key in _TEXT_KEYS)
    if not description:
        raise SkillError(
            "the front matter has no description",
            remedy='Add a line "description: ...", not indented.',
            line=1,
        )
    if len(description) > _MAX_DESCRIPTION:
        warnings.append(f"the description is cut to {_MAX_DESCRIPTION} characters")
    return Document(
        name=name,
        description=description[:_MAX_DESCRIPTION],
        metadata=fields.get("metadata"),
        for_model=not flag(fields.get("disable-model-invocation"), default=False),
        for_user=flag(fields.get("user-invocable"), default=True),
        body=body,
        warnings=tuple(warnings),
    )


def _split(text: str) -> tuple[str, str]:
    """Return the front matter, on the lines that it has in the file, and the body."""
    if text.lstrip().startswith("```"):
        raise SkillError("the file begins with a code fence", remedy="Remove the fence.", line=1)
    if not (opening := _OPENING.match(text)):
        raise SkillError(
            "there is no front matter" if text.strip() else "the file is empty",
            remedy="Begin with a line of ---, a name, a description and another line of ---.",
            line=1,
        )
    line = opening[0].count("\n")
    if not (closing := _CLOSING.search(text, opening.end())):
        raise SkillError(
            "the front matter is never closed", remedy="End it with a line of ---.", line=line
        )
    if closing.start() > _MAX_FRONT_MATTER:
        raise SkillError(
            f"the front matter is longer than {_MAX_FRONT_MATTER} characters",
            remedy="Move the bulk of it into the body.",
            line=line,
        )
    # YAML refuses tabs as indentation, and the debris that copying and recoding leave behind.
    front = _DEBRIS.sub(" ", text[opening.end() : closing.start()]).expandtabs(2)
    return "\n" * line + textwrap.dedent(front), text[closing.end() :].strip()


def _read_fields(front: str, warnings: list[str]) -> dict[str, object]:
    fields: dict[str, object] = {}
    seen: set[str] = set()

    def take_prose(entry: re.Match[str]) -> str:
        key, value = entry[1].lower(), entry[2].strip()
        if key in _TEXT_KEYS and key in seen:
            raise SkillError(f"{key} is given twice", remedy="Keep one.", line=_line_of(entry))
        seen.add(key)
        is_nested = key not in _TEXT_KEYS and not entry[2].partition("\n")[0].strip()
        if key == "metadata" or is_nested or _YAML_VALUE.match(value):
            return f"{key}: {entry[2]}"
        if key in _TEXT_KEYS and _TRIPS_YAML.search(value):
            warnings.append(
                f"line {_line_of(entry)}: the {key} was taken as written, which other programs "
                "may not do. Quote it as YAML asks."
            )
        is_quoted = value.startswith(("'", '"')) and value.endswith(value[0])
        fields[key] = value[1:-1] if is_quoted else value
        return f"{key}:" + "\n" * entry[0].count("\n")

    rest = _ENTRY.sub(take_prose, front)
    if set(_COMMENT.sub("", rest).split()) <= {f"{key}:" for key in fields}:
        return fields

    from ._yaml import parse_yaml

    parsed = parse_yaml(rest)
    return (parsed if isinstance(parsed, dict) else {}) | fields


def _line_of(entry: re.Match[str]) -> int:
    return entry.string.count("\n", 0, entry.start()) + 1


def _text(fields: dict[str, object], key: str) -> str:
    value = fields.get(key)
    return one_line(value) if isinstance(value, str) else ""


def flag(value: object, *, default: bool) -> bool:
    """Read YAML's true or false, which reaches us as text, perhaps with a comment."""
    word = value.partition("#")[0].strip().lower() if isinstance(value, str) else ""
    return word in ("true", "yes", "on", "1") if word else default


def one_line(text: str) -> str:
    """Fold `text` into a line that can be printed and encoded."""
    # JSON writers escape an emoji as two surrogates, and YAML leaves them apart.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return " ".join(_DEBRIS.sub(" ", text).split())
