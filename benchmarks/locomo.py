"""How often the evidence for a question about a long conversation reaches the prompt.

The data is LoCoMo (Maharana et al., ACL 2024): `data/locomo10.zip` of snap-research/locomo on
GitHub. Its licence is CC BY-NC 4.0, so neither it nor any text from it belongs in this repository.
"""

import argparse
import json
import re
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any
from uuid import uuid4

import anyio
from attrs import evolve, frozen

from eliza_core import (
    Attachment,
    Character,
    EmbeddingRequest,
    Message,
    ModelType,
    Runtime,
    create_runtime,
)
from eliza_core.testing import ScriptedModel

TARGETS = {"words": 80, "embeddings": 85}
_TUNED_ON = 5
_UNANSWERABLE = 5
"""The category of the questions that the conversation does not answer."""
_ASKER = "asker"

Shown = list[bool]
"""For each turn of a question's evidence, whether it was in the prompt."""


@frozen
class Conversation:
    """The `turns` in order, and each of the `questions` with the turns that are its evidence."""

    turns: Sequence[Message]
    questions: Sequence[tuple[str, Sequence[Message]]]


def read(path: Path) -> list[Conversation]:
    """Return the archive's conversations, in the order of their names."""
    with zipfile.ZipFile(path) as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".json"))
        return [_conversation(json.loads(archive.read(name))) for name in names]


def _conversation(data: Mapping[str, Any]) -> Conversation:
    turns = {turn.id: turn for turn in _turns(data)}
    questions = []
    for each in data["qa"]:
        cited = dict.fromkeys(re.findall(r"D\d+:\d+", " ".join(each["evidence"])))
        evidence = [turns[id_] for id_ in cited if id_ in turns]
        if evidence and each["category"] != _UNANSWERABLE:
            questions.append((each["question"], evidence))
    return Conversation(list(turns.values()), questions)


def _turns(data: Mapping[str, Any]) -> Iterator[Message]:
    for number in count(1):
        if (session := f"session_{number}") not in data:
            return
        began = datetime.strptime(data[f"{session}_date_time"], "%I:%M %p on %d %B, %Y")
        for minute, turn in enumerate(data[session]):
            caption = turn.get("blip_caption")
            yield Message(
                id=turn["dia_id"],
                text=turn["text"],
                attachments=[Attachment(description=caption)] if caption else (),
                user=turn["speaker"],
                user_name=turn["speaker"],
                is_group=True,
                created_at=began.timestamp() + 60 * minute,
            )


def with_agent(conversation: Conversation) -> Conversation:
    """Make the second speaker's messages the agent's own, of which fewer are quoted."""
    first = conversation.turns[0].user
    turns = [
        turn if turn.user == first else evolve(turn, role="assistant")
        for turn in conversation.turns
    ]
    return evolve(conversation, turns=turns)


async def ask(conversation: Conversation, env: Mapping[str, str]) -> list[Shown]:
    """Store the conversation, and put each question in a turn that is then forgotten."""
    model, results = ScriptedModel("Noted."), []
    with tempfile.TemporaryDirectory() as folder:
        # An agent of its own, since a PostgreSQL database outlasts the run.
        character = Character(id=uuid4().hex)
        async with create_runtime(
            env=env,
            state_dir=folder,
            character=character,
            plugins=[model.plugin],
        ) as runtime:
            if (storage := runtime.storage) is None:
                sys.exit("The agent has no storage.")

            async def prompt_for(question: str) -> str:
                await runtime.chat(question, user=_ASKER)
                await storage.forget(source="local", user=_ASKER)
                request = model.requests[-1]
                return _plain(" ".join([request.system, *(each.text for each in request.messages)]))

            for turn in conversation.turns:
                await storage.add_message(turn)
            if "LOCAL_EMBEDDING_MODEL" in env:
                await prompt_for("Hello.")  # Nothing is embedded until recall is first needed.
                await _until_embedded(runtime)
            for question, evidence in conversation.questions:
                prompt = await prompt_for(question)
                results.append([is_shown(turn, prompt) for turn in evidence])
            await storage.forget(source="local", room="default")
    return results


async def _until_embedded(runtime: Runtime) -> None:
    probe = await runtime.use_model(ModelType.TEXT_EMBEDDING, EmbeddingRequest(texts=["hello"]))
    storage, width = runtime.storage, len(probe.vectors[0])
    with anyio.fail_after(600):
        while storage and await storage.unembedded(model=probe.model, width=width, limit=1):  # noqa: ASYNC110
            await anyio.sleep(0.2)


def is_shown(turn: Message, prompt: str) -> bool:
    """Say whether the turn's whole text and caption are in the prompt, quoted or as they are."""
    texts = [_plain(turn.text), *(_plain(each.description) for each in turn.attachments)]
    return all(
        text in prompt or json.dumps(text, ensure_ascii=False)[1:-1] in prompt for text in texts
    )


def _plain(text: str) -> str:
    return " ".join(text.split())


def _measure(label: str, part: Sequence[Conversation], envs: Mapping[str, dict[str, str]]) -> bool:
    """Print a row for each kind of search, and say whether all of them hold."""
    holds, floor = True, 0.0
    for search, env in envs.items():
        results = [shown for each in part for shown in anyio.run(ask, each, env)]
        some, every = (100 * fmean(map(rule, results)) for rule in (any, all))
        target = max(TARGETS[search], floor)
        verdict = f"at least {target:.3g}: {'holds' if some >= target else '**missed**'}"
        print(
            f"| {label} | {len(results)} | {search} | {some:.1f} | {every:.1f} | {verdict} |",
            flush=True,
        )
        holds, floor = holds and some >= target, some
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.locomo", description=__doc__)
    parser.add_argument("data", type=Path, help="the path of locomo10.zip")
    parser.add_argument("--model", help="the folder of an embedding model, to search by it too")
    parser.add_argument("--postgres", help="the URL of a scratch database, in place of SQLite")
    parser.add_argument("--held-out", action="store_true", help="the five that nothing is tuned on")
    parser.add_argument("--agent", action="store_true", help="take one speaker for the agent")
    options = parser.parse_args()
    try:
        conversations = read(options.data)
    except (OSError, zipfile.BadZipFile, ValueError, KeyError, TypeError) as error:
        parser.error(f"{options.data} cannot be read ({error!r}). Give the path of locomo10.zip.")
    if len(conversations) != 2 * _TUNED_ON:
        parser.error(f"{options.data} does not hold ten conversations. Give locomo10.zip.")
    if options.agent:
        conversations = list(map(with_agent, conversations))

    env = {"POSTGRES_URL": options.postgres} if options.postgres else {}
    envs = {"words": env | {"ELIZA_RECALL_EMBEDDER": "none"}}
    if options.model:
        envs["embeddings"] = env | {"LOCAL_EMBEDDING_MODEL": options.model}
    print("| Conversations | Questions | Search | Any | All | Target |\n|---|---|---|---|---|---|")
    if options.held_out:
        return 0 if _measure("Held out", conversations[_TUNED_ON:], envs) else 1
    return 0 if _measure("Tuned on", conversations[:_TUNED_ON], envs) else 1


if __name__ == "__main__":
    sys.exit(main())
