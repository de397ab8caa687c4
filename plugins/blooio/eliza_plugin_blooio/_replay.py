"""Asking Blooio to repeat the deliveries that it gave up on during an outage."""

from eliza_core import Runtime
from eliza_core.connectors import UndeliverableError, dig

from ._api import Api
from ._settings import WEBHOOK_URL

_PAGE_SIZE = 200


async def replay_missed(runtime: Runtime, api: Api, *, since: int) -> None:
    """Have the missed messages sent to the webhook again. `since` is in Unix milliseconds."""
    if not (url := runtime.get_setting(WEBHOOK_URL).strip()):
        return
    try:
        webhooks = [
            dig(each, str, "id")
            for each in await _list(api, "webhooks")
            if dig(each, str, "url") == url and dig(each, str, "status") != "disabled"
        ]
        absent = f"Blooio has no active webhook at {WEBHOOK_URL.key}. Check both."
        runtime.set_warning(WEBHOOK_URL.key, None if webhooks else absent)
        for webhook in webhooks:
            path = "webhooks", webhook, "deliveries"
            for delivery in _missed(await _list(api, *path, since=since)):
                await api.call("POST", *path, delivery, "replay")
    except UndeliverableError as error:
        advice = "Replay the missed messages in Blooio's dashboard."
        runtime.set_warning(WEBHOOK_URL.key, f"catching up failed: {error.problem}. {advice}")


async def _list(api: Api, *path: str, since: int = 0) -> list[object]:
    """Return what was created from `since` on, in a list that has the latest first."""
    found: list[object] = []
    cursor = None
    while True:
        page = await api.call("GET", *path, params={"limit": _PAGE_SIZE, "cursor": cursor})
        recent = [each for each in dig(page, list, "data") if _created(each) >= since]
        found += recent
        if not recent or not (cursor := dig(page, str, "next_cursor")):
            return found


def _missed(deliveries: list[object]) -> list[str]:
    """Return one delivery's id for each message that Blooio has given up on, oldest first."""
    # Blooio does not say which values `status` has.
    handled = {
        dig(each, str, "event_id")
        for each in deliveries
        if 200 <= dig(each, int, "response_status") < 300 or _is_due(each)
    }
    by_event = {
        dig(each, str, "event_id"): dig(each, str, "id")
        for each in sorted(deliveries, key=_created)
        if dig(each, str, "event_type") == "message.received"
    }
    return [id_ for event, id_ in by_event.items() if event not in handled]


def _is_due(delivery: object) -> bool:
    return dig(delivery, int, "next_attempt_at") > dig(delivery, int, "last_attempt_at")


def _created(item: object) -> int:
    return dig(item, int, "created_at")
