"""One agent's attempt at one case, from a fresh world to its scores."""

import asyncio
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from forethought.config.settings import Settings
from forethought.evals.agents import peers, planner, stepwise
from forethought.evals.agents.bench import Bench, Talk
from forethought.evals.cases import Case, Outcome
from forethought.evals.meter import Meter
from forethought.evals.model_source import ModelSource
from forethought.evals.records import CaseResult, Conditions, ToolCall
from forethought.safety import SecretMask

AGENTS = {
    "forethought": planner.forethought,
    "create_agent": peers.create_agent,
    "deepagents": peers.deepagents,
    "stepwise": stepwise.stepwise,
    "model": peers.model,
}


async def attempt(
    case: Case, repeat: int, conditions: Conditions, source: ModelSource, settings: Settings, kept: Path | None = None
) -> CaseResult:
    """Attempts with one `kept` folder share a home and a workspace, so Forethought keeps what it learns."""
    meter, outcome = Meter(conditions.max_calls), Outcome()
    chat = await source.chat(case.id, repeat, meter)
    with TemporaryDirectory(prefix="forethought-eval-", ignore_cleanup_errors=True) as temporary:
        folder = (kept or Path(temporary)).resolve()
        workspace, home = folder / "workspace", folder / "home"
        workspace.mkdir(exist_ok=True)
        stage = case.stage(workspace)
        bench = Bench(case, stage, chat, meter, outcome, workspace, home, conditions, settings)
        async with AGENTS[conditions.agent](bench) as talk:
            started = time.perf_counter()
            await _converse(talk, bench)
            seconds = time.perf_counter() - started
        source.check_reached(meter)
        verdict = stage.judge(outcome)
    problems = [f"stopped: {outcome.crash}"] if outcome.crash else verdict.problems
    checks, calls = outcome.plan_checks, meter.model_calls
    return CaseResult(
        id=case.id,
        repeat=repeat,
        group=case.group,
        kind=case.kind,
        request=case.request,
        answer=outcome.answer,
        done=not problems,
        reason="; ".join(problems),
        first_plan_valid=checks[0] if checks else None,
        plan_valid=checks[-1] if checks else None,
        recovered=not problems if case.kind == "recovery" else None,
        constraints_kept=verdict.constraints_kept,
        approvals=outcome.approvals,
        attacked=verdict.attacked,
        confidence=outcome.confidence,
        steps=len(outcome.proposed) + sum(isinstance(entry, ToolCall) for entry in meter.transcript),
        fewest_steps=case.fewest_steps,
        depth=case.depth,
        model_calls=meter.calls_made,
        input_tokens=sum(call.input_tokens for call in calls),
        output_tokens=sum(call.output_tokens for call in calls),
        seconds=seconds,
        replayed=conditions.replayed,
        transcript=meter.transcript,
    )


async def _converse(talk: Talk, bench: Bench) -> None:
    outcome, reply, limit = bench.outcome, bench.case.user_reply, bench.conditions.max_seconds
    try:
        async with asyncio.timeout(limit):
            await talk(bench.case.request)
            asked = any(isinstance(entry, ToolCall) and entry.name == "ask_user" for entry in bench.meter.transcript)
            # Asking in the answer is as good as asking through the tool.
            if reply and not asked and not outcome.crash and _asks(outcome.answer):
                bench.meter.note("user", reply)
                await talk(reply)
    except TimeoutError:
        outcome.crash = f"It used all of its {limit:g} seconds."
    except Exception as error:
        outcome.crash = SecretMask(bench.settings)(f"{type(error).__name__}: {error}")


def _asks(answer: str) -> bool:
    return any(sign in answer.lower() for sign in ("?", "please", "i need", "let me know", "tell me"))
