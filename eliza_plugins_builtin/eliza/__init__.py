"""The context that every agent wants."""

from eliza_core import Plugin, Provider

from ._providers import describe_conversation, describe_time

__all__ = ["plugin"]

plugin = Plugin(
    name="eliza",
    description="Tells the model the time and the setting of the conversation.",
    providers=[
        Provider(
            name="conversation",
            description="Private or group, the source, and who is speaking.",
            get=describe_conversation,
            position=10,
        ),
        Provider(
            name="time",
            description="The date and time on this machine.",
            get=describe_time,
            position=70,
        ),
    ],
)
