"""Who may talk to the agent. Nobody, until the owner says otherwise."""

from collections.abc import Callable, Iterator
from enum import Enum, StrEnum, auto
from typing import Any, NamedTuple

from .._contracts.runtime import Runtime
from .._contracts.setting import Setting
from ._values import Incoming

_LONGEST_NAME = 32
"""A longer entry is not quoted, for it may be a key that was pasted in the wrong place."""


class Policy(StrEnum):
    ALLOWLIST = "allowlist"
    PAIRING = "pairing"
    """Upstream's default. Here it is the allow list: a stranger is told which id to have added."""
    OPEN = "open"
    DISABLED = "disabled"


class Standing(Enum):
    OWNER = auto()
    GUEST = auto()
    STRANGER = auto()
    SHUT_OUT = auto()


class _Settings(NamedTuple):
    allow_from: Setting[list[str]]
    group_allow_from: Setting[list[str]]
    dm_policy: Setting[Policy]
    group_policy: Setting[Policy]


def _settings(source: str) -> _Settings:
    prefix = source.upper().replace("-", "_")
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
    )


def access_settings(source: str) -> list[Setting[Any]]:
    """Return the four access settings of the connector `source`, for its plugin to declare."""
    return list(_settings(source))


def useless_entries(runtime: Runtime, source: str, is_id: Callable[..., bool]) -> Iterator[str]:
    """Yield a phrase that points at each entry of the allow lists which is not an id."""
    settings = _settings(source)
    for setting, group in ((settings.allow_from, False), (settings.group_allow_from, True)):
        for place, entry in enumerate(runtime.get_setting(setting), 1):
            if entry != "*" and not is_id(entry, group=group):
                which = f"entry {place} of" if len(entry) > _LONGEST_NAME else f"{entry} in"
                yield f"{which} {setting.key}"


class Access:
    def __init__(
        self, read: Callable[[Setting[Any]], Any], source: str, normalize: Callable[[str], str]
    ) -> None:
        settings = _settings(source)
        self.owners_key = settings.allow_from.key
        self._normalize = normalize
        self._owners = self._ids(read(settings.allow_from))
        self._in_groups = self._ids(read(settings.group_allow_from))
        self._dm_policy: Policy = read(settings.dm_policy)
        self._group_policy: Policy = read(settings.group_policy)

    def _ids(self, written: list[str]) -> set[str]:
        return {id_ if id_ == "*" else self._normalize(id_) for id_ in written}

    @property
    def admits_nobody(self) -> bool:
        is_open = Policy.OPEN in (self._dm_policy, self._group_policy)
        return not (is_open or self._owners or self._in_groups)

    def standing(self, incoming: Incoming) -> Standing:
        """`*` in a list lets everyone in, but makes nobody an owner."""
        policy = self._group_policy if incoming.is_group else self._dm_policy
        user = self._normalize(incoming.user)
        if policy is Policy.DISABLED:
            return Standing.SHUT_OUT
        if user != "*" and user in self._owners and not incoming.anonymous:
            return Standing.OWNER
        if policy is Policy.OPEN:
            return Standing.GUEST
        if incoming.is_group:
            names = {"*", user, self._normalize(incoming.group or incoming.room)}
            return Standing.GUEST if names & self._in_groups else Standing.STRANGER
        return Standing.GUEST if "*" in self._owners else Standing.STRANGER
