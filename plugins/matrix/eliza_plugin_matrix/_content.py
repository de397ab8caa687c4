"""The content of the events that the agent sends."""

from eliza_core.connectors import Outgoing

from ._api import Json
from ._events import THREAD_MARK


def content_of(outgoing: Outgoing) -> Json:
    # Bots do not answer a notice, so two of them cannot keep each other talking.
    # With an empty `m.mentions`, nothing in the text pings anyone.
    content: Json = {"msgtype": "m.notice", "body": outgoing.text, "m.mentions": {}}
    if outgoing.markup:
        content |= {"format": "org.matrix.custom.html", "formatted_body": outgoing.markup}
    thread = outgoing.room.partition(THREAD_MARK)[2]
    asked = outgoing.context.get("reply_to")
    if thread:
        content["m.relates_to"] = {
            "rel_type": "m.thread",
            "event_id": thread,
            "is_falling_back": True,
            "m.in_reply_to": {"event_id": asked or thread},
        }
    elif asked and outgoing.part == 0:
        content["m.relates_to"] = {"m.in_reply_to": {"event_id": asked}}
    return content
