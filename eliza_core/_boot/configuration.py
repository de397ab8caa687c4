"""The first step of the bootstrap: reading the config."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from attrs import frozen

from .._config.cascade import Cascade
from .._config.character_file import load_character
from .._config.characters import build_character_from_config
from .._config.config import Config, ConfigSource, load_config
from .._config.locations import absolute_path, find_config, find_state_dir
from .._contracts.character import Character
from .._loading.loader import Loader
from .character_plugins import granted

StrPath = str | os.PathLike[str]


@frozen(kw_only=True)
class Configuration:
    """All that can be known before any plugin is looked at."""

    config: Config
    character: Character
    cascade: Cascade
    state_dir: Path | None
    notices: tuple[str, ...]


def configure(
    *,
    config: ConfigSource = None,
    env: Mapping[str, str],
    state_dir: StrPath | None = None,
    character: Character | StrPath | None = None,
    settings: Mapping[str, object] | None = None,
    user_folders: bool = False,
) -> Configuration:
    """Find and read the config. Only the command may fall back to the `user_folders`."""
    given_dir = absolute_path(state_dir) if state_dir else None
    notices = []
    if config is None and (
        path := find_config(env, state_dir=given_dir, user_folders=user_folders)
    ):
        if os.path.lexists(path):
            config = path
        elif env.get("ELIZA_CONFIG_PATH", "").strip():
            notices.append(f"ELIZA_CONFIG_PATH names {path}, which does not exist.")
    loaded = load_config(config)
    folder = given_dir or find_state_dir(env, user_folders=user_folders)
    if character is None:
        character = build_character_from_config(loaded, env=env)
    elif isinstance(character, str | os.PathLike):
        character = load_character(character)
    return Configuration(
        config=loaded,
        character=character,
        cascade=Cascade(
            env=env, config=loaded, character=character, settings=settings, state_dir=folder
        ),
        state_dir=folder,
        notices=(*notices, *loaded.warnings),
    )


def loader_for(
    configuration: Configuration,
    *,
    plugins: Iterable[object] = (),
    extra: Sequence[str] = (),
    hooks: Iterable[object] = (),
    safe: bool = False,
) -> Loader:
    return Loader(
        configuration.cascade,
        configuration.config,
        plugins=tuple(plugins),
        extra=extra,
        wanted=granted(configuration.character, configuration.config, configuration.cascade),
        hooks=tuple(hooks),
        safe=safe,
        warn=logging.getLogger("eliza").warning,
    )
