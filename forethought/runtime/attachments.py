"""Images, PDFs and speech: as text for a step, and for the model, what a request names or brings."""

import os
import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from forethought.context import RunContext
from forethought.errors import InputError, ModelUnavailable, NeedsApproval, RunStopped, ToolError, UnreadableReply
from forethought.models.cascade import Models
from forethought.models.prompt import render
from forethought.models.view import MOST_IMAGES
from forethought.safety import Provenance, Screen, judge
from forethought.state.ledger import ASIDE, ATTACHED, Entry
from forethought.state.plan import Mark
from forethought.state.recalled import Recalled
from forethought.state.recipe import Recipe
from forethought.state.transcript import Image
from forethought.system.threads import in_thread, run_in_daemon_thread
from forethought.text.decoding import decode
from forethought.tools.builtin import builtin_tool
from forethought.tools.builtin.access import media_bytes
from forethought.tools.calls import Call
from forethought.tools.http import send
from forethought.tools.media import (
    IMAGE_TYPES,
    MOST_BYTES,
    MOST_IMAGE_BYTES,
    PDF,
    is_media,
    media_type_of,
    pdf_text,
    speech_text,
)

REQUEST_CHARACTERS = 1000

SEARCHED_CHARACTERS = 20_000
# A path with spaces is in quotes.
_NAME = re.compile(r"""["'`“]([^"'`“”\n]{1,300}\.\w{3,4})["'`”]|(https?://[^\s"'<>]+|[\w~./@+-]{1,300})""")


class MediaReader:
    def __init__(self, context: RunContext, screen: Screen) -> None:
        self._context, self._screen = context, screen
        self.settings, self.models = context.settings, context.models

    async def read(self, name: str, media_type: str, content: bytes) -> str:
        if media_type == PDF:
            return await run_in_daemon_thread(partial(pdf_text, name, content))
        if media_type.startswith("audio/"):
            return await run_in_daemon_thread(
                partial(speech_text, name, content, self.settings.attachments.speech_model)
            )
        return await self.describe(checked_image(name, content))

    async def take(self, name: str, media_type: str, content: bytes) -> tuple[str, list[Image]]:
        """For a file that came in a message. One that cannot be read stops nothing: the text then says why."""
        try:
            if len(content) > MOST_BYTES:
                raise ToolError(f"It is larger than the limit of {MOST_BYTES:,} bytes.")
            if media_type.startswith("image/") and media_type != "image/svg+xml":
                if await self.models.sees_images():
                    return f"(The image {name} is shown.)", [checked_image(name, content)]
                return f"(The image {name} shows: {await self.describe(checked_image(name, content))})", []
            if is_media(media_type):
                return await self.read(name, media_type, content), []
            if (decoded := await in_thread(decode, content)) is None:
                raise ToolError(f"It is {media_type or 'binary data'}, and not text, an image, a PDF or speech.")
            return decoded.text, []
        except (ToolError, RunStopped, UnreadableReply) as error:
            return f"({name} was not read: {error})", []

    async def require_sight(self, name: str) -> None:
        if not self.settings.attachments.caption_model and not await self.models.sees_images():
            raise ToolError(
                f"{name} cannot be read, because the model takes no images. "
                "Use one that does, or set attachments.caption_model."
            )

    async def describe(self, image: Image) -> str:
        await self.require_sight(image.name)
        prompt = replace(
            render("runtime/describe", request=self._context.recipe.prompt[:REQUEST_CHARACTERS]), images=(image,)
        )
        if not self.settings.attachments.caption_model:
            return await self.models.write(prompt)
        try:
            return await (await in_thread(self._captioner)).write(prompt)
        except (ModelUnavailable, UnreadableReply) as error:
            raise ToolError(f"{image.name} cannot be read, because the captioning model failed: {error}") from None

    def _captioner(self) -> Models:
        context = self._context
        return Models(*context.pool.for_captions(self.settings), context.journal, context.budget, self._screen)


def checked_image(name: str, content: bytes) -> Image:
    """Its type is taken from its bytes, since providers refuse a JPEG that is called a PNG."""
    import filetype

    if len(content) > MOST_IMAGE_BYTES:
        raise ToolError(f"{name} is larger than the limit of {MOST_IMAGE_BYTES:,} bytes for an image. Shrink it.")
    if (media_type := filetype.guess_mime(content)) not in IMAGE_TYPES.values():
        raise ToolError(f"{name} is not a PNG, JPEG, GIF or WebP image.")
    return Image(name=name, media_type=media_type, base64=b64encode(content).decode())


def attached_rows(recipe: Recipe) -> list[Entry]:
    """As rows of the ledger, the texts that came with a request are marked, and shown in parts if long."""
    rows = []
    for place, (name, text) in enumerate(recipe.attachments.items(), 1):
        key = f"{ATTACHED}/{place}"
        row = Entry(key=key, step_id=key, round=ASIDE, tool=ATTACHED, args={"name": name}, size=len(text.encode()))
        rows.append(row.end("done", result=text, marks=["untrusted"]))
    return rows


def images_named_in(text: str) -> list[str]:
    names = [(quoted or bare).rstrip(".,;:!?)") for quoted, bare in _NAME.findall(text[:SEARCHED_CHARACTERS])]
    return [name for name in dict.fromkeys(names) if media_type_of(re.split(r"[?#]", name)[0]) in IMAGE_TYPES.values()]


@dataclass(frozen=True)
class NamedImages:
    """A model that takes images is sent them. Any other is told what they show."""

    reader: MediaReader
    context: RunContext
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
                content = await in_thread(media_bytes, self.context.workspace, name, approved)
            self._loaded[name] = checked_image(name, content)
        return self._loaded[name]

    async def _redirect(self, url: str) -> None:
        await in_thread(self._approval, url)

    def _approval(self, name: str) -> bool:
        """Nothing is shown to the model that a step could not read without asking."""
        tool, parameter = ("fetch_url", "url") if _is_url(name) else ("read_file", "path")
        call = Call(builtin_tool(tool), {parameter: name}, {}, frozenset(self.context.recipe.marks))
        verdict = judge(call, self.context.settings.policy, self.context.workspace, self.context.recorder.ledger.grants)
        if verdict.action == "deny" or (verdict.action == "ask" and not self.context.recipe.yes):
            raise ToolError(f"The image {name} was not read. {verdict.reason}")
        return verdict.by_user or self.context.recipe.yes

    def _exists(self, name: str) -> bool:
        """Any other is a file that the request is about to make."""
        return _is_url(name) or os.path.isfile(self.context.workspace.root / os.path.expanduser(name))  # noqa: PTH111, PTH113

    def _marks(self, name: str) -> set[Mark]:
        return {"untrusted"} if _is_url(name) else self.provenance.of_files(name)


def _is_url(name: str) -> bool:
    return name.startswith(("http://", "https://"))
