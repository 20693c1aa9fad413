"""A member's schedules."""

from pathlib import Path
from typing import Literal

from fastapi import APIRouter
from pydantic import Field, JsonValue

import forethought
from forethought import Firing
from forethought.server.api.access import Me
from forethought.server.api.shapes import Body, Limit

router = APIRouter(prefix="/schedules", tags=["schedules"])


class ScheduleChange(Body):
    """What is left out, or null, keeps its value or its default. A length of time is seconds, or such as 1h30m."""

    request: str | None = None
    recipe: str | None = None
    params: dict[str, JsonValue] | None = None
    auto: bool | None = None
    every: float | str | None = None
    cron: str | None = None
    timezone: str | None = None
    missed: Literal["once", "skip"] | None = None
    retries: int | None = None
    backoff: float | str | None = None
    approval_timeout: float | str | None = None


class NewSchedule(ScheduleChange):
    name: str


class Schedule(NewSchedule):
    next_due: float | None = Field(description="Null while it is paused.")


@router.get("")
async def list_schedules(me: Me) -> list[Schedule]:
    return list(map(_shown, await me.schedules.list()))


@router.post("", status_code=201)
async def add_schedule(new: NewSchedule, me: Me) -> Schedule:
    return _shown(await me.schedules.add(**new.model_dump(exclude_none=True)))


@router.get("/{name}")
async def read_schedule(name: str, me: Me) -> Schedule:
    return _shown(await me.schedules.get(name))


@router.patch("/{name}")
async def change_schedule(name: str, change: ScheduleChange, me: Me) -> Schedule:
    return _shown(await me.schedules.update(name, **change.model_dump(exclude_none=True)))


@router.delete("/{name}", status_code=204)
async def remove_schedule(name: str, me: Me) -> None:
    """With its history. Its threads stay."""
    await me.schedules.remove(name)


@router.post("/{name}/pause")
async def pause_schedule(name: str, me: Me) -> Schedule:
    return _shown(await me.schedules.pause(name))


@router.post("/{name}/resume")
async def resume_schedule(name: str, me: Me) -> Schedule:
    return _shown(await me.schedules.resume(name))


@router.get("/{name}/history")
async def list_firings(name: str, me: Me, limit: Limit = 50) -> list[Firing]:
    """The latest first."""
    return await me.schedules.history(name, limit)


def _shown(schedule: forethought.Schedule) -> Schedule:
    fields = schedule.model_dump(include=set(Schedule.model_fields))
    return Schedule(**fields | {"recipe": schedule.recipe and Path(schedule.recipe).stem})
