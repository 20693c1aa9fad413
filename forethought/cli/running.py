"""The commands that run the agent: run, chat, resume and cancel."""

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Exit, Option

from forethought.cli import options
from forethought.cli.output import say, show_json, show_result
from forethought.errors import ForethoughtError, InputError

if TYPE_CHECKING:
    from forethought import Agent

Continue = Annotated[bool, Option("--continue", "-c", help="Go on with this workspace's last thread.")]
Stdin = Annotated[
    bool | None, Option("--stdin/--no-stdin", help="Wait for all the piped text, or read none.", show_default=False)
]


def run(
    text: Annotated[str, Argument(metavar="[TEXT]", show_default=False)] = "",
    plan: Annotated[Path | None, Option(metavar="FILE", help="Run a plan file.")] = None,
    recipe: options.Recipe = None,
    params: options.Params = None,
    thread: options.Thread = None,
    go_on: Continue = False,
    workspace: options.Workspace = Path(),
    model: options.Model = None,
    persona: options.Persona = None,
    mode: options.Mode = None,
    strategy: options.Strategy = None,
    effort: options.Effort = None,
    settings: options.Set = None,
    tools: options.Tools = None,
    mcp_config: options.McpConfig = None,
    no_builtins: options.NoBuiltins = False,
    yes: options.Yes = False,
    auto: options.Auto = False,
    review: options.Review = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Plan, check and gate, and run nothing.")] = False,
    limit: options.Limit = None,
    stdin: Stdin = None,
    as_json: options.Json = False,
) -> None:
    """Run a request, a plan file or a recipe. Text that is piped in goes with it, as untrusted data."""
    from forethought.cli.piped import piped_text

    if text and plan:
        raise InputError("Give a request or --plan, not both.")
    if stdin and plan:
        raise InputError("A plan file takes nothing from stdin. Give it --params.")
    limits = options.pairs(limit, "--limit")
    how: dict[str, Any] = {
        "params": options.pairs(params, "--params"),
        "yes": yes,
        "auto": auto,
        "review": review,
        "dry_run": dry_run,
    }
    # Before the slow imports, so that unfit input is refused at once.
    with piped_text(stdin if text.strip() or recipe else False) as piped:
        from forethought import Agent
        from forethought.cli.conversation import diff_of, finish_notes, see_through
        from forethought.cli.recipes import with_answers
        from forethought.state.event import new_id

        how["attachments"] = {"stdin": piped} if piped else None
        agent = Agent(
            model,
            tools or [],
            workspace,
            mcp_servers=mcp_config,
            builtins=not no_builtins,
            persona=persona,
            limits=limits,
            notify=say,
            **options.deliberation(settings, mode=mode, strategy=strategy, effort=effort),
        )
        with closing(agent):
            thread = _last_thread(agent, thread) if go_on else new_id() if thread is None else thread
            if recipe:
                how |= {
                    "recipe": recipe,
                    "params": how["params"] if as_json else with_answers(agent, recipe, how["params"]),
                }
            result = see_through(agent, thread, partial(agent.run, text, thread, plan=plan, **how), may_ask=not as_json)
            status = show_result(result, as_json, partial(diff_of, agent, result))
            if not as_json and not result.halt:
                later = f", and {result.later_calls} more to take notes" * bool(result.later_calls)
                say(f"[{result.status}; thread {thread}; model calls: {result.usage.model_calls}{later}]")
            finish_notes(agent)
    raise Exit(status)


