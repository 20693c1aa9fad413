"""Puts the sources of settings in order."""

import logging
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from forethought.config import sources
from forethought.config.personas import load_persona
from forethought.config.planning import PREFERENCES
from forethought.config.settings import Settings
from forethought.config.sources import SettingValue
from forethought.config.trust import is_trusted, sift_choices, sift_policy
from forethought.errors import ForethoughtError, InputError, NotFound, QuotaExceeded, ThreadBusy
from forethought.state.rules import Policy
from forethought.system.files import close_home


def default_home() -> Path:
    """FORETHOUGHT_HOME, or else the platform's folder for a user's data."""
    if named := os.environ.get("FORETHOUGHT_HOME", "").strip():
        return _real(named)
    from platformdirs import user_data_path

    return user_data_path("forethought", appauthor=False).resolve()


def load_settings(workspace: Path, home: Path | None = None, overrides: Mapping[str, Any] | None = None) -> Settings:
    """Reads files, so async code calls it in a thread. An override of None is a flag that was not given."""
    flags = {name: value for name, value in (overrides or {}).items() if value is not None}
    workspace = _real(workspace)
    if not workspace.is_dir():
        raise InputError(f"The workspace {workspace} is not a folder. Create it, or name another.")
    confined = bool(flags.get("confined"))
    home, trusted, left_out = _find_home(None if confined else workspace, home or flags.get("home"))
    # Every use of a home starts here, however and whenever it was made.
    close_home(home)
    places = {"home": home, "workspace": workspace, "trusted": trusted}

    # A member writes the workspace's files, and has no say in the settings.
    own_folder = home if confined else workspace / ".forethought"
    policy, left_out_rules = _merged_policy(home, own_folder, trusted, flags.pop("policy", Policy()))
    below = _file_choices(home, home / ".env", expand=True)
    local = [] if confined else _file_choices(own_folder, workspace / ".env", expand=trusted)
    above = sources.from_variables(os.environ, "the environment") + sources.from_mapping(flags, "the options")
    # The home may be the workspace or its .forethought folder, and its files are then the user's own.
    local = [choice for choice in local if choice not in below]
    if not trusted:
        local, origins = sift_choices(local, Settings.model_validate(sources.nest(below + above) | places))
        left_out += origins
        servers = own_folder / "mcp.json"
        left_out += [f"the MCP servers in {servers}"] * (servers.is_file() and servers.parent != home)

    command = f"forethought trust {shlex.quote(str(workspace))}"
    ignored = [
        f"Ignored {origin}: the workspace is not trusted. To use it, run: {command}"
        for origin in left_out + left_out_rules
    ]
    choices = below + local + above
    if name := sources.nest(choices).get("persona"):
        try:
            choices = sources.from_mapping(load_persona(name, home).settings, f'the persona "{name}"') + choices
        except InputError as error:
            # One that was saved long ago must not stop every command, and the page on which another is chosen.
            if sources.nest(above).get("persona"):
                raise
            ignored.append(f'Ignored the persona "{name}": {error}')
            choices = [choice for choice in choices if choice.path != ("persona",)]
    if preset := PREFERENCES.get(sources.nest(choices).get("planning", {}).get("optimise")):
        choices = sources.from_mapping(preset, "planning.optimise") + choices
    settings = Settings.model_validate(sources.nest(choices) | places | {"policy": policy, "ignored": ignored})
    if problem := settings.planning.unknown_strategy():
        raise InputError(problem)
    return settings


def trusting_home(home: Path, workspace: Path) -> Path:
    """The home whose record says if the workspace is trusted: the usual one, if .env leads from there to `home`."""
    usual = default_home()
    if home != usual and is_trusted(usual, workspace):
        named = sources.read_env_file(workspace / ".env", expand=True).get("FORETHOUGHT_HOME")
        if named and _real(named, workspace) == home:
            return usual
    return home


def _real(path: str | Path, start: Path = Path()) -> Path:
    try:
        return (start / Path(path).expanduser()).resolve()
    except (RuntimeError, ValueError) as error:
        raise InputError(f"{path} is not a usable path: {error}") from None


def _find_home(workspace: Path | None, given: Path | None) -> tuple[Path, bool, list[str]]:
    """The home, whether the workspace is trusted, and what was left out. Trust is settled before .env has a say."""
    home = _real(given) if given else default_home()
    if home.exists() and not home.is_dir():
        raise InputError(f"The home {home} is not a folder. Set FORETHOUGHT_HOME to one.")
    if workspace is None:
        return home, False, []
    trusted = is_trusted(trusting_home(home, workspace), workspace)
    named = sources.read_env_file(workspace / ".env", expand=trusted).get("FORETHOUGHT_HOME")
    if named and not trusted:
        return home, False, [f"FORETHOUGHT_HOME in {workspace / '.env'}"]
    if named and not given and not os.environ.get("FORETHOUGHT_HOME"):
        home = _real(named, workspace)
    return home, trusted, []


def _file_choices(folder: Path, env_file: Path, expand: bool) -> list[SettingValue]:
    variables = sources.read_env_file(env_file, expand)
    config = sources.from_config_file(sources.yaml_file(folder, "config"))
    return config + sources.from_variables(variables, str(env_file))


def _merged_policy(home: Path, local_folder: Path, trusted: bool, given: Any) -> tuple[Policy, list[str]]:
    own_file, local_file = sources.yaml_file(home, "policy"), sources.yaml_file(local_folder, "policy")
    own = sources.read_policy(own_file) if own_file.is_file() else Policy()
    local = sources.read_policy(local_file) if local_file.is_file() and local_file != own_file else Policy()
    local, left_out = (local, []) if trusted else sift_policy(local, local_file)
    is_path = isinstance(given, str | os.PathLike)
    extra = sources.read_policy(_real(given)) if is_path else sources.validated(Policy, given, "the policy")
    merged = Policy(
        rules=extra.rules + local.rules + own.rules,
        text=extra.text + local.text + own.text,
        principles=extra.principles + local.principles + own.principles,
    )
    return merged, left_out


def as_told(error: ForethoughtError, settings: Settings) -> ForethoughtError:
    """A member is not told of a fault that only the operator can mend, which names files and hosts. It blocks."""
    if not (settings.confined and (fault := _operators_fault(error, settings.home))):
        return error
    logging.getLogger("forethought.server").warning("%s", fault)
    return ForethoughtError("The server cannot do this just now. Its log has the cause, for whoever runs it.")


def _operators_fault(error: ForethoughtError, home: Path) -> ForethoughtError | None:
    if isinstance(error, InputError) and not isinstance(error, NotFound):
        try:
            load_settings(Path("/"), home, {"confined": True})
        except InputError as fault:
            return fault
    return None if isinstance(error, InputError | QuotaExceeded | ThreadBusy) else error
