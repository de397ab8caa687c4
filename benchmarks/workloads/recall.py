"""Turns in a long room. `recall.py fill FOLDER COUNT` prepares one, `recall.py ask FOLDER` asks.

The embedder adds up a fixed random vector for each word, and gives synonyms the same one. A
question shares no word with its fact, so only the search by meaning can find it.
"""

import itertools
import json
import random
import re
import shutil
import statistics
import sys
import tempfile
import time
from functools import cache

import anyio

from eliza_core import (
    AgentRuntime,
    EmbeddingRequest,
    EmbeddingResponse,
    Message,
    ModelType,
    Plugin,
    Runtime,
    TextRequest,
    create_runtime,
)

WIDTH = 384
MODEL = "word-sums"
FACTS = 25
_SYLLABLES = [first + second for first in "bdfgklmnprstv" for second in "aeiou"]
_WORDS = ["".join(parts) for parts in itertools.product(_SYLLABLES, repeat=2)]
_ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))
_SYNONYM = "x"
"""A word with this ending means the same as without."""


def sentence(seed: int) -> str:
    """Return 6 to 18 words, as unevenly spread as a language's. A fact has more rare ones."""
    chance, weights = random.Random(seed), None if seed < FACTS else _ZIPF
    words = chance.choices(_WORDS, cum_weights=weights, k=chance.randint(6, 18))
    return " ".join(words).capitalize() + "."


def question(number: int) -> str:
    """Return two thirds of a fact in synonyms, and three words that other messages have."""
    words = re.findall(r"\w+", sentence(number).lower())
    others = [word for word in _WORDS[number::40] if word not in words][:3]
    return " ".join([*(word + _SYNONYM for word in words[len(words) // 3 :]), *others]) + "?"


@cache
def _direction(word: str) -> list[float]:
    chance = random.Random(word)
    return [chance.random() - 0.5 for _ in range(WIDTH)]


def vector(text: str) -> list[float]:
    """Embed a text."""
    words = sorted({word.removesuffix(_SYNONYM) for word in re.findall(r"\w+", text.lower())})
    return list(map(sum, zip(*map(_direction, words), strict=True)))


def agent(folder: str, prompts: list[str]) -> AgentRuntime:
    """Return an agent whose model adds what it is shown to `prompts`."""

    async def embed(runtime: Runtime, request: EmbeddingRequest) -> EmbeddingResponse:
        return EmbeddingResponse(vectors=list(map(vector, request.texts)), model=MODEL)

    async def answer(runtime: Runtime, request: TextRequest) -> str:
        prompts.append("\n".join([request.system, *(each.text for each in request.messages)]))
        return "Noted."

    plugin = Plugin(
        name="instant", models={ModelType.TEXT_LARGE: answer, ModelType.TEXT_EMBEDDING: embed}
    )
    env = {"ELIZA_RECALL_EMBEDDER": plugin.name}
    return create_runtime(env=env, state_dir=folder, plugins=[plugin], strict=True)


async def fill(folder: str, count: int) -> dict[str, float]:
    """Store and embed `count` messages. The first are the facts."""
    async with agent(folder, []) as runtime:
        if (storage := runtime.storage) is None:
            sys.exit("the agent has no storage")
        for number in range(count):
            await storage.add_message(Message(text=sentence(number)))
        embedded = 0
        while batch := await storage.unembedded(model=MODEL, width=WIDTH, limit=1000):
            await storage.save_vectors({each.key: vector(each.text) for each in batch}, model=MODEL)
            embedded += len(batch)
    if embedded != count:
        sys.exit(f"{embedded} of {count} messages were embedded")
    return {"messages": embedded}


async def ask(prepared: str) -> dict[str, float]:
    """Ask for each fact in a copy of the room, and return the median length of a turn."""
    prompts: list[str] = []
    lengths = []
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(prepared, folder, dirs_exist_ok=True)
        async with agent(folder, prompts) as runtime:
            for _ in range(2):  # One turn wakes the embedder, and the next loads the index.
                await runtime.chat("Good morning.")
                await anyio.sleep(0.2)
            for number in range(FACTS):
                text = question(number)
                began = time.perf_counter()
                await runtime.chat(text)
                lengths.append(time.perf_counter() - began)
                if sentence(number) not in prompts[-1]:
                    sys.exit(f"fact {number} was not recalled")
    return {"seconds": statistics.median(lengths)}


if __name__ == "__main__":
    if sys.argv[1] == "fill":
        print(json.dumps(anyio.run(fill, sys.argv[2], int(sys.argv[3]))))
    else:
        print(json.dumps(anyio.run(ask, sys.argv[2])))
