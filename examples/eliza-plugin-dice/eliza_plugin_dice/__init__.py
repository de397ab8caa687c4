"""An example plugin with one action."""

import random

from eliza_core import Action, ActionContext, ActionResult, Plugin


async def roll(ctx: ActionContext, sides: int = 6) -> str | ActionResult:
    """Roll a die."""
    if sides < 2:
        return ActionResult(text="A die needs at least 2 sides.", success=False)
    return f"You rolled {random.randint(1, sides)}."


plugin = Plugin(name="dice", description="Rolls dice.", actions=[Action(roll, access="anyone")])
