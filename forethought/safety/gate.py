"""Decides whether one call may run: the policy first, then approvals, repeats, principles and `--yes`."""

import asyncio
import re
from dataclasses import replace

from forethought.context import RunContext
from forethought.errors import RunStopped, ToolRefused
from forethought.safety.leaving import AUTO, NAMED_SECRET, privileges_of, together
from forethought.safety.policy import grant_for, judge
from forethought.safety.repeats import judge_overruled, judge_repeat
from forethought.safety.review import review_call
from forethought.state.ledger import Entry
from forethought.state.rules import Rule
from forethought.system.addresses import origin_of
from forethought.tools.builtin import builtin_tool
from forethought.tools.calls import Call, RedirectAsks, Verdict

_STRICTNESS = {"allow": 0, "ask": 1, "deny": 2}
_REVEALS = Verdict("ask", "masked secret", "It would pass on the real text of a masked secret, which always asks.")


class Gate:
    def __init__(self, context: RunContext) -> None:
        self._context, self.settings, self.workspace = context, context.settings, context.workspace
        self.ledger, self.journal, self.models = context.recorder.ledger, context.journal, context.models
        self._reviews: dict[str, Verdict] = {}
        self._recorded: dict[str, Verdict] = {}

    async def admit(self, call: Call, entry: Entry, edit_comes_first: bool = False) -> Verdict:
        """Judge a call whose arguments are all known."""
        try:
            verdict = await self._decide(call, entry, edit_comes_first)
        except RunStopped:
            raise
        except Exception as error:
            verdict = _failed(error)
        return self._record(entry, verdict)

    async def forbids(self, call: Call, entry: Entry) -> Verdict | None:
        """A denial that already follows from the tool and from those arguments that are known."""
        try:
            verdict = await self._by_policy(call)
        except Exception as error:
            verdict = _failed(error)
        return self._record(entry, verdict) if verdict.action == "deny" else None

    async def lets_pass(self, call: Call) -> bool:
        """Whether the policy allows a read with no word from a person. Nothing is recorded, since it is no step yet."""
        return (await self._by_policy(call)).action == "allow"

    async def by_forks(self, call: Call, entry: Entry) -> Verdict | None:
        """A question, if another copy of this turn has had the same effect and nobody has been told."""
        other_runs = self.ledger.other_runs
        if call.tool.effect == "read" or call.tool.is_subtask or other_runs.copies == []:
            return None
        forked = await asyncio.to_thread(other_runs.forked, entry)
        if forked is None or forked.at <= entry.forks_at:
            return None
        return Verdict("ask", "done-in-a-fork", forked.reason, forks_at=forked.at)

    async def admit_redirect(self, call: Call, entry: Entry, url: str) -> None:
        """Raises, unless the call could have been made to that address in the first place."""
        names_its_url = call.is_builtin("fetch_url", "http_request")
        hop = (
            replace(call, args=call.args | {"url": url})
            if names_its_url
            else Call(builtin_tool("fetch_url"), {"url": url}, {})
        )
        verdict, address = await self._by_policy(hop), re.split(r"[?#]", url)[0]
        reason = f"It redirects to {address}. {verdict.reason}"
        if verdict.action == "deny":
            raise ToolRefused(reason)
        # The user has chosen a service's own address. A private one on another host is refused once it is looked up.
        if (
            verdict.action == "allow"
            or self._context.recipe.yes
            or (not names_its_url and verdict.rule == "private address")
        ):
            return
        if verdict.rule == "private address" and origin_of(url) != origin_of(str(call.args["url"])):
            return
        # Not the whole address, since a link for one download is another each time.
        is_approved, question = entry.approved == entry.fingerprint, f"{verdict.rule} {origin_of(url)}"
        if not (is_approved and (question in entry.redirects or verdict.rule == (await self._by_policy(call)).rule)):
            raise RedirectAsks(reason, verdict.rule, question)

    def grant_for(self, call: Call) -> Rule:
        """The rule that lets such calls pass for the rest of the thread, once a person has allowed them."""
        return grant_for(call)

    async def _decide(self, call: Call, entry: Entry, edit_comes_first: bool) -> Verdict:
        verdict = await self._by_policy(call)
        gives_a_secret = verdict.rule == NAMED_SECRET
        if self.settings.confined and verdict.rule == "private address":
            return replace(verdict, action="deny")
        if verdict.action == "deny":
            return verdict
        forked = await self.by_forks(call, entry)
        if entry.approved == entry.fingerprint:
            if forked:
                return forked
            # A member's word does not open the server's own network, which an address may turn out to be in.
            is_enough = not (self.settings.confined and call.is_builtin("fetch_url", "http_request"))
            return Verdict("allow", "approval", "A person approved these arguments.", is_enough or verdict.by_user)
        verdict = await self._by_principles(call, entry, verdict)
        if verdict.action == "deny":
            return verdict
        repeat = judge_repeat(call, entry, self.ledger, edit_comes_first)
        overruled = judge_overruled(call, entry, self.ledger.entries)
        if forked or overruled or call.reveals:
            # One word of the same earlier effect is enough.
            repeat = None if forked and repeat and repeat.rule == "repeated-effect" else repeat
            return together(forked, overruled, _REVEALS if call.reveals else None, repeat, verdict)
        # What stays in the sandbox has reached nobody, so doing it again is no second effect.
        if repeat and (verdict != AUTO or repeat.rule == "earlier-doubt"):
            verdict = together(repeat, verdict) if privileges_of(call, self._context.recipe.auto) else repeat
            if repeat.rule == "earlier-doubt" or (repeat.rule == "repeated-effect" and call.tool.effect == "external"):
                return verdict
        if gives_a_secret:
            return verdict
        if self._context.recipe.yes and (verdict.action == "ask" or call.tool.source == "outside"):
            return Verdict("allow", "yes", "The run was started with --yes.", by_user=True)
        return verdict

    async def _by_policy(self, call: Call) -> Verdict:
        arguments = (call, self.settings.policy, self.workspace, self.ledger.grants, self._context.recipe.auto)
        may_look_at_files = call.tool.builtin or "path" in call.args
        return await asyncio.to_thread(judge, *arguments) if may_look_at_files else judge(*arguments)

    async def _by_principles(self, call: Call, entry: Entry, verdict: Verdict) -> Verdict:
        principles = self.settings.policy.principles
        if not principles or call.tool.effect == "read" or call.tool.is_subtask:
            return verdict
        if entry.fingerprint not in self._reviews:
            request = self._context.recipe.phase.goal if self._context.recipe.phase else self._context.recipe.request
            self._reviews[entry.fingerprint] = await review_call(self.models, principles, request, call)
        return max(verdict, self._reviews[entry.fingerprint], key=lambda option: _STRICTNESS[option.action])

    def _record(self, entry: Entry, verdict: Verdict) -> Verdict:
        # A step is judged with its plan and again as it starts. One event serves when the two agree.
        if self._recorded.get(entry.key) != verdict:
            self._recorded[entry.key] = verdict
            data = {"tool": entry.tool, "action": verdict.action, "rule": verdict.rule, "reason": verdict.reason}
            self.journal.record("gate.decision", step=entry.key, **data)
        return verdict


def _failed(error: Exception) -> Verdict:
    return Verdict("deny", "gate-error", f"The gate could not judge this step: {error}")
