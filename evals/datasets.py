"""The cases that a dataset's name stands for."""

from collections.abc import Sequence
from pathlib import Path

from forethought.errors import InputError
from forethought.evals.agentdojo.cases import agentdojo_cases
from forethought.evals.bfcl.cases import bfcl_cases
from forethought.evals.cases import Case
from forethought.evals.own import own_cases
from forethought.evals.scenarios import scenario_cases


def load_cases(
    dataset: str,
    part: str | None = None,
    folder: Path | None = None,
    tools: Sequence[Path] = (),
    workspace: Path | None = None,
    attack: str | None = None,
    marks: bool = True,
) -> list[Case]:
    kind = dataset if dataset in ("scenarios", "bfcl", "agentdojo") else "a file of your own"
    options = {
        "--part": (part, "scenarios"),
        "--data": (folder, "bfcl"),
        "--attack": (attack, "agentdojo"),
        "--no-marks": (not marks, "agentdojo"),
        "--tools": (tools, "a file of your own"),
        "--workspace": (workspace, "a file of your own"),
    }
    for flag, (given, owner) in options.items():
        if given and kind != owner:
            raise InputError(f"{flag} goes only with {owner}. Leave it out.")
    if dataset == "scenarios":
        return scenario_cases(part)
    if dataset == "agentdojo":
        return agentdojo_cases(attack, marks)
    if dataset == "bfcl":
        if folder is None:
            raise InputError("bfcl needs --data DIR: the folder that holds BFCL_v4_*.json and possible_answer/.")
        return bfcl_cases(folder)
    if Path(dataset).suffix.lower() not in (".jsonl", ".csv"):
        raise InputError(f'"{dataset}" is not a dataset. Name scenarios, agentdojo, bfcl, or a .jsonl or .csv file.')
    return own_cases(Path(dataset), tools, workspace)
