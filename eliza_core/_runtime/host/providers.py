"""Composing a message's state from the providers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

from attrs import evolve

from ..._contracts.components import Provider, ProviderResult, State
from ..._contracts.core_settings import PROVIDER_TIMEOUT
from ..._contracts.limits import MAX_MESSAGE_BYTES, shorten
from ..._contracts.messages import Message
from ..calls.boundary import Boundary, CallError, CallSite, wrong_type
from .registry import Components, Entries

_CONTEXT_POSITION = 50
"""From this position on, a provider's text is taken to change with each turn."""


async def compose_state(
    message: Message,
    history: Sequence[Message],
    *,
    components: Components,
    boundary: Boundary,
    mask: Callable[[str], str],
    include: Collection[str] = (),
) -> State:
    """Run the providers concurrently. One that fails leaves a marker in place of its text."""

    def wanted(offered: Components) -> Entries[Provider]:
        return [
            (slot, provider)
            for slot, provider in offered.providers
            if provider.name in include or not (provider.dynamic or provider.private)
        ]

    before = State(history=tuple(history))
    with await components.hold(wanted) as chosen:
        calls = [
            boundary.start(
                CallSite(slot, "provider", provider.name, PROVIDER_TIMEOUT),
                provider.get,
                slot.runtime,
                message,
                before,
                convert=partial(_as_result, mask),
            )
            for slot, provider in chosen
        ]
        outcomes = await boundary.finish_all(calls)
    stable: list[str] = []
    changing: list[str] = []
    values: dict[str, Any] = {}
    results: dict[str, ProviderResult] = {}
    for (slot, provider), result in zip(chosen, outcomes, strict=True):
        name = provider.name
        if isinstance(result, CallError):
            marker = f"[Provider {name} error: {result.message}]"
            result = ProviderResult(text=marker, data={"_providerError": True})
        results[f"{slot.id}.{name}" if name in results else name] = result
        values.update(result.values)
        if result.text.strip() and not provider.private:
            (stable if provider.position < _CONTEXT_POSITION else changing).append(result.text)
    return State(
        text="\n\n".join(stable + changing),
        context="\n\n".join(changing),
        values=values,
        results=results,
        history=before.history,
    )


def _as_result(mask: Callable[[str], str], value: object) -> ProviderResult:
    if value is None or isinstance(value, str):
        return ProviderResult(text=shorten(mask(value or ""), MAX_MESSAGE_BYTES))
    if not isinstance(value, ProviderResult):
        raise wrong_type(value, "a ProviderResult, text or None")
    if not isinstance(value.text, str):
        raise wrong_type(value.text, "a string, as its text")
    if not isinstance(value.values, Mapping):
        raise wrong_type(value.values, "a mapping, as its values")
    masked = shorten(mask(value.text), MAX_MESSAGE_BYTES)
    return value if masked == value.text else evolve(value, text=masked)
