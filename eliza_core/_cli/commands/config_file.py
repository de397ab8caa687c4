"""What the commands that edit eliza.json have in common."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ..._config.file.locations import absolute_path, find_config
from ..invocation import Invocation
from ..terminal import logging_to_stderr, write

if TYPE_CHECKING:
    from ..._boot.inputs import BootInputs
    from ..._config.editing.draft import Draft

T = TypeVar("T")


def config_path(invocation: Invocation) -> Path:
    """Return where the file is or would be, without reading it."""
    return absolute_path(invocation.config or find_config(os.environ, user_folders=True) or "")


def edit_config(invocation: Invocation, change: Callable[[Draft], T]) -> tuple[Draft, T]:
    """Apply `change`, save, and say what was changed."""
    from ..._config.editing.draft import edit

    with logging_to_stderr(debug=invocation.debug), redirect_stdout(sys.stderr):
        draft, result = edit(config_path(invocation), change)
    if draft.changes:
        write(invocation.results, f"{draft.path}: {', '.join(draft.changes)}\n")
    return draft, result


def preview(invocation: Invocation, draft: Draft) -> BootInputs:
    """Return what would hold if `draft` were saved. Raises `ConfigError` for wrong values."""
    from ..._boot.inputs import configure

    inputs = configure(config=draft.config(), env=os.environ, user_folders=True)
    invocation.mask = inputs.cascade.secrets.mask
    return inputs
