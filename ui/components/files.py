"""Opens the files that a turn wrote."""

import re
from pathlib import Path

import streamlit as st

from forethought import InputError, Result
from forethought.text.decoding import decode
from forethought.text.display import printable
from forethought.ui.components.actions import offer
from forethought.ui.components.changes import draw_changes
from forethought.ui.markup import SHOWN_CHARACTERS, counted
from forethought.ui.runner import Runner
from forethought.ui.uploads import FOLDER, IMAGE_SUFFIXES

DOWNLOAD_BYTES = 200_000_000
IMAGE_BYTES = 20_000_000
_LANGUAGES = {".py": "python", ".js": "javascript", ".json": "json", ".sql": "sql", ".sh": "bash", ".yaml": "yaml"}


@st.fragment
def draw_files(runner: Runner, result: Result) -> None:
    workspace, key = str(runner.agent.settings.workspace), result.run_id
    files = _files(runner, workspace, result.thread_id, result.turn, result.run_id, result.status)
    if files:
        label = f"Wrote {counted(len(files), 'file')}"
        with st.expander(label, icon=":material/draft:", key=f"files-{key}", on_change="rerun") as fold:
            if fold.open:
                _draw_one(files, key)
    if files or _has_changes(runner, workspace, result.thread_id, result.turn, result.run_id, result.status):
        draw_changes(runner, result)


def _draw_one(files: dict[str, Path], key: str) -> None:
    path = files[st.selectbox("File", list(files), key=f"file-{key}", label_visibility="collapsed")]
    if not path.is_file() or path.resolve() != path:
        st.caption("This file has been removed or replaced by a link since.")
    elif path.stat().st_size > DOWNLOAD_BYTES:
        st.caption("It is too large to show or download here. Open it in the workspace.")
    else:
        if not draw_image(path):
            _draw_text(path)
        offer("Download", path.read_bytes(), path.name, f"get-{key}", "secondary")


def draw_image(path: Path, width: int | None = None) -> bool:
    """Whether the file was an image that could be shown."""
    from PIL.Image import DecompressionBombError

    try:
        if path.suffix.lower() not in IMAGE_SUFFIXES or path.resolve() != path or path.stat().st_size > IMAGE_BYTES:
            return False
        st.image(path.read_bytes(), width=width or "content")
    except (OSError, ValueError, DecompressionBombError):
        return False
    return True


def _draw_text(path: Path) -> None:
    if (decoded := decode(path.read_bytes())) is None:
        st.caption("This file is not text. Download it to open it.")
        return
    text = re.sub(r"\r\n?", "\n", decoded.text[: 2 * SHOWN_CHARACTERS + 2])
    height = 320 if text.count("\n") > 14 or len(text) > 1500 else None
    st.code(
        printable(text[:SHOWN_CHARACTERS]), _LANGUAGES.get(path.suffix), wrap_lines=True, height=height or "content"
    )
    if len(text) > SHOWN_CHARACTERS:
        st.caption(f"The first {SHOWN_CHARACTERS:,} characters.")


@st.cache_data(ttl=60, max_entries=200, show_spinner=False)
def _files(_runner: Runner, workspace: str, thread: str, turn: int, run_id: str, status: str) -> dict[str, Path]:
    """Finding what a command wrote takes a walk of the workspace, which is too slow for every rerun.

    The cache is the whole server's, and `workspace` keeps each member's part to them.
    """
    call, agent = _runner.call, _runner.agent

    def is_anothers_upload(name: str) -> bool:
        """One may have come while a command of this turn was running."""
        attached_to = {one.thread_id for one in call(agent.threads.find(name))} if name.startswith(f"{FOLDER}/") else ()
        return bool(attached_to) and thread not in attached_to

    return {
        name: path for name, path in call(agent.outputs.files(thread, turn)).items() if not is_anothers_upload(name)
    }


@st.cache_data(ttl=60, max_entries=200, show_spinner=False)
def _has_changes(_runner: Runner, workspace: str, thread: str, turn: int, run_id: str, status: str) -> bool:
    """A turn may only have deleted files. If its diff cannot be read, opening it says why."""
    try:
        return status != "running" and bool(_runner.call(_runner.agent.threads.diff(thread, turn)))
    except InputError:
        return True
