"""Drives the graph for `Agent`: holds the thread, starts or resumes its run, and tidies its checkpoints."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from forethought.config.plan_files import read_plan
from forethought.config.settings import Settings
from forethought.config.team import TeamSettings
from forethought.errors import InputError, ThreadBusy
from forethought.events.journal import Listener
from forethought.graphs.main import build_graph
from forethought.graphs.wrapper import RESOURCES
from forethought.planning import check_plan, check_tools
from forethought.runtime.resources import Resources
from forethought.runtime.services import RunSetup, Services
from forethought.runtime.subtasks import ParentRun
from forethought.state.graph import AgentInput
from forethought.state.ledger import Decision
from forethought.state.recipe import Recipe, merged
from forethought.state.results import result_of, resume_command
from forethought.state.run import Result, Run
from forethought.storage.checkpoints import FencedSaver
from forethought.storage.runs import check_quotas
from forethought.storage.threads import Lease
from forethought.system.threads import in_thread
from forethought.text.display import excerpt

UNDER_WAY: dict[str, Any] = {"status": "running", "halt": None, "answer": None, "confidence": None, "ended_at": None}


def _config(thread_id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread_id}}


class Driver:
    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self._leases: dict[str, Lease] = {}
        records = resources.records
        self._saver = FencedSaver(records.database, records.checkpoints, self._lease_of)
        self._graph = build_graph(self._saver)
        resources.run_subtask = self.carry_on

    async def start(
        self,
        thread_id: str,
        recipe: Recipe,
        plan_file: Path | None,
        listener: Listener | None,
        parent_run: ParentRun | None = None,
    ) -> Result:
        with ExitStack() as on_return:
            async with (
                self._begun(thread_id, recipe, plan_file, parent_run) as (lease, run, setup),
                self.resources.serve(lease, run, listener, setup, parent_run) as services,
            ):
                self._answer_first(services, on_return)
                await self._invoke(AgentInput(), services)
            return await self._result(services)

    async def resume(
        self,
        thread_id: str,
        decisions: Sequence[Decision],
        overrides: Mapping[str, Any],
        asked_before: float,
        listener: Listener | None,
        retry: bool = False,
        parent_run: ParentRun | None = None,
    ) -> Result:
        """With `retry`, a run that has failed goes on too: what is done stays done, and the rest is tried again."""
        reopened = self._reopened(thread_id, decisions, overrides, asked_before, listener, retry, parent_run)
        with ExitStack() as on_return:
            async with reopened as services:
                if services:
                    way_back = await self._way_back(services, retry)
                    await services.recorder.save(**UNDER_WAY, dispatch=None)
                    self._answer_first(services, on_return)
                    await self._invoke(way_back, services)
            return await (self._result(services) if services else self._stored_result(thread_id))

    async def carry_on(
        self,
        thread_id: str,
        recipe: Callable[[], Recipe],
        parent_run: ParentRun | None = None,
        plan_file: Path | None = None,
        listener: Listener | None = None,
    ) -> Result:
        """For a thread of one run, a sub-task's or a schedule's: starts that run, or takes it further."""
        listener = parent_run.listener if parent_run else listener
        if await in_thread(self.resources.records.runs.latest, thread_id):
            return await self.resume(thread_id, [], {}, 0, listener, retry=True, parent_run=parent_run)
        return await self.start(thread_id, await in_thread(recipe), plan_file, listener, parent_run)

    async def copy_waiting_state(self, source: str, copy: Run, lease: Lease) -> None:
        """Put a fork where its source is: before the gate."""
        values = (await self._graph.aget_state(_config(source))).values
        values |= {"thread_id": copy.thread_id, "run_id": copy.id, "problems": []}
        self._leases[copy.thread_id] = lease
        try:
            await self._graph.aupdate_state(_config(copy.thread_id), values, as_node="metacognition")
            await in_thread(lease.flush)
        finally:
            del self._leases[copy.thread_id]

    def checked(
        self, recipe: Recipe, plan_file: Path | None, parent_run: ParentRun | None = None
    ) -> tuple[Recipe, RunSetup]:
        """A faulty plan is refused before there is a thread or a run, unless its tools must pass the gate first."""
        setup = self.resources.set_up(recipe, parent_run=parent_run)
        # A recipe's own servers may bring the tools that it names.
        for notice in [] if recipe.servers else check_tools(setup.tools, setup.settings.planning):
            if not recipe.parent:
                self.resources.pool.notify(notice)
        plan, problems = read_plan(plan_file) if plan_file else (recipe.plan, [])
        if plan and not recipe.servers:
            if problems := [*problems, *check_plan(plan, setup.tools, setup.settings.limits, recipe.params)]:
                waiting = self.resources.catalogue.unapproved({step.tool for step in plan.steps} - set(setup.tools))
                lines = [*(f"{plan_file or recipe.file}, {problem}" for problem in problems), *waiting, *setup.failures]
                raise InputError("\n".join(lines))
            recipe = recipe.model_copy(update={"plan": plan})
        return recipe, setup

    @asynccontextmanager
    async def _begun(
        self, thread_id: str, recipe: Recipe, plan_file: Path | None, parent_run: ParentRun | None, **fields: Any
    ) -> AsyncIterator[tuple[Lease, Run, RunSetup]]:
        recipe, setup = await in_thread(self.checked, recipe, plan_file, parent_run)
        # Here too, so that a refusal leaves no empty thread.
        quotas = await in_thread(self._within_quotas, setup.settings, recipe) if setup.settings.confined else None
        async with self.resources.own(thread_id, recipe.schedule or recipe.title or recipe.request) as lease:
            yield lease, await in_thread(self.resources.records.begin, lease, recipe, quotas, **fields), setup

    @asynccontextmanager
    async def _reopened(
        self,
        thread_id: str,
        decisions: Sequence[Decision],
        overrides: Mapping[str, Any],
        asked_before: float,
        listener: Listener | None,
        retry: bool,
        parent_run: ParentRun | None,
    ) -> AsyncIterator[Services | None]:
        """Holds the thread, with the decisions applied. None if its run is over."""
        async with self.resources.own(thread_id) as lease:
            run = await in_thread(self.resources.records.turn, thread_id)
            if not (run.resumable or (retry and run.status == "failed")):
                if decisions:
                    raise InputError(f'Nothing is pending on thread "{thread_id}": its last run is {run.status}.')
                yield None
                return
            await self._check_resumable(run, parent_run)
            if parent_run and run.recipe.parent:
                overrides = merged(parent_run.settings, run.recipe.parent.overrides)
            run = run.model_copy(update={"recipe": run.recipe.with_settings(dict(overrides))})
            async with self.resources.serve(lease, run, listener, parent_run=parent_run) as services:
                if run.status != "running":
                    await in_thread(self._within_quotas, services.settings, run.recipe)
                await services.step_runner.recover(run.save_due)
                await services.executor.decide(run.plan, decisions, asked_before)
                for reply in parent_run.replies if parent_run else []:
                    # It was applied already, if the parent died before it could note that.
                    with suppress(InputError):
                        await services.executor.decide(run.plan, [reply.decision], reply.asked_at)
                services.journal.record("run.resumed")
                yield services

    def _answer_first(self, services: Services, on_return: ExitStack) -> None:
        """What the turn teaches is stored after the result is given, where a program waits for nothing else.

        A listener has heard the answer by then, and is yet to hear what was learned.
        """
        recipe, recorder = services.recipe, services.recorder
        if not (services.journal.has_listener or recipe.parent or recipe.schedule or services.settings.confined):
            recorder.answers_first = True
            on_return.callback(self.resources.jobs.add, recorder.later_jobs)
            on_return.callback(recorder.begin_afterwards)

    def _within_quotas(self, settings: Settings, recipe: Recipe) -> TeamSettings | None:
        """Gives those that hold for the run. It blocks."""
        if not settings.confined or recipe.parent:
            return None
        with self.resources.records.database.read() as connection:
            check_quotas(connection, self.resources.records.user, settings.team)
        return settings.team

    def _lease_of(self, config: RunnableConfig) -> Lease:
        return self._leases[config["configurable"]["thread_id"]]

    async def _stored_result(self, thread_id: str, turn: int | None = None) -> Result:
        records = self.resources.records
        return await in_thread(lambda: records.result(records.turn(thread_id, turn)))

    async def _check_resumable(self, run: Run, parent_run: ParentRun | None) -> None:
        thread, parent = run.thread_id, run.recipe.parent
        if run.hosted:
            raise InputError(f'Thread "{thread}" was started in Studio or in another graph. Resume it there.')
        if run.is_with_workers:
            raise ThreadBusy(f'Thread "{thread}" is with the workers. Wait or cancel.')
        if parent and not parent_run:
            raise InputError(f'Thread "{thread}" is a sub-task. Resume its parent: {resume_command(parent.thread_id)}')
        if not run.resumable and (await self._graph.aget_state(_config(thread))).values.get("run_id") != run.id:
            raise InputError(
                f'Thread "{thread}" has only a copy of that run. Retry it on the thread it was forked from.'
            )
        if run.recipe.schedule and not parent:
            await in_thread(self.resources.records.firings.admit_resume, run.recipe.schedule, thread)

    async def _result(self, services: Services) -> Result:
        result = result_of(services.run, services.entries)
        result.later_calls = len(services.recorder.later_jobs)
        return await in_thread(self.resources.records.with_subtasks, result) if services.has_subtasks else result

    async def _way_back(self, services: Services, retry: bool) -> AgentInput | Command[Any]:
        run = services.run
        snapshot = await self._graph.aget_state(_config(run.thread_id))
        if snapshot.values.get("run_id") != run.id:
            if services.entries:
                # To plan afresh would repeat what its steps have done.
                raise InputError(f'The checkpoint of thread "{run.thread_id}" is lost. Check redis_url, or cancel it.')
            # The process died before the run's first checkpoint.
            return AgentInput()
        halt = snapshot.values.get("halt")
        cleared: dict[str, Any] = {"halt": None, "status": "running", "answer": None, "confidence": None}
        cleared |= {"failed_replans": 0, "reminded": False, "checks_failed": 0} if retry else {}
        if halt and halt.resumable:
            if snapshot.tasks:
                # The process died while it wound the run down. That must end before the halted node runs again.
                await self._invoke(Command(resume=[]), services)
                await services.recorder.save()
            return Command(goto=halt.node, update=cleared)
        if snapshot.values.get("status") == "failed" and not snapshot.tasks:
            await services.executor.reopen(run.plan)
            if (not run.plan.round and run.plan.steps) or any(
                row.status == "pending" for row in services.entries.values()
            ):
                return Command(goto="execution", update=cleared | {"unmet": ""})
            problem = f"The last try fell short: {excerpt(snapshot.values.get('answer') or '', 500)}"
            return Command(goto="replanning", update=cleared | {"unmet": "", "problems": [problem]})
        # The decisions are in the ledger already, so the gate only needs waking.
        return Command(resume=[])

    async def _invoke(self, graph_input: AgentInput | Command[Any], services: Services) -> None:
        lease = services.lease
        self.resources.active[lease.thread_id], self._leases[lease.thread_id] = services, lease
        try:
            config: RunnableConfig = {"configurable": {"thread_id": lease.thread_id, RESOURCES: self.resources}}
            await self._graph.ainvoke(graph_input, config, durability="sync")
            self._saver.keep_last(lease)
        finally:
            del self.resources.active[lease.thread_id], self._leases[lease.thread_id]
