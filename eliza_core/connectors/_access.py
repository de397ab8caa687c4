"""Who may talk to the agent. Nobody, until the owner says otherwise."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, StrEnum, auto
from itertools import compress
from typing import Any, NamedTuple

from .._contracts.reports import Notice
from .._contracts.setting import Setting
from ._groups import GroupRules
from ._values import Incoming

_MAX_QUOTED_ENTRY = 32
"""A longer entry is not quoted, for it may be a key that was pasted in the wrong place."""


class Policy(StrEnum):
    ALLOWLIST = "allowlist"
    PAIRING = "pairing"
    """Upstream's default. Here it is the allow list: a stranger is told which id to have added."""
    OPEN = "open"
    DISABLED = "disabled"


class AccessLevel(Enum):
    OWNER = auto()
    GUEST = auto()
    STRANGER = auto()
    BLOCKED = auto()


class _Settings(NamedTuple):
    allow_from: Setting[list[str]]
    group_allow_from: Setting[list[str]]
    dm_policy: Setting[Policy]
    group_policy: Setting[Policy]
    guests: Setting[list[str]]
    group_rules: Setting[str | None]


def _settings(source: str) -> _Settings:
    prefix = setting_prefix(source)
    policies = "allowlist, open or disabled."
    return _Settings(
        Setting(f"{prefix}_ALLOW_FROM", default=list[str](), description="The owners' ids."),
        Setting(
            f"{prefix}_GROUP_ALLOW_FROM",
            default=list[str](),
            description="Ids of further users, or of whole groups, that are heard in groups.",
        ),
        Setting(
            f"{prefix}_DM_POLICY", default=Policy.ALLOWLIST, description=f"Private: {policies}"
        ),
        Setting(
            f"{prefix}_GROUP_POLICY", default=Policy.ALLOWLIST, description=f"Groups: {policies}"
        ),
        Setting(
            f"{prefix}_GUESTS",
            default=list[str](),
            description="Ids of those who may write in private without being owners.",
        ),
        Setting(
            f"{prefix}_GROUP_PERMISSIONS",
            description="`enabled` and `requireMention` by group id: the file's `groups`, as JSON.",
        ),
    )


def access_settings(
    source: str, *, guests: bool = False, group_rules: bool = False
) -> list[Setting[Any]]:
    """Return the four access settings of the connector `source`, for its plugin to declare.

    `guests` adds the list of guests, and `group_rules` the rules for single groups. Those two
    are obeyed even if undeclared.
    """
    settings = _settings(source)
    optional = compress([settings.guests, settings.group_rules], [guests, group_rules])
    return [*settings[:4], *optional]


def setting_prefix(source: str) -> str:
    return source.upper().replace("-", "_")


class Access:
    def __init__(
        self,
        read: Callable[[Setting[Any]], Any],
        source: str,
        normalize: Callable[[str], str],
        declared: Sequence[Setting[Any]],
    ) -> None:
        settings = self._settings = _settings(source)
        self.owners_key = settings.allow_from.key
        self._read = read
        self._source = source
        self._normalize = normalize
        self._owners = self._ids(read(settings.allow_from))
        self._guests = self._ids(read(settings.guests))
        self._in_groups = self._ids(read(settings.group_allow_from))
        self._dm_policy = Policy(read(settings.dm_policy))
        self._group_policy = Policy(read(settings.group_policy))
        # A connector may have a `groups` setting of its own, such as a list of those to join.
        is_shared = any(each.key == f"{setting_prefix(source)}_GROUPS" for each in declared)
        self._rules = GroupRules(read(settings.group_rules), normalize, is_shared=is_shared)

    def _ids(self, written: list[str]) -> set[str]:
        return {id_ if id_ == "*" else self._normalize(id_) for id_ in written} - {""}

    @property
    def _admits_nobody(self) -> bool:
        """Whether the lists are empty, and no policy makes up for that."""
        is_open = Policy.OPEN in (self._dm_policy, self._group_policy)
        has_guests = self._in_groups and self._group_policy is not Policy.DISABLED
        return not (is_open or self._owners or self._guests or has_guests)

    def level(self, incoming: Incoming) -> AccessLevel:
        """`*` in a list lets everyone in, but makes nobody an owner."""
        policy = self._group_policy if incoming.is_group else self._dm_policy
        user = self._normalize(incoming.user)
        places = self._places(incoming)
        if policy is Policy.DISABLED or (incoming.is_group and not self._rules.is_enabled(places)):
            return AccessLevel.BLOCKED
        if user != "*" and user in self._owners and not incoming.anonymous:
            return AccessLevel.OWNER
        if policy is Policy.OPEN:
            return AccessLevel.GUEST
        if incoming.is_group:
            is_guest = bool({"*", user, *places} & self._in_groups)
        else:
            is_listed = user in self._guests and not incoming.anonymous
            is_guest = is_listed or "*" in self._owners or "*" in self._guests
        return AccessLevel.GUEST if is_guest else AccessLevel.STRANGER

    def lacks_mention(self, incoming: Incoming) -> bool:
        """Say whether the rule of its group turns the message away, whoever has sent it."""
        return not incoming._is_addressed and self._rules.requires_mention(self._places(incoming))

    def _places(self, incoming: Incoming) -> list[str]:
        ids = (incoming.group or incoming.room, *incoming.within) if incoming.is_group else ()
        return [self._normalize(id_) for id_ in ids]

    def notice(self, stranger: Incoming) -> str:
        """Return what a stranger is told, which the owner is likely to act on word for word."""
        ask = f"This agent is private. Ask its owner to add your id, {stranger.user}, to"
        replaces = "Set as a variable, it replaces the list in eliza.json."
        settings = self._settings
        if self._owners - {"*"}:
            guests = settings.group_allow_from if stranger.is_group else settings.guests
            return f"{ask} {guests.key}, the list of guests. {replaces}"
        owners = "All on that list are owners, who may run any action."
        in_groups = f" For a guest in groups, {settings.group_allow_from.key} is enough."
        return f"{ask} {self.owners_key}. {owners} {replaces}{in_groups * stranger.is_group}"

    def warnings(self, is_id: Callable[..., bool], id_help: str) -> Iterator[Notice]:
        """Yield a notice for each setting that will not do what was meant."""
        settings, read = self._settings, self._read
        if self._dm_policy is self._group_policy is Policy.DISABLED:
            keys = f"{settings.dm_policy.key} and {settings.group_policy.key}"
            yield Notice(f"nobody may talk to it, since {keys} are both disabled.")
        elif self._admits_nobody:
            yield Notice(f"nobody may talk to it yet: put your id in {self.owners_key}.", id_help)
        for setting in (settings.allow_from, settings.guests, settings.group_allow_from):
            group = setting is settings.group_allow_from
            for place, entry in enumerate(read(setting), 1):
                if entry != "*" and not is_id(entry, group=group):
                    which = f"entry {place} of" if len(entry) > _MAX_QUOTED_ENTRY else f"{entry} in"
                    problem = f"{which} {setting.key} lets nobody in, since it is not an id."
                    yield Notice(problem, id_help)
        where = f"connectors.{self._source}.groups ({settings.group_rules.key})"
        yield from (Notice(f"{where}: {problem}.") for problem in self._rules.problems)
        for id_ in self._rules.written:
            if id_ != "*" and not is_id(id_, group=True):
                yield Notice(f"{where}: the rule for {id_} holds nowhere, since that is not an id.")
