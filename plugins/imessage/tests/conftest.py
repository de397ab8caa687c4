"""A fake Mac: the part of chat.db that is read, and an osascript that records its calls."""

import json
import sqlite3
import sys
import time
from contextlib import closing
from functools import partial
from itertools import count

import pytest

from eliza_core.testing import wait_until
from tests.support.chat_fixtures import connected_agent, model as model

SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
CREATE TABLE message (
    ROWID INTEGER PRIMARY KEY AUTOINCREMENT, guid TEXT UNIQUE NOT NULL, text, attributedBody,
    handle_id, service, date, is_from_me DEFAULT 0, item_type DEFAULT 0, balloon_bundle_id,
    associated_message_type DEFAULT 0, cache_has_attachments DEFAULT 0, destination_caller_id,
    thread_originator_guid
);
CREATE TABLE handle (ROWID INTEGER PRIMARY KEY, id);
CREATE TABLE chat (
    ROWID INTEGER PRIMARY KEY, guid, style, chat_identifier, service_name, last_addressed_handle
);
CREATE TABLE attachment (
    ROWID INTEGER PRIMARY KEY, guid, filename, mime_type, transfer_name, total_bytes,
    hide_attachment DEFAULT 0
);
CREATE TABLE chat_message_join (chat_id, message_id);
CREATE TABLE message_attachment_join (message_id, attachment_id);
"""
OSASCRIPT = f"""#!{sys.executable} -IS
import json, os, sys
os.chdir(os.path.dirname(sys.argv[0]))
assert sys.argv[1] == "-"
script, arguments = sys.stdin.read(), sys.argv[2:]
if arguments and os.path.exists("refusal"):
    code = open("refusal").read()
    os.remove("refusal")
    sys.exit(f"0:9: execution error: Messages got an error. ({{code}})")
if arguments:
    with open("calls", "a") as calls:
        calls.write(json.dumps([script, *arguments]) + "\\n")
"""


def _string(text):
    data = text.encode()
    size = len(data)
    mark, width = (b"", 1) if size < 128 else (b"\x81", 2) if size < 2**15 else (b"\x82", 4)
    return mark + size.to_bytes(width, "little") + data


class FakeMac:
    account, owner, stranger = "agent@example.com", "+12025550100", "eve@example.com"
    group = "chat123456"

    def __init__(self, folder, database):
        self.folder, self.database, self._ids = folder, database, count()
        database.executescript(SCHEMA)
        (folder / "calls").touch()
        (folder / "osascript").write_text(OSASCRIPT)
        (folder / "osascript").chmod(0o700)
        self.env = {
            "IMESSAGE_ACCOUNT": self.account,
            "IMESSAGE_ALLOW_FROM": "+1 (202) 555-0100",
            "IMESSAGE_DB_PATH": str(folder / "chat.db"),
            "IMESSAGE_OSASCRIPT_PATH": str(folder / "osascript"),
            "IMESSAGE_POLL_INTERVAL_MS": "20",
        }

    @staticmethod
    def archive(text, mention=None):
        """Return a typedstream of an NSAttributedString, with only a mention for attributes."""
        strings = ("__kIMMentionConfirmedMention", mention) if mention else ()
        return b"".join(
            [
                b"\x04\x0bstreamtyped\x81\xe8\x03\x84\x01@\x84\x84\x84\x12NSAttributedString\x00",
                b"\x84\x84\x08NSObject\x00\x85\x92\x84\x84\x84\x08NSString\x01\x94\x84\x01+",
                _string(text) + b"\x86",
                *(b"\x92\x84\x96\x96" + _string(each) + b"\x86" for each in strings),
                b"\x86",
            ]
        )

    def insert(self, table, **values):
        marks = ", ".join("?" * len(values))
        sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks})"
        return self.database.execute(sql, list(values.values())).lastrowid

    def say(self, words, *, sender=owner, group=False, mention=None, link=True, **columns):
        row = {
            "guid": f"G{next(self._ids)}",
            "attributedBody": self.archive(words, mention),
            "handle_id": self.insert("handle", id=sender),
            "service": "iMessage",
            "date": int((time.time() - 978_307_200) * 1e9),
            "destination_caller_id": f"mailto:{self.account}",
        }
        number = self.insert("message", **row | columns)
        if link:
            self.link(number, self.group if group else sender)
        return number

    def link(self, number, chat):
        sign, style = ("+", 43) if chat == self.group else ("-", 45)
        row = self.insert("chat", guid=f"any;{sign};{chat}", style=style, chat_identifier=chat)
        self.insert("chat_message_join", chat_id=row, message_id=number)

    def refuse(self, code):
        (self.folder / "refusal").write_text(str(code))

    def calls(self):
        """Return the script, the target's kind and id, and the payload's kind and value."""
        return [json.loads(line) for line in (self.folder / "calls").read_text().split("\n")[:-1]]

    async def payloads(self, at_least):
        await wait_until(lambda: len(self.calls()) >= at_least)
        return [call[-1] for call in self.calls()]

    async def connect(self, runtime):
        await wait_until(lambda: runtime.get_service("imessage").load_state("cursor"))


@pytest.fixture
def mac(tmp_path):
    (folder := tmp_path / "Messages #1").mkdir()
    with closing(sqlite3.connect(folder / "chat.db", isolation_level=None)) as database:
        yield FakeMac(folder, database)


@pytest.fixture
def serve(mac, model):
    return partial(connected_agent, mac, model)
