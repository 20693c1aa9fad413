"""The images that a request names. A model that takes images is sent them; any other is told what they show."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from forethought.errors import InputError, NeedsApproval, ToolError
from forethought.execution.media_reader import MediaReader, checked_image
from forethought.prompts import Image
from forethought.safety.gate import Gate
from forethought.safety.policy import judge
from forethought.safety.provenance import Provenance
from forethought.state.plan import Mark
from forethought.state.recalled import Recalled
from forethought.system.threads import in_thread
from forethought.tools.builtin.access import media_bytes
from forethought.tools.builtin.reading import read_file
from forethought.tools.builtin.web import fetch_url
from forethought.tools.calls import Call
from forethought.tools.functions import as_tool
from forethought.tools.http import send
from forethought.tools.media import IMAGE_TYPES, MOST_IMAGE_BYTES, media_type_of

MOST_IMAGES = 8
SEARCHED_CHARACTERS = 20_000
# A path with spaces is in quotes.
_NAME = re.compile(r"""["'`“]([^"'`“”\n]{1,300}\.\w{3,4})["'`”]|(https?://[^\s"'<>]+|[\w~./@+-]{1,300})""")


def images_named_in(text: str) -> list[str]:
    names = [(quoted or bare).rstrip(".,;:!?)") for quoted, bare in _NAME.findall(text[:SEARCHED_CHARACTERS])]
    return [name for name in dict.fromkeys(names) if media_type_of(re.split(r"[?#]", name)[0]) in IMAGE_TYPES.values()]


@dataclass(frozen=True)
class Pictures:
    reader: MediaReader
    gate: Gate
    provenance: Provenance
    _loaded: dict[str, Image] = field(default_factory=dict)

    async def add_to(self, recalled: Recalled, request: str) -> Recalled:
        """A follow-up that names no image is taken to be about those of the turn before it."""
        names = images_named_in(request) or [n for turn in recalled.history[-1:] for n in images_named_in(turn.request)]
        names = await in_thread(lambda: list(filter(self._exists, names))) if names else []
        images, notes, unread, marks = [], [], {}, set(recalled.marks)
        for place, name in enumerate(names[: MOST_IMAGES + 1]):
            try:
                if place == MOST_IMAGES:
                    raise ToolError(f"{name} and the images after it were not read: a request may show {MOST_IMAGES}.")
                # A URL is not fetched for a model that could do nothing with it.
                await self.reader.require_sight(name)
                image = await self._load(name)
                if await self.reader.models.sees_images():
                    images.append(name)
                else:
                    notes.append(f"The image {name} shows: {await self.reader.describe(image)}")
                marks |= await in_thread(self._marks, name)
            except (ToolError, NeedsApproval) as error:
                unread[name] = str(error)
        return recalled.model_copy(
            update={"images": images, "captions": notes, "unread": unread, "marks": sorted(marks)}
        )

    async def load(self, names: Sequence[str]) -> tuple[Image, ...]:
        """After a restart they are read again, and one may have gone."""
        try:
            return tuple([await self._load(name) for name in names])
        except (ToolError, NeedsApproval) as error:
            raise InputError(str(error)) from None

    async def _load(self, name: str) -> Image:
        if name not in self._loaded:
            approved = await in_thread(self._approval, name)
            if _is_url(name):
                answer = await send(
                    "GET", name, approved=approved, limit=MOST_IMAGE_BYTES, judge_redirect=self._redirect
                )
                if answer.response.is_error:
                    raise ToolError(f"{name} answered {answer.status}.")
                content = answer.body
            else:
                content = await in_thread(media_bytes, self.gate.workspace, name, approved)
            self._loaded[name] = checked_image(name, content)
        return self._loaded[name]

    async def _redirect(self, url: str) -> None:
        await in_thread(self._approval, url)

    def _approval(self, name: str) -> bool:
        """Nothing is shown to the model that a step could not read without asking."""
        function, parameter = (fetch_url, "url") if _is_url(name) else (read_file, "path")
        call = Call(replace(as_tool(function), builtin=True), {parameter: name}, {}, frozenset(self.gate.recipe.marks))
        verdict = judge(call, self.gate.settings.policy, self.gate.workspace, self.gate.ledger.grants)
        if verdict.action == "deny" or (verdict.action == "ask" and not self.gate.recipe.yes):
            raise ToolError(f"The image {name} was not read. {verdict.reason}")
        return verdict.by_user or self.gate.recipe.yes

    def _exists(self, name: str) -> bool:
        """Any other is a file that the request is about to make."""
        return _is_url(name) or os.path.isfile(self.gate.workspace.root / os.path.expanduser(name))  # noqa: PTH111, PTH113

    def _marks(self, name: str) -> set[Mark]:
        return {"untrusted"} if _is_url(name) else self.provenance.of_files(name)


def _is_url(name: str) -> bool:
    return name.startswith(("http://", "https://"))
