"""Which files are images, PDFs or speech, and the text of the last two. What reads them blocks."""

import io
import threading
from functools import cache
from pathlib import PurePosixPath
from typing import Any

from forethought.errors import ToolError

MOST_BYTES = 100_000_000
# The least that the large providers accept.
MOST_IMAGE_BYTES = 5_000_000
MOST_PAGES = 2000
MOST_SPEECH_SECONDS = 3600
SAMPLES_A_SECOND = 16_000
PDF = "application/pdf"
IMAGE_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}
_SOUND_TYPES = {ending: f"audio/{ending[1:]}" for ending in (".wav", ".mp3", ".m4a", ".flac", ".ogg", ".opus", ".aac")}
# transformers cannot be imported by two threads at once, and one transcription uses every core.
_LISTENING = threading.Lock()


def media_type_of(name: str) -> str | None:
    return (IMAGE_TYPES | _SOUND_TYPES | {".pdf": PDF}).get(PurePosixPath(name).suffix.lower())


def is_media(media_type: str) -> bool:
    return media_type in (PDF, *IMAGE_TYPES.values()) or media_type.startswith("audio/")


def pdf_text(name: str, content: bytes) -> str:
    import logging

    from pypdf import PdfReader

    # It reports each flaw that it gets around.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        reader = PdfReader(io.BytesIO(content))
        if reader.is_encrypted and not reader.decrypt(""):
            raise ToolError(f"{name} needs a password. Save a copy without one.")
        if len(reader.pages) > MOST_PAGES:
            raise ToolError(f"{name} has more than {MOST_PAGES:,} pages. Split it.")
        pages = [page.extract_text().strip() for page in reader.pages]
    except ToolError:
        raise
    except Exception as error:
        raise ToolError(f"{name} cannot be read as a PDF: {error}.") from None
    if not any(pages):
        raise ToolError(f"{name} holds no text. If it is a scan, attach its pages as images.")
    if len(pages) == 1:
        return pages[0]
    return "\n\n".join(f"[Page {n}]\n{text or '(It holds no text.)'}" for n, text in enumerate(pages, start=1))


def speech_text(name: str, content: bytes, model: str) -> str:
    try:
        samples = _samples(name, content)
        with _LISTENING:
            # Timestamps let Whisper go on past its window of 30 seconds.
            return str(_whisper(model)(samples, return_timestamps=True)["text"]).strip()
    except ImportError as error:
        raise ToolError(f"{name} is sound, and reading it needs: pip install 'forethought[speech]' ({error})") from None


def _samples(name: str, content: bytes) -> Any:
    import av
    import numpy as np

    resampler, parts, count = av.AudioResampler("flt", "mono", SAMPLES_A_SECOND), [], 0
    try:
        # With no protocol allowed, a playlist cannot make the decoder open other files or addresses.
        with av.open(io.BytesIO(content), options={"protocol_whitelist": "none"}) as sound:
            for frame in (part for whole in sound.decode(audio=0) for part in resampler.resample(whole)):
                parts.append(frame.to_ndarray()[0])
                if (count := count + frame.samples) > MOST_SPEECH_SECONDS * SAMPLES_A_SECOND:
                    raise ToolError(f"{name} is longer than {MOST_SPEECH_SECONDS // 60} minutes. Split it.")
        return np.concatenate(parts)
    except (av.FFmpegError, IndexError, ValueError):
        raise ToolError(f"{name} holds no sound that can be decoded.") from None


@cache
def _whisper(model: str) -> Any:
    from transformers import logging, pipeline

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        return pipeline("automatic-speech-recognition", model=model)
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise ToolError(f"{model} cannot be loaded: {cause} Check attachments.speech_model.") from None
