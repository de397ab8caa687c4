"""The provider that brings back what has left the window, and the character's knowledge."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import anyio

from eliza_core import Memory, Message, ModelError, Runtime, Setting, State

from ._embedding import embed
from ._index import Index
from ._providers import user_zone
from ._quoting import quote_all
from ._selection import MAX_MATCHES, Selection

SIMILARITY = Setting(
    "ELIZA_RECALL_SIMILARITY",
    default=0.25,
    description="The least cosine at which a memory is recalled by its meaning.",
)
_PROVIDER_TIMEOUT = Setting("ELIZA_PROVIDER_TIMEOUT", type=float)

_TIMEOUT = 1.0
_ENOUGH_MATCHES = 8
_MAX_QUERY = 1000


async def recall(runtime: Runtime, message: Message, state: State) -> str | None:
    if len(state.history) < runtime.get_conversation_length() and not runtime.character.knowledge:
        return None
    storage, index = runtime.storage, runtime.get_service(Index)
    query = message.text.strip()[:_MAX_QUERY]
    if storage is None or index is None or not query:
        return None
    index.wake()
    # Each of the four waits is short enough for all of them to fit the provider's deadline.
    deadline = runtime.get_setting(_PROVIDER_TIMEOUT)
    timeout = min(_TIMEOUT, deadline / 5) if deadline else _TIMEOUT
    if not index.knowledge_stored.is_set():
        with anyio.move_on_after(timeout):
            await index.knowledge_stored.wait()
    selection, known = Selection(state.history), len(state.history)
    source, room = message.source, message.room

    async def matches(search: Callable[..., Awaitable[Sequence[Memory]]]) -> list[Memory]:
        # Loading matches costs more than finding them, but the window's own may crowd out the rest.
        for limit in (MAX_MATCHES, MAX_MATCHES + known):
            found = await search(source=source, room=room, limit=limit)
            unseen = selection.unseen(found)
            if len(found) < limit or len(unseen) >= _ENOUGH_MATCHES:
                break
        return unseen

    with anyio.move_on_after(timeout):
        selection.add(await matches(partial(storage.search_text, query, known=known)))
    if index.space:
        try:
            with anyio.fail_after(timeout):
                space, (vector,) = await embed(runtime, [message.text])
                index.space = space
                nearest = await matches(partial(storage.search_vectors, vector, model=space.model))
        except (ModelError, TimeoutError):
            index.doubt_embedder()
        else:
            floor = runtime.get_setting(SIMILARITY)
            selection.add([each for each in nearest if each.score >= floor], floor=floor)
    with anyio.move_on_after(timeout):
        await selection.add_neighbours(storage, source=source, room=room)
    return quote_all(selection.best(query), query, user_zone(runtime))
