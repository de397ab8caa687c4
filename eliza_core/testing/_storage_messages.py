"""The storage contract: opening and closing, messages and values."""

import anyio
import pytest
from attrs import evolve

from .._contracts.errors import StorageError
from .._contracts.messages import Attachment, Message
from .._contracts.storage import Storage
from ._storage_fixtures import AGENT, AWKWARD, HERE, Fixtures, Opener, say


class MessageContract(Fixtures):
    async def test_a_closed_storage_says_so(self, storage: Storage) -> None:
        await storage.check()
        await storage.close()
        with pytest.raises(StorageError):
            await storage.check()
        with pytest.raises(StorageError):
            await storage.add_message(Message(text="late"))

    async def test_several_can_open_an_empty_database_at_once(self, open_storage: Opener) -> None:
        opened = []

        async def start() -> None:
            opened.append(await open_storage(AGENT))

        async with anyio.create_task_group() as tasks:
            for _ in range(3):
                tasks.start_soon(start)
        messages = await say(opened[0], "hello")
        for each in opened:
            assert list(await each.recent_messages(**HERE, limit=5)) == messages

    async def test_a_message_keeps_all_but_its_attachments_bytes(
        self, storage: Storage, open_storage: Opener
    ) -> None:
        file = Attachment(data=b"bytes", media_type="image/png", name="a.png", description="A cat.")
        message = Message(
            text="look",
            user="u1",
            user_name="Bo",
            attachments=[file],
            is_group=True,
            mentioned=True,
            is_owner=True,
            role="assistant",
            reply_to="11",
            created_at=1_700_000_000.1234567,
        )
        expected = [evolve(message, attachments=[evolve(file, data=b"")])]
        assert await storage.add_message(message)
        assert list(await storage.recent_messages(**HERE, limit=5)) == expected
        await storage.close()
        reopened = await open_storage(AGENT)
        assert list(await reopened.recent_messages(**HERE, limit=5)) == expected

    async def test_an_id_is_stored_once(self, storage: Storage, open_storage: Opener) -> None:
        results = []

        async def add(through: Storage) -> None:
            results.append(await through.add_message(Message(text="first", id="1")))

        other = await open_storage(AGENT)
        async with anyio.create_task_group() as tasks:
            for each in (storage, other) * 3:
                tasks.start_soon(add, each)
        assert results.count(True) == 1
        assert not await storage.add_message(Message(text="second", id="1"))
        assert [each.text for each in await other.recent_messages(**HERE, limit=5)] == ["first"]

    async def test_history_is_the_conversation_in_order_of_arrival(self, storage: Storage) -> None:
        messages = [
            Message(text="0", created_at=9),
            Message(text="1", created_at=8, role="blocked"),
            Message(text="2", created_at=7, role="assistant"),
            Message(text="3", created_at=6),
            Message(text="4", created_at=5, role="action"),
        ]
        for message in messages:
            await storage.add_message(message)
        for limit, expected in ((0, ""), (2, "23"), (99, "023")):
            recent = await storage.recent_messages(**HERE, limit=limit)
            assert "".join(each.text for each in recent) == expected

    async def test_an_update_is_seen_by_all(self, storage: Storage, open_storage: Opener) -> None:
        other = await open_storage(AGENT)
        first, second, third = await say(storage, "1", "2", "3")
        assert list(await other.recent_messages(**HERE, limit=5)) == [first, second, third]
        edited = evolve(first, text="one", attachments=[Attachment(description="A cat.")])
        await storage.update_message(evolve(edited, user="is not replaced"))
        await storage.update_message(evolve(second, role="blocked"))
        await storage.update_message(Message(text="was never added"))
        for each in (storage, other):
            assert list(await each.recent_messages(**HERE, limit=5)) == [edited, third]

    async def test_a_turn_is_a_message_and_its_answers(self, storage: Storage) -> None:
        question = Message(text="question", id="q")
        action = Message(text="roll", role="action", reply_to="q")
        answer = Message(text="answer", role="assistant", reply_to="q")
        assert not await storage.turn_messages(question)
        for message in (question, action, Message(text="other"), answer, evolve(answer, room="b")):
            await storage.add_message(message)
        turn = await storage.turn_messages(evolve(question, text=""))
        assert list(turn) == [question, action, answer]

    async def test_the_messages_of_agents_sources_and_rooms_are_apart(
        self, storage: Storage, open_storage: Opener
    ) -> None:
        stranger = await open_storage("bo")
        places = [
            (storage, "a", "x"),
            (storage, "a", "y"),
            (storage, "b", "x"),
            (stranger, "a", "x"),
        ]
        stored = [
            (each, Message(text=str(number), id="same", source=source, room=room))
            for number, (each, source, room) in enumerate(places)
        ]
        for each, message in stored:
            assert await each.add_message(evolve(message, text="draft"))
        for each, message in stored:
            await each.update_message(message)
        for each, message in stored:
            recent = await each.recent_messages(source=message.source, room=message.room, limit=9)
            assert list(recent) == list(await each.turn_messages(message)) == [message]

    async def test_any_text_fits_any_field_of_a_message(self, storage: Storage) -> None:
        for text in AWKWARD:
            message = Message(
                text=text,
                source=text,
                room=text,
                id=text,
                user=text,
                user_name=text,
                attachments=[Attachment(media_type=text, name=text, description=text)],
            )
            answer = evolve(message, id=f"re {text}", role="assistant", reply_to=message.id)
            assert await storage.add_message(message)
            assert await storage.add_message(answer)
            recent = await storage.recent_messages(
                source=message.source, room=message.room, limit=5
            )
            assert list(recent) == list(await storage.turn_messages(message)) == [message, answer]

    async def test_a_value_is_written_replaced_and_removed(
        self, storage: Storage, open_storage: Opener
    ) -> None:
        other = await open_storage(AGENT)
        for value in (None, "one", "", "two", None):
            await storage.set_value("space", "key", value)
            assert await other.get_value("space", "key") == value

    async def test_the_values_of_agents_and_spaces_are_apart(
        self, storage: Storage, open_storage: Opener
    ) -> None:
        stranger = await open_storage("bo")
        await storage.set_value("a", "bc", "kept")
        assert await storage.get_value("ab", "c") is None
        assert await storage.get_value("b", "bc") is None
        assert await stranger.get_value("a", "bc") is None
        await stranger.set_value("a", "bc", None)
        assert await storage.get_value("a", "bc") == "kept"

    async def test_any_text_is_a_space_a_key_and_a_value(self, storage: Storage) -> None:
        for text in AWKWARD:
            await storage.set_value(text, text, text)
        for text in AWKWARD:
            assert await storage.get_value(text, text) == text
