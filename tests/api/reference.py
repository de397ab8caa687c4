"""The API reference, as Markdown."""

from tests.api import names

_OPENING = """\
# API reference

`make api` writes this page from the signatures and docstrings. What is listed here is public and \
stays compatible, as do the commands, settings and routes in \
[the record](../tests/api/surface.txt). A module or name that starts with an underscore is private.

A class is shown with the arguments that build it. Those of a value type are also its read-only \
attributes. A default of `...` is worked out when the object is made."""

_NOTES = {
    "returned": "Functions return these. Read their attributes; there is nothing to import.",
    "hook": "Implement these with `hookimpl`, as [Loading](loading.md) shows.",
    "pytest": "pytest finds these once the core is installed.",
}
_WIDTH = 96


def render():
    topics = names.topics()
    links = (f"[{title}](#{title.lower().replace(' ', '-')})" for title, _, _ in topics)
    blocks = [_OPENING, " · ".join(links)]
    for title, home, declarations in topics:
        blocks += [f"## {title}", _NOTES.get(home, f"Import these from `{home}`.")]
        for declaration in declarations:
            blocks += _entry(declaration)
    return "\n\n".join(blocks) + "\n"


def _entry(declaration):
    yield f"### `{declaration.name}`"
    yield f"```pyi\n{_signature(declaration)}\n```"
    if declaration.bases:
        yield f"Extends {', '.join(f'`{base}`' for base in declaration.bases)}."
    yield declaration.doc
    shown = declaration.parameters is not None  # The signature has the fields, then.
    if members := [m for m in declaration.members if m.doc or not (m.is_field and shown)]:
        yield "\n".join(map(_member, members))


def _member(member):
    line = f"- `{_signature(member, width=None)}`"
    return f"{line}<br>{' '.join(member.doc.split())}" if member.doc else line


def _signature(declaration, width=_WIDTH):
    head = declaration.prefix + declaration.name
    if declaration.parameters is None:
        return head + declaration.suffix
    parts = _with_markers(declaration.parameters)
    line = f"{head}({', '.join(parts)}){declaration.suffix}"
    if width is None or len(line) <= width:
        return line
    return "\n".join([f"{head}(", *(f"    {part}," for part in parts), f"){declaration.suffix}"])


def _with_markers(parameters):
    starred = [each.text for each in parameters if each.text.startswith("*")]
    plain = [each for each in parameters if each.text not in starred]
    unnamed = [each.text for each in plain if not each.by_keyword]
    either = [each.text for each in plain if each.by_keyword and each.position]
    named = [each.text for each in plain if not each.position]
    rest = [text for text in starred if not text.startswith("**")]
    options = [text for text in starred if text.startswith("**")]
    return (
        unnamed + ["/"] * bool(unnamed) + either + (rest or ["*"] * bool(named)) + named + options
    )
