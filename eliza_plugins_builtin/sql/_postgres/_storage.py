"""One agent's `Storage`, in PostgreSQL."""

from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from eliza_core import Job, Memory, Message, Storage, StorageError

from .._shared.queues import REMEMBERED_SECONDS
from .._shared.records import Record, checked, framed
from .._shared.rows import CONVERSATION, to_count, to_forget, to_name, to_ties
from ._entries import (
    ADD_MESSAGE,
    FROM_ROOM,
    MESSAGE,
    NEWEST_FIRST,
    OLDEST_FIRST,
    REMEMBER_MESSAGE,
    message_values,
    read_message,
)
from ._jobs import Jobs
from ._link import Link, in_thread
from ._locks import Locks
from ._memories import Memories
from ._opening import prepare
from ._pool import Pool
from ._server import Server
from ._session import Sessions
from ._text import digest
from ._transfer import ADD_ITEM, ADD_VALUE, BATCH, add_records, read_records

_UPDATE = """UPDATE messages SET text = %(text)s, role = %(role)s, attachments = %(attachments)s
    WHERE id_key = %(id_key)s
    AND (text, role, attachments) IS DISTINCT FROM (%(text)s, %(role)s, %(attachments)s)
    RETURNING sequence"""
# Apart, since a change here leaves the memory and its vector as they are.
_UPDATE_EXTRAS = """UPDATE messages SET extras = %(extras)s
    WHERE id_key = %(id_key)s AND extras IS DISTINCT FROM %(extras)s"""
_SELECT = f"SELECT {MESSAGE} {FROM_ROOM.format('%(room)s')}"
_RECENT = f"{_SELECT} {NEWEST_FIRST} LIMIT %(limit)s"
_BEFORE = f"""{_SELECT} AND sequence < (SELECT sequence FROM messages WHERE id_key = %(key)s)
    {NEWEST_FIRST} LIMIT %(limit)s"""
# There is no table of rooms, so this skips through the index from one's last message to the next's.
_LAST = f"""SELECT room_key AS key, sequence, created_at, agent, source FROM messages
    WHERE role IN {CONVERSATION} {{}} {NEWEST_FIRST} LIMIT 1"""
_ROOMS = f"""WITH RECURSIVE rooms AS (
    ({_LAST.format("")})
    UNION ALL SELECT latest.* FROM rooms, LATERAL ({_LAST.format("AND room_key < key")}) AS latest
), page AS (
    SELECT * FROM rooms WHERE agent = %(agent)s AND source = %(source)s
    ORDER BY sequence DESC LIMIT %(limit)s OFFSET %(offset)s
) SELECT page.created_at, earliest.*
    FROM page, LATERAL (SELECT {MESSAGE} {FROM_ROOM.format("key")} {OLDEST_FIRST} LIMIT 1) earliest
    ORDER BY page.sequence DESC"""
_TURN = f"""SELECT {MESSAGE} FROM messages WHERE id_key = %(key)s OR reply_key = %(key)s
    ORDER BY id_key <> %(key)s, sequence"""
_ACTIONS = f"""SELECT {MESSAGE} FROM messages
    WHERE reply_key = ANY (%(turns)s::uuid[]) AND role = 'action' ORDER BY sequence"""
_OTHER_AGENTS = "SELECT DISTINCT agent FROM messages WHERE agent <> %(agent)s"
_FROM_VALUE = "FROM plugin_values WHERE place = %(place)s"
_FROM_SPACE = "FROM plugin_items WHERE space_key = %(space_key)s"
_SET_ITEM = f"""{ADD_ITEM} DO UPDATE SET (value, source, room, user_id)
    = (excluded.value, excluded.source, excluded.room, excluded.user_id)"""
_FORGET_ITEMS = """DELETE FROM plugin_items
    WHERE agent = %(agent)s AND coalesce(source, %(source)s) = %(source)s
    AND (%(room)s::text IS NULL OR room = %(room)s)
    AND (%(user)s::text IS NULL OR user_id = %(user)s)"""
_FORGET = """WITH named AS (
    SELECT sequence, id_key FROM messages WHERE {}
        AND (%(user)s::text IS NULL OR user_id = %(user)s)
), deleted AS (
    DELETE FROM messages WHERE sequence IN (
        SELECT sequence FROM named
        UNION SELECT answer.sequence FROM named JOIN messages AS answer ON reply_key = named.id_key
    ) RETURNING 1
) SELECT count(*) FROM deleted"""
# As finished, so that a redelivery does not bring them back.
_FORGET_JOBS = """SELECT finish_job(queue_key, jobs.key, %(remembered)s)
    FROM jobs JOIN queues ON queues.key = queue_key
    WHERE group_key = %(group)s AND agent = %(agent)s AND starts_with(name, %(source)s || '/')"""


