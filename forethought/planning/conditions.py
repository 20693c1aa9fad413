"""Settles a request's condition in a call of its own. With it in view, a small model acts on its words."""

from collections.abc import Mapping

from forethought.models.cascade import Models
from forethought.planning.reply_schema import condition_schema, decision_schema
from forethought.planning.wording import (
    guards_its_first_order,
    has_another_branch,
    orders_no_action,
    picks_some,
    sets_a_condition,
)
from forethought.prompts import Prompt, render
from forethought.state.ledger import Entry, done_outcome
from forethought.state.plan import Plan
from forethought.tools.base import Tool


def is_ready_to_decide(request: str, plan: Plan, tools: Mapping[str, Tool], entries: Mapping[str, Entry]) -> bool:
    is_settled = all(done_outcome(entries, step.id) for step in plan.latest_steps)
    is_own = any(name in tools and not tools[name].builtin for name in plan.intended)
    is_choice = sets_a_condition(plan.decided or request) or (not plan.decided and picks_some(request) and is_own)
    return plan.open and is_settled and is_choice and bool(plan.intended)


async def decide(models: Models, prompt: Prompt, actions: list[str], request: str, plan: Plan) -> Plan:
    """The plan, with what is left of the request and the action that this takes."""
    decision = await models.fill(prompt, decision_schema(actions))
    left = str(decision.get("therefore") or request)
    intended = [name for name in actions if name == decision.get("action") and not orders_no_action(left)]
    if intended and guards_its_first_order(left) and not await _holds(models, left, str(decision.get("check"))):
        intended, left = [], request
    owes = bool(intended) and not sets_a_condition(left)
    return plan.model_copy(update={"decided": left, "intended": intended, "owes_steps": owes})


async def _holds(models: Models, order: str, check: str) -> bool:
    """For a model that has checked the facts, and then copied the order with its condition."""
    if has_another_branch(order):
        return True
    reply = await models.fill(render("condition", order=order, check=check), condition_schema())
    return reply.get("is_true") is not False
