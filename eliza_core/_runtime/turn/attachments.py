"""Turning attachments into text that any model can read."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from logging import Logger

from attrs import evolve

from ..._contracts.errors import ModelError
from ..._contracts.messages import Attachment, Message
from ..._contracts.models import FileRequest, ImageRequest, ModelType, TextResponse
from ..._contracts.text import decode_text
from ..models.asking import Models

_MAX_READ = 10
_MAX_CHARACTERS = 20_000
_TEXT_TYPES = ("text/", "application/json", "application/xml", "application/yaml")
_UNKNOWN_TYPE = "application/octet-stream"
_TYPE_BY_SUFFIX = {
    "aac": "audio/aac",
    "amr": "audio/amr",
    "caf": "audio/x-caf",
    "flac": "audio/flac",
    "m4a": "audio/mp4",
    "mp3": "audio/mpeg",
    "oga": "audio/ogg",
    "ogg": "audio/ogg",
    "opus": "audio/ogg",
    "pdf": "application/pdf",
    "wav": "audio/wav",
}
"""For a file that comes without a type. What `mimetypes` knows of these varies by machine."""
_UNREAD = "It could not be read."


class AttachmentReader:
    """`screen` returns a file's text as the `pre` evaluators leave it."""

    def __init__(
        self,
        models: Models,
        mask: Callable[[str], str],
        screen: Callable[[str], Awaitable[str]],
        logger: Logger,
    ) -> None:
        self._models = models
        self._mask = mask
        self._screen = screen
        self._logger = logger

    async def read(self, message: Message) -> Message:
        """Return the message with a description of each file: its text, or that there is none."""
        first, rest = message.attachments[:_MAX_READ], message.attachments[_MAX_READ:]
        done = [
            evolve(file, description=await self._describe(file))
            if file.data and not file.description
            else file
            for file in first
        ]
        return message if done == list(first) else evolve(message, attachments=[*done, *rest])

    async def _describe(self, file: Attachment) -> str:
        data, media_type = file.data, _media_type(file)
        if media_type.startswith(_TEXT_TYPES):
            # Masked before it is cut, or the cut could leave half a secret.
            text = self._mask(decode_text(data[: 4 * _MAX_CHARACTERS], "replace"))
            return await self._quote("It reads", TextResponse(text=text))
        if media_type.startswith("image/"):
            return await self._picture(ImageRequest(data=data, media_type=media_type))
        request = FileRequest(data=data, media_type=media_type)
        if media_type.startswith("audio/"):
            return await self._recording(request)
        return _UNREAD if media_type.startswith("video/") else await self._document(request)

    async def _picture(self, request: ImageRequest) -> str:
        if self._models.first_target(ModelType.IMAGE_DESCRIPTION) is None:
            return _UNREAD
        try:
            text: str = (await self._models.use(ModelType.IMAGE_DESCRIPTION, request)).text
        except ModelError as error:
            self._logger.warning("an image was not described: %s", error)
            return _UNREAD
        return text

    async def _recording(self, request: FileRequest) -> str:
        try:
            transcript = await self._models.use(ModelType.TRANSCRIPTION, request)
        except ModelError as error:  # A provider's error may speak of the operator's account.
            self._logger.warning("a recording was not transcribed: %s", error)
            return _UNREAD
        if not transcript.text.strip():
            return "No words were heard in it."
        return await self._quote("It says", transcript)

    async def _document(self, request: FileRequest) -> str:
        try:
            document = await self._models.use(ModelType.DOCUMENT_TEXT, request)
        except ModelError as error:
            self._logger.warning("a document was not read: %s", error)
            if self._models.first_target(ModelType.DOCUMENT_TEXT) is None:
                return _UNREAD
            return f"It could not be read: {self._mask(error.problem):.500}"
        return await self._quote("It reads", document)

    async def _quote(self, opening: str, content: TextResponse) -> str:
        if content.truncated or len(content.text) > _MAX_CHARACTERS:
            opening = "It begins"
        return f"{opening}:\n{await self._screen(content.text[:_MAX_CHARACTERS])}"


def _media_type(file: Attachment) -> str:
    declared = file.media_type.partition(";")[0].strip().lower()
    if declared not in (_UNKNOWN_TYPE, "application/ogg", ""):
        return declared
    return _TYPE_BY_SUFFIX.get(file.name.rpartition(".")[2].lower(), _UNKNOWN_TYPE)
