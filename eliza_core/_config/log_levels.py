"""Eliza's names for log levels."""

import logging

from .._contracts.errors import ConfigError

LOG_LEVELS = {
    "trace": logging.DEBUG - 5,
    "debug": logging.DEBUG,
    "info": logging.INFO,
    "warn": logging.WARNING,
    "warning": logging.WARNING,
    "error": logging.ERROR,
    "fatal": logging.CRITICAL,
    "silent": logging.CRITICAL + 10,
}


def log_level_number(name: str) -> int:
    """Return the `logging` level for `name`, in any letter case. Raises `ConfigError`."""
    number = LOG_LEVELS.get(str(name).strip().lower())
    if number is None:
        raise ConfigError(
            f"{name!r} is not a log level",
            remedy=f"Set LOG_LEVEL or logging.level to one of {', '.join(LOG_LEVELS)}.",
        )
    return number
