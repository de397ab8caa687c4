"""The first step of the bootstrap: reading the config."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from .._config.character.from_config import build_character_from_config
from .._config.character.reading import load_character
from .._config.file.config import ConfigFile
from .._config.file.locations import absolute_path, find_config, find_state_dir
from .._config.file.reading import ConfigSource, load_config
from .._config.settings.cascade import Cascade
from .._contracts import catalog
from .._contracts.character import Character
from .._contracts.reports import Notice
from .._loading.loader import Loader
from .._loading.select.wishes import model_wishes
from .character_plugins import granted

StrPath = str | os.PathLike[str]
_STAND_IN = "classic"


class BootInputs(NamedTuple):
    """All that can be known before any plugin is looked at."""

    config: ConfigFile
    character: Character
    cascade: Cascade
    state_dir: Path | None
    notices: tuple[Notice, ...]
    read_config: Callable[[], ConfigFile]
    """Read the config again, from where it was found."""
    config_path: Path | None = None
    """Where the file is, or would be looked for."""
    safe: bool = False


def configure(
    *,
    config: ConfigSource = None,
    env: Mapping[str, str],
    state_dir: StrPath | None = None,
    character: Character | StrPath | None = None,
    settings: Mapping[str, object] | None = None,
    user_folders: bool = False,
    safe: bool = False,
    former_state_dir: StrPath | None = None,
    on_include: Callable[[Path], None] | None = None,
) -> BootInputs:
    """Find and read the config. Only the command may fall back to the `user_folders`.

    `former_state_dir` keeps the state where it was, without a say in where the config is.
    `on_include` hears of each file that the config names, even of one that then cannot be read.
    """
    given_dir = absolute_path(state_dir) if state_dir else None
    notices, path = [], None
    if config is None and (
        path := find_config(env, state_dir=given_dir, user_folders=user_folders)
    ):
        if os.path.lexists(path):
            config = path
        elif env.get("ELIZA_CONFIG_PATH", "").strip():
            notices.append(Notice(f"ELIZA_CONFIG_PATH names {path}, which does not exist."))
    loaded = load_config(config, on_include=on_include)

    def read_config() -> ConfigFile:
        made_since = path if path and os.path.lexists(path) else None
        return load_config(loaded.path or made_since or config)

    folder = given_dir or find_state_dir(env, user_folders=user_folders)
    if former_state_dir:
        folder = Path(former_state_dir)
    if character is None:
        if on_include and loaded.character_file:
            on_include(loaded.character_file)
        character = build_character_from_config(loaded, env=env)
    elif isinstance(character, str | os.PathLike):
        character = load_character(character)
    cascade_with = partial(
        Cascade, config=loaded, character=character, settings=settings, state_dir=folder
    )
    cascade = cascade_with(env=env)
    if safe:
        overrides, notice = _safe_mode_models(cascade)
        cascade = cascade_with(env={**env, **overrides})
        notices.append(Notice(notice))
    return BootInputs(
        config=loaded,
        character=character,
        cascade=cascade,
        state_dir=folder,
        notices=(*notices, *loaded.warnings),
        read_config=read_config,
        config_path=loaded.path or path,
        safe=safe,
    )


def loader_for(
    inputs: BootInputs,
    *,
    plugins: Iterable[object] = (),
    extra: Sequence[str] = (),
    hooks: Iterable[object] = (),
    safe: bool = False,
) -> Loader:
    return Loader(
        inputs.cascade,
        plugins=tuple(plugins),
        extra=extra,
        wanted=granted(inputs.character, inputs.cascade),
        hooks=tuple(hooks),
        safe=safe or inputs.safe,
        warn=logging.getLogger("eliza").warning,
    )


def _safe_mode_models(cascade: Cascade) -> tuple[dict[str, str], str]:
    """Return the settings that route around the models left out, and a line that says so."""
    notice = "Safe mode loads the core plugins only"
    absent = {wish.id for wish in model_wishes(cascade)} - set(catalog.CORE_PLUGINS)
    if not absent:
        return {}, f"{notice}."
    return (
        dict.fromkeys(("MODEL_PROVIDER", "MODEL_FALLBACKS"), _STAND_IN),
        f"{notice}, so {_STAND_IN} answers instead of {' and '.join(sorted(absent))}.",
    )
