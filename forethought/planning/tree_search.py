"""A tree search over plans. It writes and scores them, and runs no step."""

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from forethought.config.planning import PlanningSettings
from forethought.errors import LimitReached, UnreadableReply
from forethought.events.journal import Journal
from forethought.planning.conversation import Proposal
from forethought.state.outcomes import spell_call
from forethought.state.plan import Evaluation, Plan
from forethought.system.threads import in_thread

# At temperature 0 the same prompt gives the same plan, so each candidate is asked for from another angle.
ANGLES = (
    "Check that a step serves each part of the request, for each thing that it names.",
    "Look up whatever the request takes for granted, and change nothing until it is known.",
    "Find the shortest plan that does all of it.",
    "Think what could go wrong, and plan around it.",
    "See whether other tools than the obvious ones fit better.",
)
EXPLORATION = 0.2
# What a plan gains each time that it is written again, and what a rival must win by to replace the first.
VOTE, MARGIN = 0.03, 0.02
# The model calls that the search leaves for running the plan and answering.
RESERVE = 4


@dataclass(eq=False)
class Node:
    proposal: Proposal
    evaluation: Evaluation
    parent: "Node | None" = None
    votes: int = 1
    # Its own score, and that of each refinement below it.
    rewards: list[float] = field(default_factory=list)
    is_spent: bool = False

    @property
    def calls(self) -> list[str]:
        return [spell_call(step.tool, step.args, 200) for step in self.proposal.plan.latest_steps]

    @property
    def merit(self) -> float:
        return self.evaluation.overall * (1 + VOTE * (self.votes - 1))


@dataclass
class TreeSearch:
    # Asks the model for the round again, with a hint.
    write: Callable[[str], Awaitable[Proposal]]
    # It blocks.
    evaluate: Callable[[Plan], Evaluation]
    settings: PlanningSettings
    calls_left: Callable[[], float]
    journal: Journal
    _nodes: list[Node] = field(default_factory=list)

    async def best(self, first: Proposal) -> Proposal:
        await self._add(first, None)
        # A limit ends the search and not the run, which then stops at its next step with the best plan so far.
        with suppress(LimitReached):
            for angle in ANGLES[: self.settings.candidates - 1]:
                await self._grow(angle, None)
            for _ in range(self.settings.refinements):
                if node := self._most_promising():
                    await self._refine(node)
        nodes = self._nodes
        chosen = max(nodes, key=lambda node: node.merit + MARGIN * (node is nodes[0]))
        candidates = [
            {"calls": node.calls, "score": node.evaluation.overall, "votes": node.votes}
            | {"issues": node.evaluation.issues, "refines": nodes.index(node.parent) if node.parent else None}
            for node in nodes
        ]
        self.journal.record("plan.searched", chosen=nodes.index(chosen), candidates=candidates)
        return chosen.proposal

    def _most_promising(self) -> Node | None:
        """By UCB1, among the plans that have something to mend."""
        tries = sum(len(node.rewards) for node in self._nodes if node.parent is None)

        def bound(node: Node) -> float:
            count = len(node.rewards)
            return sum(node.rewards) / count + EXPLORATION * math.sqrt(math.log(tries) / count)

        flawed = [node for node in self._nodes if node.evaluation.issues and not node.is_spent]
        return max(flawed, key=bound, default=None)

    async def _refine(self, node: Node) -> None:
        angle = ["", *ANGLES][(len(node.rewards) - 1) % (len(ANGLES) + 1)]
        lines = ["You thought of these calls, which have not run:", *node.calls, "Code noticed:"]
        lines += [*node.evaluation.issues, *node.evaluation.suggestions, angle]
        node.is_spent = not await self._grow("\n".join(lines).strip(), node)

    async def _grow(self, hint: str, parent: Node | None) -> bool:
        """Whether it gave a plan that is new."""
        if self.calls_left() <= RESERVE:
            return False
        with suppress(UnreadableReply):
            proposal = await self.write(hint)
            return bool(proposal.round.steps) and await self._add(proposal, parent)
        return False

    async def _add(self, proposal: Proposal, parent: Node | None) -> bool:
        node = Node(proposal, await in_thread(self.evaluate, proposal.plan), parent)
        if twin := next((other for other in self._nodes if other.calls == node.calls), None):
            # A refinement has read the plan that it repeats, so it is no second opinion.
            twin.votes += parent is None
            return False
        self._nodes.append(node)
        above: Node | None = node
        while above:
            above.rewards.append(node.evaluation.overall)
            above = above.parent
        return True
