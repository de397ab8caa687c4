"""The changes to eliza.json that switch a plugin on or off. Every `id` here is normalised."""

from collections.abc import Iterator

from .._contracts.catalog import CLOUD_FLAG, CLOUD_PLUGIN
from .._contracts.ids import plugin_id
from .draft import Draft
from .keys import Key, value_at
from .values import parse_bool, to_text


def lift_vetoes(draft: Draft, id: str) -> None:
    """Undo all that the file says against a plugin, under any spelling of its id."""
    denied = value_at(draft.data, ("plugins", "deny")) or []
    for index in reversed(range(len(denied))):
        if plugin_id(denied[index]) == id:
            draft.unset(("plugins", "deny", index))
    for key in list(_switches(draft, id)):
        if parse_bool(to_text(value_at(draft.data, key))) is False:
            draft.set(key, True)


def set_entry(draft: Draft, id: str, *, enabled: bool) -> None:
    """Set `plugins.entries.<id>.enabled`, in the entry that is there if there is one."""
    entries = ("plugins", "entries")
    draft.set((*next(_named(draft, entries, id), (*entries, id)), "enabled"), enabled)


def _switches(draft: Draft, id: str) -> Iterator[Key]:
    for section in (("plugins", "entries"), (draft.config().connectors_key,), ("features",)):
        for key in _named(draft, section, id):
            yield from (key, (*key, "enabled"))
    if id == CLOUD_PLUGIN:
        yield from (("cloud", "enabled"), ("env", CLOUD_FLAG), ("env", "vars", CLOUD_FLAG))


def _named(draft: Draft, section: Key, id: str) -> Iterator[Key]:
    names = value_at(draft.data, section) or ()
    return ((*section, name) for name in names if plugin_id(name) == id)
