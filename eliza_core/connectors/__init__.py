"""What every chat connector shares, so that a new one holds only its service's protocol."""

from ._access import access_settings
from ._connector import Connector
from ._errors import RetryLaterError, UndeliverableError
from ._splitting import utf8_length, utf16_length
from ._values import Incoming, Outgoing, RemoteFile

__all__ = [
    "Connector",
    "Incoming",
    "Outgoing",
    "RemoteFile",
    "RetryLaterError",
    "UndeliverableError",
    "access_settings",
    "utf8_length",
    "utf16_length",
]
