"""What a connector hands to the kit, and gets from it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

from attrs import asdict, field, frozen


@frozen(kw_only=True)
class RemoteFile:
    """An attachment that is still at the service. `ref` is whatever `download` needs."""

    ref: str
    media_type: str = "application/octet-stream"
    name: str = ""
    size: int | None = None


@frozen(kw_only=True)
class Incoming:
    """A message from the service.

    `id` is the same on every delivery and unique in its `room`. The room has its own history
    and must tell `send` where to write: a thread is a room. `group` is the id of the chat that a
    thread belongs to, for `groupAllowFrom`. `mentioned` also covers a reply to the agent.
    `anonymous` says that `user` names no one person, as when someone writes in a group's name:
    such a sender is never an owner. `context`, plain JSON, comes back with the reply.
    """

    id: str
    room: str
    user: str
    text: str = field(default="", repr=False)
    user_name: str = ""
    is_group: bool = False
    group: str = ""
    mentioned: bool = False
    anonymous: bool = False
    files: Sequence[RemoteFile] = ()
    context: Mapping[str, Any] = field(factory=dict)

    def _dump(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def _load(cls, payload: str) -> Self:
        fields = json.loads(payload)
        return cls(**fields | {"files": [RemoteFile(**file) for file in fields["files"]]})


@frozen(kw_only=True)
class Outgoing:
    """One message to send, short enough for the service. `part` counts from 0 within a reply.

    `id` is 32 hex digits and the same on every try: give it to a service that can drop repeats.
    `markup` is what `compose` gave with the text. `context` is that of the message being answered.
    """

    id: str
    room: str
    text: str = field(repr=False)
    markup: Any = field(default=None, repr=False)
    part: int = 0
    context: Mapping[str, Any] = field(factory=dict)
