"""Whether a calling agent's task is one that the user has offered to take."""

from forethought.models.cascade import Models
from forethought.prompts import render
from forethought.state.shapes import object_of
from forethought.text.display import excerpt

TASK_CHARACTERS = 4000
_VERDICT = object_of({"about": {"type": "string"}, "is_one_of_those": {"type": "boolean"}})


async def is_in_scope(models: Models, scope: str, task: str) -> bool:
    if not scope:
        return True
    verdict = await models.fill(render("scope", scope=scope, task=excerpt(task, TASK_CHARACTERS)), _VERDICT)
    return verdict["is_one_of_those"] is True
