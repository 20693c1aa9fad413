"""Drives the graph for `Agent`: holds the thread, starts or resumes its run, and tidies its checkpoints."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from forethought.errors import InputError
from forethought.events.journal import Listener
from forethought.graphs.main import build_graph
from forethought.planning.check import check_plan
from forethought.planning.plan_files import read_plan
from forethought.runtime.resources import Equipment, Resources
from forethought.runtime.services import Services
from forethought.state.graph import AgentInput
from forethought.state.ledger import Decision, cut_short
from forethought.state.recipe import Recipe
from forethought.state.results import result_of
from forethought.state.run import Result, Run
from forethought.storage.checkpoints import FencedSaver
from forethought.storage.database import in_thread
from forethought.storage.threads import Lease


def _config(thread_id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread_id}}


class Driver:
    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self._leases: dict[str, Lease] = {}
        self._saver = FencedSaver(resources.records.database, lambda c: self._leases[c["configurable"]["thread_id"]])
        self._graph = build_graph(resources, self._saver)

    async def start(self, thread_id: str, recipe: Recipe, plan_file: Path | None, listener: Listener | None) -> Result:
        recipe, equipment = await in_thread(self._checked, recipe, plan_file)
        async with self.resources.own(thread_id, recipe.request) as lease:
            run = await in_thread(self.resources.records.begin, lease, recipe, hosted=False)
            async with self.resources.serve(lease, run, listener, equipment) as services:
                await self._invoke(AgentInput(), services)
        return result_of(services.keeper.run, services.entries)

    async def resume(
        self,
        thread_id: str,
        decisions: Sequence[Decision],
        overrides: Mapping[str, Any],
        asked_before: float,
        listener: Listener | None,
    ) -> Result:
        records = self.resources.records
        async with self.resources.own(thread_id) as lease:
            run = await in_thread(records.turn, thread_id)
            if not run.resumable:
                if decisions:
                    raise InputError(f'Nothing is pending on thread "{thread_id}": its last run is {run.status}.')
                return await in_thread(records.result, run)
            if run.hosted:
                raise InputError(f'Thread "{thread_id}" was started in Studio, which alone has its checkpoints.')
            async with self.resources.serve(lease, _with_overrides(run, overrides), listener) as services:
                await services.executor.attempts.set(*cut_short(services.entries.values()))
                await services.executor.decide(decisions, asked_before)
                services.journal.record("run.resumed")
                way_back = await self._way_back(services)
                await services.keeper.save(status="running", halt=None, answer=None, confidence=None, ended_at=None)
                await self._invoke(way_back, services)
        return result_of(services.keeper.run, services.entries)

    async def copy_waiting_state(self, source: str, copy: Run, lease: Lease) -> None:
        """Put a fork where its source is: before the gate."""
        values = (await self._graph.aget_state(_config(source))).values
        values |= {"thread_id": copy.thread_id, "run_id": copy.id, "problems": []}
        self._leases[copy.thread_id] = lease
        try:
            await self._graph.aupdate_state(_config(copy.thread_id), values, as_node="metacognition")
        finally:
            del self._leases[copy.thread_id]

    def close(self) -> None:
        self._saver.conn.close()
        self.resources.close()

    def _checked(self, recipe: Recipe, plan_file: Path | None) -> tuple[Recipe, Equipment]:
        """A faulty plan file is refused before there is a thread or a run."""
        has = self.resources.equip(recipe)
        if plan_file:
            plan, problems = read_plan(plan_file)
            if problems := [*problems, *check_plan(plan, has.tools, has.settings.limits, recipe.params)]:
                waiting = self.resources.catalogue.unapproved({step.tool for step in plan.steps} - set(has.tools))
                lines = [*(f"{plan_file}, {problem}" for problem in problems), *waiting, *has.failures]
                raise InputError("\n".join(lines))
            recipe = recipe.model_copy(update={"plan": plan})
        return recipe, has

    async def _way_back(self, services: Services) -> AgentInput | Command[Any]:
        run = services.keeper.run
        snapshot = await self._graph.aget_state(_config(run.thread_id))
        if snapshot.values.get("run_id") != run.id:
            # The process died before the run's first checkpoint.
            return AgentInput()
        halt = snapshot.values.get("halt")
        if halt and halt.resumable:
            if snapshot.tasks:
                # The process died while it wound the run down. That must end before the halted node runs again.
                await self._invoke(Command(resume=[]), services)
            cleared = {"halt": None, "status": "running", "answer": None, "confidence": None}
            return Command(goto=halt.node, update=cleared)
        # The decisions are in the ledger already, so the gate only needs waking.
        return Command(resume=[])

    async def _invoke(self, graph_input: AgentInput | Command[Any], services: Services) -> None:
        lease = services.keeper.lease
        self.resources.active[lease.thread_id], self._leases[lease.thread_id] = services, lease
        try:
            await self._graph.ainvoke(graph_input, _config(lease.thread_id), durability="sync")
            await self._saver.keep_last(lease)
        finally:
            del self.resources.active[lease.thread_id], self._leases[lease.thread_id]


def _with_overrides(run: Run, overrides: Mapping[str, Any]) -> Run:
    settings = dict(run.recipe.settings)
    for name, value in overrides.items():
        settings[name] = settings.get(name, {}) | value if isinstance(value, dict) else value
    return run.model_copy(update={"recipe": run.recipe.model_copy(update={"settings": settings})})
