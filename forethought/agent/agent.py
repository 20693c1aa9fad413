"""`Agent`: where a program's request comes in."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import BaseModel

from forethought.agent.core import Core, GivenObjects
from forethought.agent.events import Events
from forethought.agent.outputs import Outputs
from forethought.agent.schedules import Schedules
from forethought.agent.setup import Setup
from forethought.agent.tasks import Tasks
from forethought.agent.threads import Threads, branch_before
from forethought.agent.tools import Tools
from forethought.agent.watchers import Inbox, Watchers
from forethought.config.loading import load_settings
from forethought.config.mcp_files import split_given
from forethought.config.planning import ConfidenceSettings, PlanningSettings
from forethought.config.settings import LOCAL_USER, ModelSettings, Settings, refuse_to_members
from forethought.errors import InputError, ThreadBusy
from forethought.state.event import Event, new_id
from forethought.state.ledger import Decision
from forethought.state.limits import Limits
from forethought.state.recipe import ATTACHED_BYTES, REQUEST_CHARACTERS, Recipe
from forethought.state.rules import Policy
from forethought.state.run import Result
from forethought.storage.forks import again
from forethought.storage.ledger import read_entries
from forethought.storage.statistics import Statistics, read_statistics
from forethought.storage.steering import add_steering, steering_for
from forethought.system.threads import in_thread

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from forethought.agent.diagnosis import Finding
    from forethought.connections import Apis
    from forethought.graphs.main import Subgraph
    from forethought.learning import FeedbackLog, Learning
    from forethought.memory import UserMemory
    from forethought.recipes import Recipes


CANCEL_WAIT_SECONDS = 10
STEERING_CHARACTERS = 20_000


class Agent:
    """Plans a request, checks and gates the plan, runs it and answers.

    `tools` holds typed functions, LangChain tools, context providers, and paths of Python files. `mcp_servers` is what
    an MCP config file holds, or the paths of such files. Whatever is left out comes from the environment and the config
    files. `notify` is told of slow set-up, of settings that were ignored and of servers that did not start.
    """

    # Settings that a subclass's agents always have.
    _FIXED: ClassVar[dict[str, Any]] = {}

    def __init__(
        self,
        model: "str | BaseChatModel | None" = None,
        tools: Iterable[Any] = (),
        workspace: str | Path = ".",
        *,
        mcp_servers: Mapping[str, Any] | str | Path | Iterable[str | Path] | None = None,
        builtins: bool = True,
        instructions: str | None = None,
        persona: str | None = None,
        memory: bool | Mapping[str, Any] | None = None,
        learning: bool | Mapping[str, Any] | None = None,
        planning: PlanningSettings | Mapping[str, Any] | None = None,
        confidence: ConfidenceSettings | Mapping[str, Any] | None = None,
        model_settings: ModelSettings | Mapping[str, Any] | None = None,
        fallback_models: Sequence[str] | None = None,
        think_model: str | None = None,
        limits: Limits | Mapping[str, Any] | None = None,
        policy: Policy | Mapping[str, Any] | str | Path | None = None,
        home: str | Path | None = None,
        user: str = LOCAL_USER,
        notify: Callable[[str], None] | None = None,
    ) -> None:
        given = {
            "model": model if isinstance(model, str) else None,
            "instructions": instructions,
            "persona": persona,
            "memory": {"enabled": memory} if isinstance(memory, bool) else memory,
            "learning": {"enabled": learning} if isinstance(learning, bool) else learning,
            "planning": planning,
            "confidence": confidence,
            "model_settings": model_settings,
            "fallback_models": None if fallback_models is None else list(fallback_models),
            "think_model": think_model,
            "limits": limits,
            "policy": policy,
        }
        overrides = {name: _plain(value) for name, value in given.items() if value is not None} | self._FIXED
        if isinstance(policy, str | Path):
            overrides["policy"] = str(Path(policy).resolve())
        self.settings: Settings = load_settings(Path(workspace), Path(home) if home else None, overrides)
        tools = list(tools)
        given_servers, mcp_configs = split_given(mcp_servers)
        objects = GivenObjects(
            model=None if isinstance(model, str) else model,
            model_options=overrides.get("model_settings", {}).pop("options", {}),
            tools=[tool for tool in tools if not isinstance(tool, str | Path)],
            mcp_servers=given_servers,
        )
        base = Recipe(
            workspace=str(self.settings.workspace),
            tool_files=[str(Path(tool).resolve()) for tool in tools if isinstance(tool, str | Path)],
            mcp_configs=mcp_configs,
            builtins=builtins,
            settings=overrides,
        )
        self._core = core = Core(user, self.settings, base, objects, notify or (lambda message: None))
        self.threads, self.outputs, self.events = Threads(core), Outputs(core), Events(core)
        self.tools, self.setup, tasks = Tools(core), Setup(core), Tasks(core)
        self.schedules, self.watchers, self.inbox = Schedules(core, tasks), Watchers(core, tasks), Inbox(core, tasks)
        for message in self.settings.ignored:
            core.notify(message)

    # These are the abilities' own, and each is imported only by a program that uses it.

    @cached_property
    def memory(self) -> "UserMemory":
        from forethought.memory import UserMemory

        return UserMemory(self._core)

    @cached_property
    def learning(self) -> "Learning":
        from forethought.learning import Learning

        return Learning(self._core)

    @cached_property
    def feedback(self) -> "FeedbackLog":
        from forethought.learning import FeedbackLog

        return FeedbackLog(self._core)

    @cached_property
    def recipes(self) -> "Recipes":
        from forethought.recipes import Recipes

        return Recipes(self._core, self._core.recipe_of)

    @cached_property
    def apis(self) -> "Apis":
        from forethought.connections import Apis

        return Apis(self._core)

    async def run(
        self,
        request: str = "",
        thread: str | None = None,
        *,
        plan: str | Path | None = None,
        recipe: str | Path | None = None,
        params: Mapping[str, Any] | None = None,
        attachments: Mapping[str, str] | None = None,
        yes: bool = False,
        auto: bool = False,
        dry_run: bool = False,
        review: bool = False,
        on_event: Callable[[Event], None] | None = None,
    ) -> Result:
        """Run a request, a plan file or a recipe file, until it ends or waits for a person."""
        made = await self._recipe_for(request, plan, recipe, params, yes=yes, auto=auto, dry_run=dry_run, review=review)
        if attachments:
            made = self._with_attachments(made, attachments, has_plan=bool(plan or made.plan))
        thread = new_id() if thread is None else thread
        return await (await self._core.driver()).start(thread, made, Path(plan) if plan else None, on_event)

    def _with_attachments(self, recipe: Recipe, attachments: Mapping[str, str], has_plan: bool) -> Recipe:
        texts = {name: text.encode(errors="replace") for name, text in attachments.items()}
        if sum(map(len, texts.values())) > ATTACHED_BYTES:
            raise InputError(f"Attachments may have {ATTACHED_BYTES:,} bytes. Put the text in a file and name it.")
        if has_plan:
            self._core.notify(f"The steps of a fixed plan do not read {', '.join(texts)}.")
        return recipe.model_copy(update={"attachments": {name: text.decode() for name, text in texts.items()}})

    async def _recipe_for(
        self,
        request: str,
        plan: str | Path | None = None,
        recipe: str | Path | None = None,
        params: Mapping[str, Any] | None = None,
        **options: bool,
    ) -> Recipe:
        if not request.strip() and plan is None and recipe is None:
            raise InputError("The request is empty. Say what to do, or give a plan file or a recipe.")
        if recipe is not None and (request or plan):
            raise InputError("Give a request, a plan file or a recipe, and not two of them.")
        if len(request) > REQUEST_CHARACTERS:
            raise InputError(f"A request may have {REQUEST_CHARACTERS} characters. Put the text in a file and name it.")
        if plan is not None or options.get("yes"):
            refuse_to_members(self.settings, "run a plan file, or approve every step at once")
        prompt = request.encode(errors="replace").decode()
        made = self._core.base.model_copy(update={"prompt": prompt, "params": dict(params or {}), **options})
        if recipe is not None:
            from forethought.recipes import bind_file

            bound = await in_thread(bind_file, await self._core.database(), self.settings, recipe, made.params, made)
            for warning in bound.warnings:
                self._core.notify(warning)
            made = bound.recipe
        elif plan is None and request.lstrip().startswith("/"):
            resources = await self._core.resources()
            made = await in_thread(resources.catalogue.with_prompt, await self._core.settings(), made)
        return made

    def run_sync(self, request: str = "", thread: str | None = None, **options: Any) -> Result:
        """`run`, for a program that has no event loop."""
        return asyncio.run(self.run(request, thread, **options))

    async def stream(self, request: str = "", thread: str | None = None, **options: Any) -> AsyncIterator[Event]:
        """`run`, as its events. The last is of type "result", and its data is the result."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        task = asyncio.ensure_future(self.run(request, thread, on_event=events.put_nowait, **options))
        task.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield event
        finally:
            task.cancel()
            await asyncio.wait([task])
        result = task.result()
        yield Event(type="result", thread_id=result.thread_id, run_id=result.run_id, data=result.model_dump())

    async def resume(
        self,
        thread: str,
        *decisions: Decision,
        limits: Limits | Mapping[str, Any] | None = None,
        model: str | None = None,
        as_of: float | None = None,
        retry: bool = False,
        on_event: Callable[[Event], None] | None = None,
    ) -> Result:
        """Go on with an unfinished run. The decisions reach only what was pending at `as_of`, by default now.

        With `retry`, a run that has failed goes on too. Its finished steps are kept, and the rest are tried again.
        """
        as_of = as_of or time.time()
        overrides = {name: _plain(value) for name, value in {"limits": limits, "model": model}.items() if value}
        if overrides:
            refuse_to_members(self.settings, "change a run's model or limits")
        return await (await self._core.driver()).resume(thread, decisions, overrides, as_of, on_event, retry)

    async def rerun(
        self,
        thread: str,
        turn: int | None = None,
        request: str | None = None,
        *,
        name: str | None = None,
        review: bool = False,
        auto: bool = False,
        on_event: Callable[[Event], None] | None = None,
    ) -> Result:
        """Run a turn again, or with another request, on a new thread that has only the turns before it.

        The old thread stays. As in any fork, an effect that it has had is not repeated unasked.
        """
        records, name = await self._core.records(), name or new_id()
        run = await in_thread(records.turn, thread, turn)
        entries = await in_thread(read_entries, records.database, run.id)
        typed = await in_thread(steering_for, records.database, run.id)
        request = request if request is None else (await self._recipe_for(request)).prompt
        recipe = again(
            run, entries, typed, self._core.base.model_copy(update={"review": review, "auto": auto}), request
        )
        driver = await self._core.driver()
        await in_thread(driver.checked, recipe, None)
        await branch_before(self._core, run, name, recipe.request if request and run.number == 1 else None)
        try:
            return await driver.start(name, recipe, None, on_event)
        except Exception:
            if not await in_thread(records.runs.ids_since, name, run.number):
                await in_thread(records.delete, name)
            raise

    async def steer(self, thread: str, message: str) -> bool:
        """Give the thread's run, in whichever process it is, a message for its next round. False if it has ended."""
        from forethought.safety import screen_text

        if not 0 < len(message := message.strip().encode(errors="replace").decode()) <= STEERING_CHARACTERS:
            raise InputError(f"A message for a run has 1 to {STEERING_CHARACTERS:,} characters.")
        records = await self._core.records()
        run = await in_thread(records.turn, thread)
        if parent := run.recipe.parent:
            raise InputError(f'Thread "{thread}" is a sub-task. Write to its parent "{parent.thread_id}".')
        workspace = Path(run.recipe.workspace or self.settings.workspace)
        rules = (await in_thread(load_settings, workspace, self.settings.home, run.recipe.settings)).policy.text
        screened = screen_text(message, "request", rules, run.mask_key)
        if rule := screened.blocked_by or screen_text(message, "prompt", rules).blocked_by:
            raise InputError(f'The message is blocked by the rule "{rule}".')
        return await in_thread(add_steering, records.database, run.id, screened.text, list(screened.hidden.values()))

    async def cancel(self, thread: str) -> Result:
        """Stop the thread's run, in whichever process it is. A run that has ended is left as it is."""
        records = await self._core.records()
        run = await in_thread(records.turn, thread)
        deadline = time.monotonic() + CANCEL_WAIT_SECONDS
        if run.resumable:
            await in_thread(records.runs.request_cancel, run.id)
        while run.resumable and time.monotonic() < deadline:
            try:
                await in_thread(records.cancel_idle, thread, run.number)
            except ThreadBusy:
                await asyncio.sleep(0.05)
            run = await in_thread(records.turn, thread, run.number)
        await in_thread(self._core.end_calls, thread)
        return await in_thread(records.result, run)

    async def history(self, thread: str, limit: int | None = None, *, before: int | None = None) -> list[Result]:
        """The thread's last `limit` turns, or the last before that turn, oldest first."""
        records = await self._core.records()
        await in_thread(records.threads.title, thread)
        return await in_thread(lambda: [records.result(run) for run in records.runs.of_thread(thread, limit, before)])

    def graph(self) -> "Subgraph":
        """This agent as a compiled graph that takes and gives `messages`, to be a node of another LangGraph graph."""
        from forethought.graphs.hosted import Host
        from forethought.graphs.main import build_subgraph

        return build_subgraph(Host(self._core.open_driver().resources, self._recipe_for, is_inner=True))

    async def command(self, message: str) -> str | None:
        """Carries out a chat's `/set_preference`, `/remember` or `/prompts`. Gives the reply, or None for any other."""
        from forethought.memory import chat_command

        if message.strip() == "/prompts":
            lines = [f"{usage}  {about}".rstrip() for usage, about in (await self.tools.prompts()).items()]
            return "\n".join(lines) or "No MCP server has a prompt."
        return await chat_command(self.memory, message)

    async def statistics(self, since: float = 0) -> Statistics:
        """The outcome, usage and tool errors of the latest 10,000 runs that started at `since` or later."""
        records = await self._core.records()
        return await in_thread(read_statistics, records.database, records.user, since)

    async def diagnose(self) -> "list[Finding]":
        """Check the settings and the sandbox, and have the model make one tool call."""
        resources = await self._core.resources()
        from forethought.agent.diagnosis import diagnose

        settings = (await in_thread(resources.set_up, self._core.base)).settings
        return await diagnose(settings, resources.pool, has_own_model=self._core.given.has_model)

    async def is_in_scope(self, task: str) -> bool:
        """Whether the model finds a caller's task among those of the setting `callers.scope`. With none, any is."""
        from forethought.safety import is_in_scope

        resources, settings = await self._core.resources(), await self._core.settings()
        return await is_in_scope(resources.models_outside_a_run(settings), settings.callers.scope, task)

    def close(self) -> None:
        self._core.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, *exception: object) -> None:
        try:
            if kind is None:
                await self._core.jobs.settle()
        finally:
            await in_thread(self.close)


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_unset=True)
    return dict(value) if isinstance(value, Mapping) else value
