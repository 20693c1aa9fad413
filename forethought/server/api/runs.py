"""Starting a run, following it, settling what it asks, and stopping it."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Response
from pydantic import ConfigDict, Field, JsonValue

from forethought import Decision, InputError, Result
from forethought.server.api.access import Me
from forethought.server.api.shapes import Body, Run, Wait
from forethought.team import Member

router = APIRouter(tags=["runs"])
_UNDER_WAY: dict[int | str, dict[str, Any]] = {202: {"model": Run, "description": "The run is queued or under way."}}


class NewRun(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"request": "What is 17% of 340?"}]})

    request: str = ""
    recipe: str | None = Field(None, description="The name of one of the server's recipes, in place of a request.")
    params: dict[str, JsonValue] = Field({}, description="The recipe's parameters.")
    thread_id: str | None = Field(None, description="A thread to go on with. Left out, there is a new one.")
    dry_run: bool = False
    auto: bool = Field(False, description="Run edits and commands unasked, in the sandbox and after a snapshot.")
    review: bool = Field(False, description="Ask for approval of each plan before any of it runs.")


class StepDecision(Body):
    step: str
    action: Literal["approve", "reject", "answer"]
    text: str = Field("", description="The answer, or the reason for a rejection.")
    args: dict[str, JsonValue] | None = Field(None, description="Arguments to change before an approved step runs.")


class Resumption(Body):
    decisions: list[StepDecision] = Field([], description="What is left out stays pending.")
    as_of: float | None = Field(None, description="That of the run as you read it. Decisions need it.")
    retry: bool = Field(False, description="Go on with a run that has failed. Its finished steps are kept.")


@router.post("/runs", responses=_UNDER_WAY)
async def start_run(
    new: NewRun,
    me: Me,
    response: Response,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=200)] = None,
    wait: Wait = 0,
) -> Run:
    """A request that repeats an Idempotency-Key gets the first one's run, and starts no other."""
    # A key that was stored before there was `auto` must still fit its request.
    options = new.model_dump(exclude={"request", "thread_id", *["auto"] * (not new.auto)})
    return await _after(wait, await me.submit(new.request, new.thread_id, key=idempotency_key, **options), me, response)


@router.get("/runs/{run_id}")
async def read_run(run_id: str, me: Me, wait: Wait = 0) -> Run:
    return Run.of(await me.result_of(run_id, wait))


@router.get("/approvals")
async def list_waiting_runs(me: Me) -> list[Run]:
    """The runs that wait for an approval, an answer or a word on a doubt, oldest first."""
    return list(map(Run.of, await me.inbox.waiting()))


@router.post("/threads/{thread_id}/resume", responses=_UNDER_WAY)
async def resume_run(thread_id: str, given: Resumption, me: Me, response: Response, wait: Wait = 0) -> Run:
    """A decision reaches only what was pending at `as_of`, so to send it twice runs nothing twice."""
    if given.decisions and given.as_of is None:
        raise InputError("Decisions need `as_of`: that of the run as you read it.")
    if any(one.args is not None and one.action != "approve" for one in given.decisions):
        raise InputError("New arguments go only with approve.")
    decisions = [Decision(steps=[one.step], **one.model_dump(exclude={"step"})) for one in given.decisions]
    as_of = given.as_of or 0
    return await _after(
        wait, await me.submit_decisions(thread_id, *decisions, as_of=as_of, retry=given.retry), me, response
    )


@router.post("/threads/{thread_id}/cancel")
async def cancel_run(thread_id: str, me: Me) -> Run:
    return Run.of(await me.cancel(thread_id))


async def _after(seconds: float, result: Result, me: Member, response: Response) -> Run:
    result = await me.result_of(result.run_id, seconds) if seconds else result
    response.status_code = 202 if result.status == "running" else 200
    return Run.of(result)
