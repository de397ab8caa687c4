"""Setting, listing and cancelling jobs."""

import os
from time import time

from eliza_core import ActionContext, ActionError, Message
from eliza_core.connectors import RetryLaterError, sender_rights

from ._jobs import GUESTS, MAX_TRIES, Job, Jobs
from ._timing import TIMEZONE, Timing, find_zone

_MAX_PROMPT = 4000
_MAX_LISTED = 200
_ORIGIN = ("source", "room", "user", "user_name", "is_group", "is_owner")


async def may_schedule(ctx: ActionContext) -> bool:
    """A job's turn is automated, so no job can make another."""
    return not ctx.message.automated and (ctx.message.is_owner or ctx.runtime.get_setting(GUESTS))


async def schedule(
    ctx: ActionContext,
    prompt: str,
    at: str | None = None,
    every: int | None = None,
    cron: str | None = None,
    timezone: str | None = None,
) -> str:
    """Set a reminder or a recurring task in this chat. Give one of at, every and cron.

    Args:
        prompt: What you will be told to do then, such as "Remind Ada to call the dentist".
        at: For one time, in ISO 8601, such as 2030-01-31T09:00.
        every: Seconds between runs, at least 60. For a time of day, use cron.
        cron: Five fields, such as "30 9 * * MON-FRI".
        timezone: Such as Europe/Oslo. Leave it out unless the person names a zone.
    """
    runtime, message = ctx.runtime, ctx.message
    if not prompt.strip() or len(prompt) > _MAX_PROMPT:
        raise ActionError(f"The prompt must have from 1 to {_MAX_PROMPT} characters.")
    try:
        await sender_rights(runtime, message)
    except RetryLaterError as error:
        raise ActionError(f"A job could not run in this chat: {error}") from None
    zone = find_zone(timezone or runtime.get_setting(TIMEZONE))
    # Some models fill in every parameter, with an empty value for those they do not mean.
    timing = Timing(zone=str(zone), every=every or None, cron=cron or None)
    job = Job(
        id=os.urandom(4).hex(),
        prompt=runtime.mask(prompt),
        origin={name: getattr(message, name) for name in _ORIGIN},
        timing=timing,
        due=timing.first(time(), at or None),
    )
    answer = f"Scheduled as {job.id}. {timing.describe(job.due)}."
    await Jobs(runtime).add(job)
    return answer


async def list_schedules(ctx: ActionContext, everywhere: bool = False) -> str:
    """List the reminders and recurring tasks of this chat.

    Args:
        everywhere: Those of all chats. Only for an owner, in private.
    """
    message = ctx.message
    if everywhere and (message.is_group or not message.is_owner):
        raise ActionError("Only an owner can list the jobs of all chats, and only in private.")
    jobs = await _accessible_jobs(ctx)
    lines = [_line(job, message) for job in jobs if everywhere or job.is_in_room_of(message)]
    return "\n".join(lines) or "Nothing is scheduled."


async def cancel_schedule(ctx: ActionContext, id: str) -> str:
    """Cancel a reminder or a recurring task.

    Args:
        id: As list_schedules shows it.
    """
    for job in await _accessible_jobs(ctx):
        if job.id == id.strip().lower():
            await Jobs(ctx.runtime).remove(job)
            return f"Cancelled {job.id}."
    raise ActionError("No job of yours has that id.", remedy="list_schedules shows them.")


async def _accessible_jobs(ctx: ActionContext) -> list[Job]:
    jobs = await Jobs(ctx.runtime).all()
    return [job for job in jobs if ctx.message.is_owner or job.is_by_sender_of(ctx.message)]


def _line(job: Job, message: Message) -> str:
    sender, prompt = job.sender, " ".join(job.prompt.split())
    parts = [
        f"- {job.id}: {job.timing.describe(job.due)}.",
        "" if job.is_in_room_of(message) else f"In {sender.source} room {sender.room}.",
        f"Paused after {MAX_TRIES} failures." if job.has_failed else "",
        "Paused while its creator may not set jobs here." if job.is_unheard else "",
        prompt if len(prompt) <= _MAX_LISTED else f"{prompt[:_MAX_LISTED]}…",
    ]
    return " ".join(filter(None, parts))
