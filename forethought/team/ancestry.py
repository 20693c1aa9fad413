"""What a sub-task is lent by the runs above it, read from their records, since they are on other workers."""

from forethought.events.budget import Budget
from forethought.runtime.children import Lineage, done_before
from forethought.runtime.resources import Resources
from forethought.state.ledger import Entry, step_of
from forethought.state.limits import Usage
from forethought.state.recipe import PHASE
from forethought.state.run import Dispatch, Run
from forethought.storage.ledger import read_entries, read_inherited


class Ancestry:
    """Its methods block."""

    def __init__(self, resources: Resources, run: Run) -> None:
        self._resources = resources
        self._runs = resources.records.runs
        # By the id of each run above, the root's first.
        self._budgets: dict[str, Budget] = {}
        self.lineage = self._lineage_of(run)
        self.hear_of_usage()

    def hear_of_usage(self) -> None:
        """Sub-tasks on other workers spend the same budgets."""
        below = Usage()
        for run_id, budget in reversed(self._budgets.items()):
            if run := self._runs.get(run_id):
                below = below.plus(run.uncharged(self._runs.children(run_id)))
                budget.hear_of(run.usage.plus(below))

    def _lineage_of(self, run: Run) -> Lineage | None:
        link, database = run.recipe.parent, self._resources.records.database
        if not (link and (parent := self._runs.get(link.run_id))):
            return None
        above, dispatch = self._lineage_of(parent), run.dispatch or Dispatch()
        limits = self._resources.settings_for(parent.recipe).limits
        self._budgets[parent.id] = Budget(limits, parent=above.budget if above else None)
        tool = PHASE if run.recipe.phase else ""
        step = Entry(key=link.step, step_id=step_of(link.step), round=dispatch.round, tool=tool)
        inherited = [*read_inherited(database, parent.thread_id), *(above.effects if above else [])]
        return Lineage(
            settings=parent.recipe.settings,
            budget=self._budgets[parent.id],
            event_id=dispatch.event_id,
            listener=None,
            effects=[*inherited, *done_before(step, read_entries(database, parent.id).values())],
            # A member grants nothing, and replies were applied when it was handed over.
            grants=[],
            tools=[],
            replies=[],
        )
