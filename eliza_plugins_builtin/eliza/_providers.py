"""When and where a turn takes place."""

from datetime import datetime, tzinfo

from eliza_core import Message, Runtime, Service, Setting, State

TIMEZONE = Setting("USER_TIMEZONE", description="Such as Europe/Oslo. Unset, the machine's.")

_MAX_NAME_LENGTH = 64


async def describe_time(runtime: Runtime, message: Message, state: State) -> str:
    """Give the time to the minute, so that a model server's prompt cache outlasts a turn."""
    now = datetime.now().astimezone(user_zone(runtime))
    return now.strftime("The date and time: %A, %Y-%m-%d %H:%M %Z (UTC%z).")


def user_zone(runtime: Runtime) -> tzinfo | None:
    """Return the time zone that the operator has named, or None for the machine's."""
    if not (name := runtime.get_setting(TIMEZONE)):
        return None
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        runtime.set_warning(
            "time zone",
            f"the model is told the machine's time, since {name!r} is no time zone here. "
            "Write one such as Europe/Oslo in agents.defaults.userTimezone.",
        )
        return None


async def describe_conversation(runtime: Runtime, message: Message, state: State) -> str:
    """Say what kind of room this is, and in private who is speaking, if the source does.

    In a group each message has its speaker's name, and this text stays the same for caches.
    """
    public = _public_rules(runtime, message)
    kind = "public" if public else "group" if message.is_group else "private"
    setting = f"This is a {kind} conversation (source: {one_line(message.source)}).{public}"
    name = "" if message.is_group else one_line(message.user_name)
    return f'{setting} The speaker goes by the name "{name}".' if name else setting


def _public_rules(runtime: Runtime, message: Message) -> str:
    """Return what holds for a reply that anyone can read, or nothing for another."""
    for service in runtime.get_services(Service):
        if service.service_type != message.source:
            continue
        from eliza_core.connectors import PublicConnector  # A chat in the terminal needs no kit.

        if isinstance(service, PublicConnector) and service.is_public(message.room):
            fate = "split" if service.splits_replies else "cut off"
            return (
                " Anyone can read your reply, so leave out private matters and error messages."
                f" Keep it well under {service.max_length} characters, or it is {fate}."
                " Links, emoji and scripts other than Latin may count for more."
            )
    return ""


def one_line(name: str) -> str:
    """Keep a stranger's text from leaving its line or its quotes, or filling the prompt."""
    name = name[:_MAX_NAME_LENGTH].replace('"', "'")
    if not name.isprintable():
        name = "".join(letter if letter.isprintable() else " " for letter in name)
    return " ".join(name.split())
