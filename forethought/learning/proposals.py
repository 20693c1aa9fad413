"""Has a model propose advice for the planner, from runs that failed or were disliked."""

from sqlalchemy import or_, select

from forethought.errors import InputError
from forethought.models.cascade import Models
from forethought.prompts import render
from forethought.state.outcomes import outcome_text, spell_call
from forethought.state.run import Run
from forethought.storage.database import Database
from forethought.storage.forgotten import forgotten_turns
from forethought.storage.ledger import read_entries
from forethought.storage.tables import feedback, runs
from forethought.storage.values import ValueReader
from forethought.text.display import cut_line, excerpt

MOST_TRACES = 5
ADVICE_CHARACTERS = 600


def failed_traces(database: Database, user: str) -> list[str]:
    query = (
        select(runs.c.body, feedback.c.correction)
        .outerjoin_from(runs, feedback, feedback.c.run_id == runs.c.id)
        .where(
            runs.c.user == user,
            or_(runs.c.status == "failed", feedback.c.rating == "down", feedback.c.correction != ""),
        )
        .order_by(runs.c.started_at.desc())
        .limit(MOST_TRACES * 10)
    )
    with database.read() as connection:
        values = ValueReader(connection, user)
        found = [(values.load(Run, body), correction) for body, correction in connection.execute(query).all()]
    forgotten = forgotten_turns(database, [run.id for run, _ in found])
    found = [(run, correction) for run, correction in found if run.id not in forgotten]
    # An outage is no fault of the prompt's.
    planned = [(run, correction) for run, correction in found if not run.recipe.plan and not run.resumable]
    if not planned:
        raise InputError("No run has failed or been rated down, so there is nothing to learn from yet.")
    return [_trace(database, run, correction) for run, correction in planned[:MOST_TRACES]]


def _trace(database: Database, run: Run, correction: str | None) -> str:
    lines = [f"Request: {cut_line(run.recipe.request, 400)}"]
    entries = read_entries(database, run.id)
    # The advice joins every later prompt, so no stranger's text may shape it.
    if "untrusted" in run.marks:
        lines += [f"{entry.tool}: {entry.status}" for entry in entries.values()][:8]
    else:
        lines += [
            f"{spell_call(step.tool, step.args, 60)} gave: {excerpt(outcome_text(step.id, entries), 200)}"
            for step in run.plan.steps[:8]
        ]
        lines += [f"Answer: {cut_line(run.answer or '', 300)}"]
    return "\n".join([*lines, *([f"The user's correction: {cut_line(correction, 300)}"] if correction else [])])


async def propose_advice(models: Models, traces: list[str]) -> str:
    return " ".join((await models.write(render("propose", traces=traces))).split())[:ADVICE_CHARACTERS]
