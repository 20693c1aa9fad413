"""Decides whether a call is allowed, asked about or denied."""

import glob
from collections.abc import Collection, Sequence

from forethought.safety.defaults import default_verdict, hard_denial, secret_file_in
from forethought.safety.leaving import AUTO, order_file_in, privileges_of, stays_inside, together
from forethought.safety.matching import concerns, exact_value, matches
from forethought.safety.paths import path_argument
from forethought.safety.shell_syntax import look_through
from forethought.safety.urls import pins_origin
from forethought.state.plan import Mark
from forethought.state.rules import Action, Policy, Rule
from forethought.system.addresses import origin_of
from forethought.tools.calls import WRITERS, Call, Verdict, flag_in, secrets_in
from forethought.tools.workspace import Workspace

_SHELL_EXTRAS = ("background", "outside", "secrets")


def judge(call: Call, policy: Policy, workspace: Workspace, grants: Sequence[Rule] = (), auto: bool = False) -> Verdict:
    """Looks at the file system to resolve paths, so async code calls it in a thread."""

    def matching(rules: Sequence[Rule], action: Action) -> list[Rule]:
        return [rule for rule in rules if rule.action == action and matches(rule, call, workspace)]

    if denial := hard_denial(call, workspace):
        return denial
    if denying := matching(policy.rules, "deny"):
        return Verdict("deny", denying[0].label, f'The rule "{denying[0].label}" forbids this call.')

    secret = secret_file_in(call, workspace)
    orders, privileges = order_file_in(call, workspace) if auto else None, privileges_of(call, auto)
    question = _question(call, policy, matching(policy.rules, "ask"))
    # A grant is a person's answer to an ask rule, so it alone can override one.
    permissions = matching(grants, "allow") + ([] if question else matching(policy.rules, "allow"))
    shortfalls = [_shortfall(rule, call, secret or orders, privileges) for rule in permissions]
    if None in shortfalls:
        rule = permissions[shortfalls.index(None)]
        return Verdict("allow", rule.label, f'The rule "{rule.label}" allows this call.', by_user=True)

    if auto and not (question or orders or privileges) and stays_inside(call, secret, workspace):
        return AUTO
    about_secret = Verdict("ask", "secret file", f"{secret} may hold secrets.") if secret else None
    about_orders = Verdict("ask", "gives orders", f"{orders} gives orders outside the sandbox.") if orders else None
    questions = [*privileges.values(), question or about_secret, about_orders]
    verdict = together(*questions) if any(questions) else default_verdict(call)
    if permissions and verdict.action == "ask":
        reason = f'{verdict.reason} The permission "{permissions[0].label}" does not count: {shortfalls[0]}.'
        return Verdict("ask", verdict.rule, reason)
    return verdict


def grant_for(call: Call) -> Rule:
    """The rule that a person gives by allowing this kind of step for the thread."""
    if (command := call.builtin_text("shell", "command")) is not None:
        name = f"run `{command if len(command) <= 60 else command[:59] + '…'}` in this thread"
        args = {"command": glob.escape(command)} | ({"outside": "true"} if flag_in(call.args, "outside") else {})
        # A pattern is one value, so a command with several secrets asks each time.
        args |= {"secrets": glob.escape(secrets[0])} if (secrets := secrets_in(call.args)) else {}
        free = ["check", *["background"] * flag_in(call.args, "background")]
        return Rule(action="allow", name=name, tool="shell", args=args, untrusted=free)
    if call.is_builtin(*WRITERS):
        return Rule(action="allow", name="edit workspace files in this thread", tool="write_file|edit_file")
    if call.is_builtin("fetch_url", "http_request"):
        # A * in a host would turn the grant into a wildcard.
        origin = (origin_of(str(call.args.get("url"))) or "none://none").replace("*", "%2A")
        verb, untrusted = ("fetch from", ["url"]) if call.is_builtin("fetch_url") else ("send requests to", [])
        name = f"{verb} {origin} in this thread"
        return Rule(action="allow", name=name, tool=call.tool.name, args={"url": f"{origin}/*"}, untrusted=untrusted)
    return Rule(action="allow", name=f"use {call.tool.name} in this thread", tool=glob.escape(call.tool.name))


def _question(call: Call, policy: Policy, asking: list[Rule]) -> Verdict | None:
    if asking:
        return Verdict("ask", asking[0].label, f'The rule "{asking[0].label}" asks about this call.')
    guards = [rule for rule in policy.rules if rule.action != "allow" and "command" in rule.args]
    guard = next((rule for rule in guards if concerns(rule, call)), None)
    command = call.builtin_text("shell", "command")
    if guard and command and not look_through(command).understood:
        return Verdict("ask", guard.label, f'The command is too intricate to check against the rule "{guard.label}".')
    return None


def _shortfall(rule: Rule, call: Call, special_file: str | None, privileges: Collection[str]) -> str | None:
    """Why a permission that matches the call does not cover it."""
    pinned = {name for name, pattern in rule.args.items() if exact_value(name, pattern) is not None}
    if unnamed := [name for name in privileges if name not in rule.args]:
        return f"it does not name the argument {unnamed[0]}"
    if special_file and not pinned & {"command", "path", path_argument(call)}:
        return "it does not name that file exactly"

    is_fetch = call.is_builtin("fetch_url")
    if call.tool.effect == "read" and not is_fetch:
        return None
    risky: set[Mark] = {"untrusted", "workspace"} if is_fetch else {"untrusted"}
    marked = {name for name in (*call.args, *call.marks) if risky & call.plan_marks.union(call.marks.get(name, ()))}
    # Set to nothing, these are as good as left out.
    marked -= {name for name in _SHELL_EXTRAS if call.is_builtin("shell") and not call.args.get(name)}
    was_read, is_controlled = bool(risky & call.plan_marks), call.is_controlled and not is_fetch
    if not (marked or was_read or is_controlled):
        return None

    origin = "untrusted text or the workspace's content" if is_fetch else "untrusted text"
    if call.tool.name not in rule.tools:
        return f"the call derives from {origin}, and the permission does not name the tool exactly"
    if loose := sorted(marked - pinned - set(rule.untrusted)):
        return f"{origin} went into {' and '.join(loose)}, which it neither pins nor lists under `untrusted`"
    pins_site = "url" in rule.args and pins_origin(rule.args["url"])
    if pinned or pins_site:
        return None
    can_pin = bool(call.args or call.tool.parameters.get("properties"))
    # A plan that was written before any such text was read is the user's own, and so is what it has filled in.
    if can_pin and (was_read or (marked and marked >= call.args.keys())):
        return f"the call derives from {origin}, and the permission pins no argument to an exact value"
    if is_controlled and not rule.untrusted_control:
        return "untrusted text decided that it runs, and it neither pins an argument nor has `untrusted_control`"
    return None
