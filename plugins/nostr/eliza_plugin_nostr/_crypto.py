"""Keys, signatures and encryption: all that nostr-sdk does for us. It is slow to import."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import nostr_sdk as sdk  # type: ignore[import-untyped]
from attrs import fields_dict

from eliza_core import PermanentError

from ._events import Event, ForgedError, Json, Kind, Tags
from ._settings import PRIVATE_KEY


class Identity:
    """The agent's key pair. `pubkey` is in hex."""

    def __init__(self, private_key: str) -> None:
        try:
            self._keys = sdk.Keys.parse(private_key.strip())
        except sdk.NostrSdkError:
            raise PermanentError(
                "the private key is not valid",
                remedy=f"Set {PRIVATE_KEY.key} to an nsec1... key, or to 64 hex digits.",
            ) from None
        self.pubkey: str = self._keys.public_key().to_hex()

    def secret_spellings(self) -> list[str]:
        """Return the private key as hex and as nsec, each in both cases."""
        secret = self._keys.secret_key()
        spellings = [secret.to_hex(), secret.to_bech32()]
        return [*spellings, *map(str.upper, spellings)]

    def sign(self, kind: Kind, content: str, tags: Tags, at: int) -> Json:
        return _plain(self._keys.sign_event(_unsigned(self.pubkey, kind, content, tags, at)))

    def wrap(self, receiver: str, content: str, tags: Tags, at: int) -> Json:
        """Seal a private message, and wrap it under a key that is used once (NIP-17)."""
        rumor = _unsigned(self.pubkey, Kind.MESSAGE, content, tags, at)
        return _plain(sdk.nip59_make_gift_wrap(self._keys, sdk.PublicKey.parse(receiver), rumor))

    def unwrap(self, wrap: Event) -> Event:
        """Return the message in a gift wrap. It is unsigned: the seal vouches for its author."""
        with _reading("the gift wrap"):
            seal = verify(json.loads(self._decrypt(wrap)))
            if seal.kind != Kind.SEAL:
                raise ForgedError("the gift wrap holds no seal")
            rumor = json.loads(self._decrypt(seal))
            if rumor["pubkey"] != seal.pubkey:
                raise ForgedError("the message names another author than its seal")
            # Built anew, because nothing has checked the id that it came with.
            parts = rumor["kind"], rumor["content"], rumor["tags"], rumor["created_at"]
            return _event(_plain(_unsigned(seal.pubkey, *parts)))

    def _decrypt(self, event: Event) -> str:
        return str(self._keys.nip44_decrypt(sdk.PublicKey.parse(event.pubkey), event.content))


def verify(raw: object) -> Event:
    """Return what a relay sent as an event, if its id and signature are right."""
    with _reading("the event"):
        event = sdk.Event.from_json(json.dumps(raw))
        if not event.verify():
            raise ForgedError("the signature or the id is wrong")
        return _event(_plain(event))


def parse_key(written: str) -> str | None:
    """Return the hex of a public key that is written as hex, npub or nprofile."""
    written = _bare(written)
    with suppress(sdk.NostrSdkError):
        if written.startswith("nprofile1"):
            return str(sdk.Nip19Profile.from_bech32(written).public_key().to_hex())
        return str(sdk.PublicKey.parse(written).to_hex())
    return None


def parse_note(written: str) -> str | None:
    """Return the hex of an event's id that is written as note or nevent."""
    written = _bare(written)
    with suppress(sdk.NostrSdkError):
        if written.startswith("nevent1"):
            return str(sdk.Nip19Event.from_bech32(written).event_id().to_hex())
        if written.startswith("note1"):
            return str(sdk.EventId.parse(written).to_hex())
    return None


def npub(key: str) -> str:
    return str(sdk.PublicKey.parse(key).to_bech32())


def note(event_id: str) -> str:
    return str(sdk.EventId.parse(event_id).to_bech32())


def canonical(written: str) -> str | None:
    """Spell a person as npub and a thread as note.

    Hex is always a person. Were both kept as hex, a stranger could name an allowed person's key
    as the root of a thread, and be let in as part of that group.
    """
    if event_id := parse_note(written):
        return note(event_id)
    key = parse_key(written)
    return npub(key) if key else None


def _bare(written: str) -> str:
    return written.encode("ascii", "replace").decode().strip().lower().removeprefix("nostr:")


def _unsigned(pubkey: str, kind: int, content: str, tags: Tags, at: int) -> sdk.UnsignedEvent:
    fields = {"pubkey": pubkey, "kind": kind, "content": content, "tags": tags, "created_at": at}
    return sdk.UnsignedEvent.from_json(json.dumps(fields)).ensure_id()


def _plain(event: sdk.Event | sdk.UnsignedEvent) -> Json:
    return dict(json.loads(event.as_json()))


def _event(fields: Json) -> Event:
    return Event(**{name: fields[name] for name in fields_dict(Event)})


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (sdk.NostrSdkError, ValueError, TypeError, KeyError, RecursionError):
        # The cause is left out, since it may quote a private message.
        raise ForgedError(f"{what} is malformed") from None
