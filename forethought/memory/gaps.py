"""Knowledge gaps: what a run needed and did not know."""

import re
from collections.abc import Iterable

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from forethought.errors import InputError
from forethought.state.ledger import Entry
from forethought.state.memories import Gap
from forethought.state.run import LOW_CONFIDENCE, Run
from forethought.storage.database import Database
from forethought.storage.tables import gaps
from forethought.text.display import cut_line
from forethought.text.words import overlap, terms

SAME_REQUEST = 0.6
CHARACTERS = 500
# How many open gaps, from the latest back, a run may close.
MOST_COMPARED = 500
_ADMITS = re.compile(
    r"\bI (do not|don\Wt) (know|have (any |enough |that |the )?(access|information|data|details|records?))"
    r"|\bI have no (information|data|record|way of knowing)|\bI(\Wm| am) not sure\b"
    r"|\bI (cannot|can\Wt|could not|couldn\Wt) (find|tell|determine)",
    re.IGNORECASE,
)
_MISSING = re.compile(r"not found|no such|there is no|does not exist|unknown|missing|KeyError", re.IGNORECASE)
# Built once, since that costs more than running it.
_OPEN = select(gaps.c.id, gaps.c.request).filter_by(user=bindparam("user"), closed_by=None)
_OPEN = _OPEN.order_by(gaps.c.id.desc()).limit(MOST_COMPARED)


def gap_in(run: Run, entries: Iterable[Entry]) -> Gap | None:
    errors = [entry.error or "" for entry in entries if entry.status == "failed" and run.status == "failed"]
    found: tuple[str, str]
    if missing := next(filter(_MISSING.search, errors), None):
        found = "missing information", missing
    elif _ADMITS.search(run.answer or "") and (run.plan.round or not run.plan.steps):
        found = "admitted", run.answer or ""
    elif run.status == "done" and run.confidence and run.confidence.score < LOW_CONFIDENCE:
        found = "low confidence", " ".join(run.confidence.reasons)
    else:
        return None
    texts = {"request": cut_line(run.recipe.request, CHARACTERS), "detail": cut_line(found[1], CHARACTERS)}
    place = {"thread_id": run.thread_id, "run_id": run.id, "turn": run.number}
    return Gap.model_validate({"kind": found[0], **texts, **place})


def open_gap(connection: Connection, user: str, gap: Gap) -> None:
    """It takes the place of an open gap of the same request."""
    connection.execute(delete(gaps).filter_by(user=user, request=gap.request, closed_by=None))
    connection.execute(insert(gaps), {**gap.model_dump(exclude={"id"}), "user": user})


def close_answered(connection: Connection, user: str, run: Run) -> list[int]:
    request = cut_line(run.recipe.request, CHARACTERS)
    answered = [id for id, asked in connection.execute(_OPEN, {"user": user}) if _asks_the_same(asked, request)]
    if answered:
        connection.execute(update(gaps).where(gaps.c.id.in_(answered)).values(closed_by=run.id))
    return answered


def _asks_the_same(first: str, second: str) -> bool:
    """A name or a number that the first has and the second lacks makes it another question."""
    particulars = terms(" ".join(re.findall(r"(?<=\s)[A-Z]\w*|\w*\d\w*", first)))
    return overlap(first, second) >= SAME_REQUEST and set(particulars) <= set(terms(second))


def read_gaps(database: Database, user: str, closed_too: bool) -> list[Gap]:
    query = select(gaps).filter_by(user=user, **({} if closed_too else {"closed_by": None}))
    with database.read() as connection:
        return [Gap.model_validate(dict(row)) for row in connection.execute(query.order_by(-gaps.c.id)).mappings()]


def close_gap(database: Database, user: str, id: int, erase: bool) -> None:
    change = delete(gaps) if erase else update(gaps).values(closed_by="person")
    with database.write() as connection:
        if not 0 < id < 2**63 or not connection.execute(change.filter_by(user=user, id=id)).rowcount:
            raise InputError(f"There is no gap {id}.", in_terminal="`forethought memory gaps` lists them.")
