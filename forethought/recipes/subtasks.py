"""The recipe of a sub-task, from its parent's and from the step that starts it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from forethought.context import RunContext
from forethought.errors import ToolError
from forethought.recipes.binding import bind
from forethought.recipes.files import RecipeFile
from forethought.recipes.permissions import grants_of
from forethought.state.recipe import PHASE, REQUEST_CHARACTERS, Parent, Phase, Recipe
from forethought.state.references import as_text
from forethought.text.display import did_you_mean
from forethought.tools.base import Tool
from forethought.tools.builtin import builtin_tool
from forethought.tools.calls import Call, Verdict, marks_of_arguments
from forethought.tools.workspace import Workspace

# The rest is inherited: the workspace, tools, settings, permissions, `yes`, `auto` and `review`.
_NOT_INHERITED = (
    *("prompt", "plan", "params", "spelled", "file", "title", "servers", "response_schema", "retry"),
    *("earlier", "earlier_marks", "phase", "attachments"),
)


def child_recipe(context: RunContext, step: str, call: Call, judge: Callable[[Call], Verdict]) -> Recipe:
    """`judge` gives the policy's verdict. It blocks."""
    run, tools, settings = context.run, context.tools, context.settings
    above = run.recipe.parent
    depth, root = (above.depth + 1, above.root_id) if above else (1, run.id)
    if depth > settings.limits.depth:
        raise ToolError(f"Sub-tasks may nest only to the limit depth={settings.limits.depth}. Do this step yourself.")
    parent = Parent(thread_id=run.thread_id, run_id=run.id, root_id=root, step=step, depth=depth)
    fresh: dict[str, Any] = {name: getattr(Recipe(), name) for name in _NOT_INHERITED}
    base = run.recipe.model_copy(update=fresh | {"parent": parent, "marks": sorted(marks_of_arguments(call))})
    if call.is_builtin(PHASE):
        goal, given = run.recipe.request, {name: call.args[name] for name in ("done_when", "earlier")}
        of_the_goal = {"phase": Phase(goal=goal, **given), "attachments": run.recipe.attachments}
        return base.model_copy(update=_ad_hoc(call.args, call.args.get("tools"), tools) | of_the_goal)
    if call.tool.builtin:
        # A model may write an empty list for an argument that it has no use for.
        return base.model_copy(update=_ad_hoc(call.args, call.args.get("tools") or None, tools))

    sub = next(sub for sub in run.recipe.sub_recipes if sub.name == call.tool.name)
    file = RecipeFile(Path(sub.file))
    if file.version() != sub.version:
        raise ToolError(f"{sub.file} has changed since this run began, so it is not run.")
    values = sub.values | {key: value for key, value in call.args.items() if value is not None}
    grants = grants_of(context.lease.database, context.lease.user, settings)
    bound = bind(file, values, base, settings, grants, partial(_readable, judge, context.workspace))
    recipe, plan = bound.recipe, bound.recipe.plan
    if plan and (marks := marks_of_arguments(replace(call, marks={}))):
        # Such text, or a model that had read it, chose to run the plan, and so chose each of its steps.
        steps = [one.model_copy(update={"marks": sorted(marks)}) for one in plan.steps]
        plan = plan.model_copy(update={"steps": steps})
    own = {"overrides": bound.overrides, "lends_tools": not bound.lists_extensions}
    return recipe.model_copy(update={"plan": plan, "parent": parent.model_copy(update=own)})


def _ad_hoc(args: Mapping[str, Any], names: Any, tools: Mapping[str, Tool]) -> dict[str, Any]:
    """With None for `names`, it has its parent's tools."""
    prompt = "\n\n".join(as_text(args[name]) for name in ("task", "data") if args.get(name))
    if not 0 < len(prompt.strip()) <= REQUEST_CHARACTERS:
        raise ToolError(f"A sub-task has 1 to {REQUEST_CHARACTERS} characters, with its data.")
    if names is None:
        return {"prompt": prompt}
    names = list(map(as_text, names if isinstance(names, list) else [names]))
    for name in (name for name in names if name not in tools):
        raise ToolError(f'A sub-task can have only tools of yours, and "{name}" is none.{did_you_mean(name, tools)}')
    return {"prompt": prompt, "only_tools": names}


def _readable(judge: Callable[[Call], Verdict], workspace: Workspace, path: str) -> Path:
    """A model or a file chose this path, so it must be one that `read_file` would open without asking."""
    verdict = judge(Call(builtin_tool("read_file"), {"path": path}, {}))
    if verdict.action != "allow":
        raise ToolError(f"{path} cannot be given to a sub-recipe. {verdict.reason}")
    return workspace.resolve(path)
