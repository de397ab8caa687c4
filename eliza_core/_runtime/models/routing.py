"""Which plugins are asked for a model, in which order."""

from typing import NamedTuple

from ..._config.settings.cascade import Cascade
from ..._contracts.catalog import plugin_id
from ..._contracts.core_settings import (
    DISABLE_IMAGE_DESCRIPTION,
    MODEL_FALLBACKS,
    MODEL_PROVIDER,
    TRANSCRIPTION_PROVIDER,
)
from ..._contracts.errors import ModelError
from ..._contracts.models import ModelType
from ..._contracts.plugin import Plugin
from ..._contracts.reports import state_phrase
from ..calls.slot import Hold, Slot
from ..host.registry import Registry

_STAND_IN: dict[str, str] = {
    ModelType.TEXT_LARGE: ModelType.TEXT_SMALL,
    ModelType.TEXT_SMALL: ModelType.TEXT_LARGE,
}
_NAMED_IN: dict[str, str] = {ModelType.TRANSCRIPTION: TRANSCRIPTION_PROVIDER.key}


class Target(NamedTuple):
    """A handler to call: that of `slot` for `model_type`, told to use `model`.

    `main_model` is the one that the operator named for replies.
    """

    slot: Slot
    model_type: str
    model: str | None = None
    main_model: str | None = None


class Routing:
    def __init__(self, registry: Registry, cascade: Cascade) -> None:
        self._registry = registry
        self._primary = cascade.get(MODEL_PROVIDER)
        self._fallbacks = cascade.get(MODEL_FALLBACKS)
        self._transcriber = cascade.get(TRANSCRIPTION_PROVIDER)
        self._hides_images = cascade.get(DISABLE_IMAGE_DESCRIPTION)

    def targets(
        self, model_type: str, provider: str | None = None, *, is_custom: bool = False
    ) -> list[Target | ModelError]:
        """Return what to try in turn. An error stands for a choice that cannot be served.

        `is_custom` says that the request is of a plugin's own kind, for which only priority counts.
        """
        if is_custom:
            return [self._named(provider, model_type)] if provider else self._all(model_type)
        if refusal := self._switched_off(model_type):
            return [refusal]
        if provider:
            return [self._named(provider, model_type)]
        if model_type == ModelType.TRANSCRIPTION:
            return self._transcribers()
        if model_type == ModelType.DOCUMENT_TEXT:
            return self._all(model_type)  # Each reads its own formats, and refuses the rest.
        if model_type in _STAND_IN:
            first = (
                self._named(self._primary, model_type) if self._primary else self._best(model_type)
            )
            return [first, *(self._named(name, model_type) for name in self._fallbacks)]
        if model_type == ModelType.IMAGE_DESCRIPTION:
            # Pictures go where the operator sends the conversation, if that provider can see.
            names = filter(None, [self._primary, *self._fallbacks])
            named = [self._named(name, model_type) for name in names]
            if able := [target for target in named if isinstance(target, Target)]:
                return list(able)
        best = self._best(model_type)
        if model_type == ModelType.TEXT_EMBEDDING and isinstance(best, Target):
            # Only a provider that gets the conversation anyway may stand in.
            talker = self.targets(ModelType.TEXT_LARGE)[0]
            if (
                isinstance(talker, Target)
                and talker.slot is not best.slot
                and model_type in talker.slot.plugin.models
            ):
                return [best, Target(talker.slot, model_type)]
        return [best]

    async def hold(
        self, model_type: str, provider: str | None = None, *, is_custom: bool = False
    ) -> Hold[list[Target | ModelError]]:
        """Return the `targets`, whose plugins do not stop until the end of a `with` block."""
        while True:
            targets = self.targets(model_type, provider, is_custom=is_custom)
            slots = [target.slot for target in targets if isinstance(target, Target)]
            if all(slot.takes_call for slot in slots):
                return Hold(slots, targets)
            await self._registry.wait_for_restart(slots)

    def _switched_off(self, model_type: str) -> ModelError | None:
        if model_type == ModelType.IMAGE_DESCRIPTION and self._hides_images:
            return ModelError(
                "image description is switched off",
                remedy="To allow it, unset DISABLE_IMAGE_DESCRIPTION and features.vision.",
            )
        if model_type == ModelType.TRANSCRIPTION and plugin_id(self._transcriber or "") == "none":
            return ModelError(
                "transcription is switched off", remedy="To allow it, unset TRANSCRIPTION_PROVIDER."
            )
        return None

    def _transcribers(self) -> list[Target | ModelError]:
        """A voice goes only where the operator has said, or sends the conversation anyway."""
        if self._transcriber:
            named = self._named(self._transcriber, ModelType.TRANSCRIPTION)
            return [named._replace(model=named.main_model) if isinstance(named, Target) else named]
        able = {
            talker.slot.id: Target(talker.slot, ModelType.TRANSCRIPTION)
            for talker in self.targets(ModelType.TEXT_LARGE)
            if isinstance(talker, Target) and ModelType.TRANSCRIPTION in talker.slot.plugin.models
        }
        return [*able.values()] or [
            ModelError(
                "no provider that gets the conversation offers a TRANSCRIPTION model",
                remedy="Name a plugin that does in TRANSCRIPTION_PROVIDER.",
            )
        ]

    def _offers(self, model_type: str) -> list[Target]:
        slots = [s for s in self._registry.slots.values() if s.plugin.models and _is_available(s)]
        slots.sort(key=lambda slot: -slot.plugin.priority)
        return [
            Target(slot, served)
            for served in (model_type, _STAND_IN.get(model_type, ""))
            for slot in slots
            if served in slot.plugin.models
        ]

    def _all(self, model_type: str) -> list[Target | ModelError]:
        return [*self._offers(model_type)] or [self._best(model_type)]

    def _best(self, model_type: str) -> Target | ModelError:
        if not (targets := self._offers(model_type)):
            return ModelError(
                f"no active plugin offers a {model_type} model",
                remedy="Add a model plugin; `eliza plugins list` says why each is on or off.",
            )
        return min(targets, key=lambda target: target.slot.plugin.priority <= Plugin.LAST_RESORT)

    def _named(self, name: str, model_type: str) -> Target | ModelError:
        provider, _, model = name.strip().partition("/")
        id_ = plugin_id(provider)
        slot, report = self._registry.slots.get(id_), self._registry.reports.get(id_)
        if report is None:
            return ModelError(
                f"the model {name} cannot be used: there is no plugin {id_}",
                remedy="Write the model as provider/model, and install that provider's plugin.",
            )
        if slot is None or not _is_available(slot):
            return ModelError(
                f"the model {name} cannot be used: plugin {id_} {state_phrase(report.state)}: "
                f"{report.reason}",
                remedy=report.remedy,
            )
        for served in (model_type, _STAND_IN.get(model_type, "")):
            if served in slot.plugin.models:
                # The name is that of the large model. For other work the plugin has its own.
                is_large = ModelType.TEXT_LARGE in (model_type, served)
                return Target(slot, served, (model or None) if is_large else None, model or None)
        setting = _NAMED_IN.get(model_type, "agents.defaults.model")
        return ModelError(
            f"the model {name} cannot be used: plugin {id_} offers no {model_type} model",
            remedy=f"Name another provider in {setting}.",
        )


def _is_available(slot: Slot) -> bool:
    return slot.takes_call or slot.is_awaited
