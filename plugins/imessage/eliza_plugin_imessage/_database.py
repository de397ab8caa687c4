"""Reading chat.db, in which the Messages app keeps every conversation."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import anyio.to_thread
from attrs import field, frozen

from eliza_core import PermanentError
from eliza_core.connectors import RemoteFile, RetryLaterError, UndeliverableError

from ._settings import DB_PATH, normalize

_APPLE_EPOCH = 978_307_200
_GROUP_STYLE = 43
_PERMANENT = ("SQLITE_CANTOPEN", "SQLITE_AUTH", "SQLITE_PERM", "SQLITE_NOTADB", "SQLITE_ERROR")
_TEXT_START = b"\x84\x01+"
_LENGTH_BYTES = {b"\x81": 2, b"\x82": 4}
_MENTION = b"__kIMMentionConfirmedMention"

# Types 2 and 3 are messages of apps; higher ones are tapbacks and stickers on a message.
_MESSAGES = """
SELECT m.ROWID AS number, m.guid, m.text, m.attributedBody, m.date, m.service,
       m.cache_has_attachments, m.balloon_bundle_id, handle.id AS sender,
       coalesce(nullif(m.destination_caller_id, ''), chat.last_addressed_handle) AS recipient,
       chat.chat_identifier, chat.style,
       quoted.text AS quoted_text, quoted.attributedBody AS quoted_body,
       quoted.is_from_me AS quotes_me
FROM message AS m
LEFT JOIN handle ON handle.ROWID = m.handle_id
LEFT JOIN chat_message_join AS link ON link.message_id = m.ROWID
LEFT JOIN chat ON chat.ROWID = link.chat_id
LEFT JOIN message AS quoted ON quoted.guid = m.thread_originator_guid
WHERE m.ROWID > ? AND m.ROWID <= ?
  AND NOT m.is_from_me AND m.item_type = 0 AND coalesce(m.associated_message_type, 0) < 1000
ORDER BY m.ROWID
"""
_FILES = """
SELECT file.guid, file.transfer_name, file.mime_type, file.total_bytes, file.hide_attachment
FROM message_attachment_join AS link JOIN attachment AS file ON file.ROWID = link.attachment_id
WHERE link.message_id = ? ORDER BY file.ROWID
"""


@frozen(kw_only=True)
class Row:
    """A message that the Mac has received.

    Messages links it to its chat and its files in later writes, until which it is not complete.
    """

    guid: str
    sent_at: float
    service: str
    sender: str
    recipient: str
    chat: str
    is_group: bool
    text: str = field(repr=False)
    quote: str = field(repr=False)
    addresses_me: bool
    is_from_app: bool
    files: Sequence[RemoteFile]
    is_complete: bool


def read_text(text: str | None, body: bytes | None) -> str:
    """Return a message's words, without the placeholders of its files.

    Often they are only in `body`, an archived NSAttributedString, whose first string they are.
    """
    if not text and body:
        rest = body.partition(b"NSString")[2].partition(_TEXT_START)[2]
        width = _LENGTH_BYTES.get(rest[:1], 0)
        length = int.from_bytes(rest[1 : 1 + width] if width else rest[:1], "little")
        text = rest[1 + width :][:length].decode(errors="replace")
    return (text or "").replace("\ufffc", "").strip()


class Database:
    """chat.db at `path`, as the address `account` sees it. It is opened for reading only."""

    def __init__(self, path: Path, account: str) -> None:
        self._path = path.expanduser().resolve()
        self._account = account
        self.folder = self._path.parent

    async def newest(self) -> int:
        """Return the highest number that a message has had, even if that one is deleted."""
        rows = await self._query("SELECT seq FROM sqlite_sequence WHERE name = 'message'")
        return int(rows[0]["seq"]) if rows else 0

    async def received(self, after: int, last: int) -> list[Row]:
        return [await self._read(row) for row in await self._query(_MESSAGES, after, last)]

    async def group_guid(self, room: str) -> str | None:
        """Return what AppleScript calls a group, which differs between releases of macOS."""
        rows = await self._query(
            "SELECT guid FROM chat WHERE lower(chat_identifier) = ? AND style = ?"
            " ORDER BY service_name = 'iMessage' DESC, ROWID DESC",
            room,
            _GROUP_STYLE,
        )
        return str(rows[0]["guid"]) if rows else None

    async def file(self, guid: str) -> anyio.Path | None:
        """Return where an attachment is, or None until Messages has downloaded it."""
        rows = await self._query("SELECT filename FROM attachment WHERE guid = ?", guid)
        if not rows or not rows[0]["filename"]:
            return None
        written = rows[0]["filename"].removeprefix("~/Library/Messages/")
        path = await anyio.Path(self.folder, written).resolve()
        if not path.is_relative_to(self.folder):
            raise UndeliverableError(f"it is outside {self.folder}")
        return path if await path.is_file() else None

    async def _read(self, row: sqlite3.Row) -> Row:
        files = await self._query(_FILES, row["number"]) if row["cache_has_attachments"] else []
        mentions = (row["attributedBody"] or b"").partition(_MENTION)[2]
        return Row(
            guid=row["guid"],
            sent_at=_APPLE_EPOCH + (row["date"] or 0) / 1e9,
            service=row["service"] or "",
            sender=normalize(row["sender"] or ""),
            recipient=normalize(row["recipient"] or ""),
            chat=normalize(row["chat_identifier"] or ""),
            is_group=row["style"] == _GROUP_STYLE,
            text=read_text(row["text"], row["attributedBody"]),
            quote=read_text(row["quoted_text"], row["quoted_body"]),
            addresses_me=bool(row["quotes_me"]) or _archived(self._account) in mentions,
            is_from_app=bool(row["balloon_bundle_id"]),
            files=[
                RemoteFile(
                    ref=file["guid"],
                    name=file["transfer_name"] or "",
                    media_type=file["mime_type"] or "application/octet-stream",
                    size=file["total_bytes"],
                )
                for file in files
                if not file["hide_attachment"]
            ],
            is_complete=bool(
                row["chat_identifier"] and (files or not row["cache_has_attachments"])
            ),
        )

    async def _query(self, sql: str, *values: object) -> list[sqlite3.Row]:
        def run() -> list[sqlite3.Row]:
            with closing(sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True)) as database:
                database.row_factory = sqlite3.Row
                database.text_factory = lambda data: data.decode(errors="replace")
                return database.execute(sql, values).fetchall()

        try:
            return await anyio.to_thread.run_sync(run)
        except sqlite3.Error as error:
            problem = f"{self._path} cannot be read: {error}"
            if error.sqlite_errorname not in _PERMANENT:
                raise RetryLaterError(problem) from error
            raise PermanentError(
                problem,
                remedy="Give the program that starts the agent Full Disk Access, under System "
                f"Settings, Privacy & Security, and restart it. Or check {DB_PATH.key}.",
            ) from error


def _archived(address: str) -> bytes:
    """Return a short string as an archive has it, so that no longer one matches."""
    data = address.encode()
    return len(data).to_bytes(2, "little")[:1] + data
