"""Turns an image, a PDF or speech into text for a step."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from forethought.config.settings import Settings
from forethought.errors import ModelUnavailable, ToolError, UnreadableReply
from forethought.models.cascade import Models
from forethought.prompts import Image, render
from forethought.system.threads import in_thread, run_in_daemon_thread
from forethought.tools.media import IMAGE_TYPES, MOST_IMAGE_BYTES, PDF, pdf_text, speech_text

REQUEST_CHARACTERS = 1000


@dataclass(frozen=True)
class MediaReader:
    settings: Settings
    models: Models
    # Gives the captioning model, if one is set. It blocks.
    captioner: Callable[[], Models] | None
    request: str

    async def read(self, name: str, media_type: str, content: bytes) -> str:
        if media_type == PDF:
            return await run_in_daemon_thread(partial(pdf_text, name, content))
        if media_type.startswith("audio/"):
            return await run_in_daemon_thread(
                partial(speech_text, name, content, self.settings.attachments.speech_model)
            )
        return await self.describe(checked_image(name, content))

    async def require_sight(self, name: str) -> None:
        if self.captioner is None and not await self.models.sees_images():
            raise ToolError(
                f"{name} cannot be read, because the model takes no images. "
                "Use one that does, or set attachments.caption_model."
            )

    async def describe(self, image: Image) -> str:
        await self.require_sight(image.name)
        prompt = replace(render("describe", request=self.request[:REQUEST_CHARACTERS]), images=(image,))
        if self.captioner is None:
            return await self.models.write(prompt)
        try:
            return await (await in_thread(self.captioner)).write(prompt)
        except (ModelUnavailable, UnreadableReply) as error:
            raise ToolError(f"{image.name} cannot be read, because the captioning model failed: {error}") from None


def checked_image(name: str, content: bytes) -> Image:
    """Its type is taken from its bytes, since providers refuse a JPEG that is called a PNG."""
    import filetype

    if len(content) > MOST_IMAGE_BYTES:
        raise ToolError(f"{name} is larger than the limit of {MOST_IMAGE_BYTES:,} bytes for an image. Shrink it.")
    if (media_type := filetype.guess_mime(content)) not in IMAGE_TYPES.values():
        raise ToolError(f"{name} is not a PNG, JPEG, GIF or WebP image.")
    return Image(name, media_type, content)