def chat(
    thread: options.Thread = None,
    go_on: Continue = False,
    workspace: options.Workspace = Path(),
    model: options.Model = None,
    persona: options.Persona = None,
    mode: options.Mode = None,
    strategy: options.Strategy = None,
    effort: options.Effort = None,
    settings: options.Set = None,
    tools: options.Tools = None,
    mcp_config: options.McpConfig = None,
    no_builtins: options.NoBuiltins = False,
    yes: options.Yes = False,
    auto: options.Auto = False,
    review: options.Review = False,
    limit: options.Limit = None,
) -> None:
    """Talk to the agent, turn by turn."""
    from forethought import Agent
    from forethought.cli.conversation import converse, finish_notes

    limits = options.pairs(limit, "--limit")
    agent = Agent(
        model,
        tools or [],
        workspace,
        mcp_servers=mcp_config,
        builtins=not no_builtins,
        persona=persona,
        limits=limits,
        notify=say,
        **options.deliberation(settings, mode=mode, strategy=strategy, effort=effort),
    )
    with closing(agent):
        converse(agent, _last_thread(agent, thread) if go_on else thread, yes=yes, auto=auto, review=review)
        finish_notes(agent)


def _last_thread(agent: "Agent", named: str | None) -> str:
    import asyncio

    if named is not None:
        raise InputError("Give --thread or --continue, not both.")
    if (thread := asyncio.run(agent.threads.last())) is None:
        raise InputError(f"There is no thread to continue in {agent.settings.workspace}. Leave out --continue.")
    return thread


def resume(
    context: Context,
    thread: options.ThreadId,
    approve: Annotated[bool, Option("--approve", help="Approve; with --step, run an in-doubt step again.")] = False,
    allow: Annotated[bool, Option("--allow", help="Approve, and allow that kind of step for the thread.")] = False,
    reject: Annotated[bool, Option("--reject", help="Reject, or give up an in-doubt step.")] = False,
    answer: Annotated[str | None, Option(metavar="TEXT", help="Answer, or record that a step happened.")] = None,
    step: Annotated[list[str] | None, Option(metavar="ID", help="The step that this is for. Repeatable.")] = None,
    reason: Annotated[str, Option(metavar="TEXT", help="With --reject: why, for the replanner.")] = "",
    edit: Annotated[str | None, Option(metavar="JSON", help="Approve with these arguments changed.")] = None,
    retry: Annotated[bool, Option("--retry", help="Try a failed run again, keeping what is done.")] = False,
    model: options.Model = None,
    limit: options.Limit = None,
    as_json: options.Json = False,
) -> None:
    """Go on with a run that waits, was interrupted or reached a limit."""
    import asyncio

    from forethought import Agent, Decision
    from forethought.cli.conversation import conclude, read_args

    flags = {"approve": approve or (edit and not allow), "allow": allow, "reject": reject, "answer": answer is not None}
    actions = [action for action, given in flags.items() if given]
    if len(actions) > 1 or (step and not actions) or (reason and not reject):
        raise InputError("Give one of --approve, --allow, --reject [--reason TEXT] and --answer TEXT.")
    details = {"steps": step or [], "text": answer or reason, "args": read_args(edit) if edit else None}
    decisions = [Decision.model_validate({"action": action, **details}) for action in actions]
    with closing(Agent(notify=say)) as agent:
        so_far = asyncio.run(agent.threads.result(thread))
        limits = options.pairs(limit, "--limit")
        work = partial(agent.resume, thread, *decisions, limits=limits, model=model, as_of=context.obj, retry=retry)
        raise Exit(conclude(agent, thread, work, as_json, so_far))


def steer(thread: options.ThreadId, message: str) -> None:
    """Give a thread's run a message, which the model reads at its next round."""
    import asyncio

    from forethought import Agent

    with closing(Agent()) as agent:
        if not asyncio.run(agent.steer(thread, message)):
            raise InputError(f'The run of thread "{thread}" has ended. To go on with the thread, use `run --thread`.')
    say("The model reads it at its next round.")


def cancel(thread: options.ThreadId, as_json: options.Json = False) -> None:
    """Stop a thread's run, in whichever process it is."""
    import asyncio

    from forethought import Agent

    with closing(Agent()) as agent:
        result = asyncio.run(agent.cancel(thread))
    if as_json:
        show_json(result.model_dump(mode="json"))
    if result.status == "running":
        raise ForethoughtError("The run has been told to stop, and its process has not answered yet.")
    say(
        result.answer or ""
        if result.status == "cancelled"
        else f"There is nothing to cancel: the run is {result.status}."
    )