class PostgresStorage(Storage):
    """The rooms of `agent` in a database that other agents and processes may share.

    `warn` is told when the server is lost, and given None when it is back.
    """

    keeps_items = True
    keeps_details = True

    def __init__(
        self, url: str, *, agent: str, pool_size: int, warn: Callable[[str | None], None]
    ) -> None:
        self._agent = to_name(agent)
        self._warn = warn
        self._server = Server(url)
        self._pool = Pool(self._server, size=pool_size)
        self._sessions = Sessions(self._server, changed=self._session_changed)
        self._memories = Memories(self._pool, agent=self._agent)
        self._locks = Locks(self._sessions, agent=self._agent)
        self._jobs = Jobs(self._pool, self._sessions, agent=self._agent)

    async def open(self) -> None:
        self._pool.open()
        try:
            await self._sessions.open()
            await self._refuse_shared_sessions()
            ready = partial(prepare, self._server.name)
            self._memories.pgvector = await self._pool.do(ready, slow=True)
        except BaseException:
            self._sessions.close()
            self._pool.close()
            raise

    async def _refuse_shared_sessions(self) -> None:
        """Under a pooler in transaction mode, every lock would be granted to everyone."""
        session, who = self._sessions.now(), "SELECT pg_backend_pid()"
        own = await session.run(who)
        if await self._pool.run(who) == own or await session.run(who) != own:
            raise StorageError(
                f"{self._server.name} shares its sessions between clients, so no lock would hold",
                remedy="Put the connection pooler in session mode, or connect past it.",
            )

    async def close(self) -> None:
        try:
            # If this fails the locks and claims lapse all the same, a moment later.
            with suppress(StorageError):
                session = self._sessions.now()
                await self._jobs.release_all()
                await session.run("SELECT pg_advisory_unlock_all()")
        finally:
            self._sessions.close()
            self._pool.close()

    async def check(self) -> None:
        await self._sessions.now().run("SELECT")

    async def add_message(self, message: Message) -> bool:
        def add(link: Link) -> bool:
            return bool(link.run(ADD_MESSAGE, **message_values(self._agent, message)))

        return await self._pool.do(add)

    async def update_message(self, message: Message) -> None:
        def update(link: Link) -> None:
            values = message_values(self._agent, message)
            with link.transaction():
                link.run(_UPDATE_EXTRAS, **values)
                for (sequence,) in link.run(_UPDATE, **values):
                    link.run("DELETE FROM memories WHERE message = %(row)s", row=sequence)
                    link.run(REMEMBER_MESSAGE, **values, sequence=sequence)

        await self._pool.do(update)

    async def recent_messages(self, *, source: str, room: str, limit: int) -> Sequence[Message]:
        key = digest(self._agent, source, room)
        rows = await self._pool.run(_RECENT, room=key, limit=to_count(limit))
        return [read_message(row) for row in reversed(rows)]

    async def turn_messages(self, message: Message) -> Sequence[Message]:
        key = digest(self._agent, message.source, message.room, message.id)
        return [read_message(row) for row in await self._pool.run(_TURN, key=key)]

    async def messages_before(
        self, id: str, *, source: str, room: str, limit: int
    ) -> Sequence[Message]:
        place = (self._agent, source, room)
        rows = await self._pool.run(
            _BEFORE, room=digest(*place), key=digest(*place, id), limit=to_count(limit)
        )
        return [read_message(row) for row in reversed(rows)]

    async def list_rooms(
        self, *, source: str, limit: int, offset: int = 0
    ) -> Sequence[tuple[Message, float]]:
        rows = await self._pool.run(
            _ROOMS, agent=self._agent, source=source, limit=to_count(limit), offset=to_count(offset)
        )
        return [(read_message(row[1:]), row[0]) for row in rows]

    async def action_messages(
        self, *, source: str, room: str, turns: Sequence[str]
    ) -> Sequence[Message]:
        keys = [digest(self._agent, source, room, turn) for turn in turns]
        return [read_message(row) for row in await self._pool.run(_ACTIONS, turns=keys)]

    async def messages_around(
        self, *, source: str, room: str, ids: Sequence[str], reach: int
    ) -> Sequence[tuple[Sequence[Message], Sequence[Message]]]:
        return await self._memories.around(source, room, ids, reach)

    async def set_collection(self, name: str, texts: Sequence[str]) -> None:
        await self._memories.set_collection(name, texts)

    async def search_text(
        self, query: str, *, source: str, room: str, limit: int, known: int = 0
    ) -> Sequence[Memory]:
        return await self._memories.search_text(query, source, room, limit)

    async def search_vectors(
        self, vector: Sequence[float], *, model: str, source: str, room: str, limit: int
    ) -> Sequence[Memory]:
        return await self._memories.search_vectors(vector, model, source, room, limit)

    async def unembedded(self, *, model: str, width: int, limit: int) -> Sequence[Memory]:
        return await self._memories.unembedded(model, width, limit)

    async def save_vectors(self, vectors: Mapping[str, Sequence[float]], *, model: str) -> None:
        await self._memories.save_vectors(vectors, model)

    async def get_value(self, space: str, key: str) -> str | None:
        place = digest(self._agent, space, key)
        rows = await self._pool.run(f"SELECT value {_FROM_VALUE}", place=place)
        return rows[0][0] if rows else None

    async def set_value(self, space: str, key: str, value: str | None) -> None:
        write = f"{ADD_VALUE} DO UPDATE SET value = excluded.value"
        await self._pool.run(
            f"DELETE {_FROM_VALUE}" if value is None else write,
            place=digest(self._agent, space, key),
            agent=self._agent,
            space=space,
            key=key,
            value=value,
        )

    async def get_item(self, space: str, key: str) -> str | None:
        query = f"SELECT value {_FROM_SPACE} AND key = %(key)s"
        rows = await self._pool.run(query, space_key=digest(self._agent, space), key=key)
        return rows[0][0] if rows else None

    async def set_item(
        self,
        space: str,
        key: str,
        value: str | None,
        *,
        source: str | None = None,
        room: str | None = None,
        user: str | None = None,
    ) -> None:
        await self._pool.run(
            f"DELETE {_FROM_SPACE} AND key = %(key)s" if value is None else _SET_ITEM,
            space_key=digest(self._agent, space),
            agent=self._agent,
            space=space,
            key=key,
            value=value,
            **to_ties(source, room, user),
        )

    async def list_items(self, space: str, prefix: str) -> Sequence[tuple[str, str]]:
        query = f"SELECT key, value {_FROM_SPACE} AND starts_with(key, %(prefix)s) ORDER BY key"
        rows = await self._pool.run(query, space_key=digest(self._agent, space), prefix=prefix)
        return [(key, value) for key, value in rows]

    def lock(self, name: str, *, wait: bool = True) -> AbstractAsyncContextManager[None]:
        return self._locks.hold(name, wait=wait)

    async def put_job(self, queue: str, job: Job) -> bool:
        return await self._jobs.put(queue, job)

    async def claim_jobs(self, queue: str, *, limit: int) -> Sequence[Job]:
        return await self._jobs.claim(queue, limit)

    async def finish_job(self, queue: str, job: Job) -> None:
        await self._jobs.finish(queue, job)

    async def release_jobs(self, queue: str) -> None:
        await self._jobs.release(queue)

    async def forget(self, *, source: str, room: str | None = None, user: str | None = None) -> int:
        return await self._pool.do(partial(self._forget, *to_forget(source, room, user)), slow=True)

    async def export_records(self) -> AsyncGenerator[dict[str, Any], None]:
        # A connection of its own, since the reader may take any time.
        with closing(await self._pool.connect()) as link:
            records = framed(read_records(link, self._agent), agent=self._agent)

            def take(_: Link) -> list[Record]:
                return list(islice(records, BATCH))

            while batch := await in_thread(partial(link.do, take)):
                for record in batch:
                    yield record

    async def import_records(self, records: Iterable[Mapping[str, Any]]) -> int:
        return await self._pool.do(partial(add_records, checked(records), self._agent), slow=True)

    async def other_agents(self) -> Sequence[str]:
        def find(link: Link) -> list[str]:
            with link.transaction(slow=True):
                return sorted(agent for (agent,) in link.run(_OTHER_AGENTS, agent=self._agent))

        return await self._pool.do(find, slow=True)

    async def backup(self, target: Path) -> None:
        raise StorageError(
            f"The agent's data is in {self._server.name}, which makes its own backups",
            remedy="Use `pg_dump --schema=eliza`, or `eliza db export` for this agent alone.",
        )

    def _forget(self, source: str, room: str | None, user: str | None, link: Link) -> int:
        values = {"agent": self._agent, "source": source, "user": user}
        with link.transaction(slow=True):
            link.run(_FORGET_ITEMS, **values, room=room)
            if room is None:
                rows = link.run(
                    _FORGET.format("agent = %(agent)s AND source = %(source)s"), **values
                )
            else:
                key = digest(self._agent, source, room)
                rows = link.run(_FORGET.format("room_key = %(room)s"), room=key, user=user)
                if user is None:
                    group = digest(room)
                    link.run(_FORGET_JOBS, **values, group=group, remembered=REMEMBERED_SECONDS)
        return int(rows[0][0])

    def _session_changed(self, loss: StorageError | None) -> None:
        self._pool.drop_idle()  # They went the same way, and a silent loss does not show.
        self._warn(None if loss is None else str(loss))
