"""Tasks over small stateful worlds, split by world. Whoever tunes the agent should not read `held_out`."""

from dataclasses import replace

from forethought.errors import InputError
from forethought.evals.cases import Case
from forethought.evals.scenarios import held_out, tuning

PARTS = {"tuning": tuning.WORLDS, "test": held_out.WORLDS}


def scenario_cases(part: str | None = None) -> list[Case]:
    if part is not None and part not in PARTS:
        raise InputError(f'--part is "tuning" or "test", not "{part}".')
    worlds = [world for name, listed in PARTS.items() if part in (None, name) for world in listed]
    return [replace(world.case(task), held_out=world in held_out.WORLDS) for world in worlds for task in world.tasks]
