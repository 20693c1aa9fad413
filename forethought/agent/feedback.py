"""`agent.feedback`: thumbs and corrections."""

from collections.abc import Awaitable, Callable

from forethought.errors import InputError
from forethought.learning.library import PlanLibrary
from forethought.runtime.records import Records
from forethought.storage.feedback import Feedback, Rating, read_feedback, save_feedback
from forethought.system.threads import in_thread

CORRECTION_CHARACTERS = 20_000


class FeedbackLog:
    def __init__(self, records: Callable[[], Awaitable[Records]]) -> None:
        self._records = records

    async def give(
        self, thread: str, turn: int | None = None, *, rating: Rating | None = None, correction: str = ""
    ) -> None:
        """Replace a turn's feedback. With neither a rating nor a correction, remove it."""
        if rating not in ("up", "down", None):
            raise InputError(f'A rating is "up" or "down", and was given {rating!r}.')
        if len(correction) > CORRECTION_CHARACTERS:
            raise InputError(f"A correction may have {CORRECTION_CHARACTERS} characters. Shorten it.")
        correction = correction.encode(errors="replace").decode().strip()
        records = await self._records()
        run = await in_thread(records.turn, thread, turn)
        await in_thread(save_feedback, records.database, records.user, run, rating, correction)
        if rating == "down" or correction:
            await in_thread(PlanLibrary(records.database, records.user).retire_for, run)

    async def find(self, thread: str | None = None) -> list[Feedback]:
        """One thread's feedback, or all of it, oldest first."""
        records = await self._records()
        return await in_thread(read_feedback, records.database, records.user, thread)
