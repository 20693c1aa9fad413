"""What the planner is asked about."""

from collections.abc import Callable
from dataclasses import dataclass, field

from forethought.planning.planner import Planner, Proposal
from forethought.state.plan import Plan, Step
from forethought.state.recalled import Recalled


@dataclass(frozen=True)
class Situation:
    request: str
    recalled: Recalled
    plan: Plan
    problems: list[str] = field(default_factory=list)
    # The last try, if it never ran.
    faulty: list[Step] = field(default_factory=list)

    async def put_to(self, planner: Planner, on_text: Callable[[str], None] | None = None) -> Proposal:
        return await planner.propose(self.request, self.recalled, self.plan, self.problems, self.faulty, on_text)
