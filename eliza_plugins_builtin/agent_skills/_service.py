"""The service that holds the survey of skills."""

import anyio.to_thread

from eliza_core import Service

from ._survey import Survey


class SkillsService(Service):
    """Searches the folders once, at the start. `eliza skills list` prints its `survey`."""

    service_type = "AGENT_SKILLS_SERVICE"
    survey: Survey

    async def start(self) -> None:
        self.survey = await anyio.to_thread.run_sync(Survey, self.runtime, abandon_on_cancel=True)
        for problem in self.survey.problems:
            self.runtime.set_warning(problem, problem)
        if invalid := [skill for skill in self.survey.skills if skill.state == "invalid"]:
            more = f" (and {len(invalid) - 1} more: see `eliza skills list`)" if invalid[1:] else ""
            self.runtime.set_warning("invalid", f"a skill is invalid: {invalid[0].reason}{more}")
