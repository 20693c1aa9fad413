"""Variants of a prompt: advice that is added to its rules. A bandit chooses among them and the prompt as it ships."""

import re
from collections.abc import Mapping
from random import Random
from typing import TYPE_CHECKING, Any, Literal, get_args

from pydantic import BaseModel
from sqlalchemy import bindparam, delete, func, insert, or_, select, update

from forethought.errors import InputError
from forethought.learning.bandit import choose, less_cost, worth
from forethought.models.prompt import render
from forethought.state.outcomes import outcome_text, spell_call
from forethought.state.recalled import Advice
from forethought.state.run import Run
from forethought.storage.database import Database
from forethought.storage.forgotten import forgotten_turns
from forethought.storage.ledger import read_entries
from forethought.storage.tables import feedback, outcomes, prompt_variants, runs
from forethought.storage.values import ValueReader
from forethought.text.display import cut_line, excerpt

if TYPE_CHECKING:
    from forethought.models.cascade import Models


PromptName = Literal["plan", "answer"]
PROMPTS: tuple[PromptName, ...] = get_args(PromptName)
BUILT_IN = "built-in"
TEXT_CHARACTERS = 4000
MOST_OUTCOMES = 1000

MOST_TRACES = 5
ADVICE_CHARACTERS = 600

# Built once, since that costs more than running it.
_STORED = select(prompt_variants).filter_by(user=bindparam("user")).order_by("name", "version")


class Variant(BaseModel):
    name: str
    version: int
    prompt: PromptName
    text: str
    # A candidate is a model's proposal that has won no eval yet. A newer version replaces an older.
    status: Literal["serving", "candidate", "replaced"]
    pinned: bool = False
    runs: int = 0
    mean_reward: float | None = None

    @property
    def label(self) -> str:
        return f"{self.name}@{self.version}" if self.version else self.name


class Variants:
    """Its methods block."""

    def __init__(self, database: Database, user: str) -> None:
        self._database = database
        self._user = user

    def all(self) -> list[Variant]:
        """With each prompt as it ships, and each one's record."""
        stored, listed = self._stored(), []
        for prompt in PROMPTS:
            rewards = self._rewards(prompt)
            for variant in _options(prompt, stored):
                past = rewards.get(variant.label, [])
                record = {"runs": len(past), "mean_reward": sum(past) / len(past) if past else None}
                listed.append(variant.model_copy(update=record))
        return listed

    def get(self, label: str) -> Variant:
        """A bare name is its latest version."""
        found = [one for one in self._stored() if label in (one.name, one.label) and one.version]
        if not found:
            raise InputError(
                f'There is no prompt variant "{label}".', in_terminal="`forethought prompts list` lists them."
            )
        return found[-1]

    def choose(self, chance: Random) -> dict[str, Advice]:
        """Nothing for a prompt that has no variants."""
        stored, chosen = self._stored(), {}
        for prompt in PROMPTS:
            options = _options(prompt, stored)
            serving = [one for one in options if one.pinned] or [one for one in options if one.status == "serving"]
            if len(options) > 1:
                rewards = self._rewards(prompt) if len(serving) > 1 else {}
                variant = serving[choose([rewards.get(one.label, []) for one in serving], chance)]
                chosen[str(prompt)] = Advice(label=variant.label, text=variant.text)
        return chosen

    def add(self, prompt: str, name: str, text: str, proposed: bool = False) -> Variant:
        _check_prompt(prompt)
        if not re.fullmatch(r"[\w-]{1,60}", name) or name == BUILT_IN:
            raise InputError(f'A variant\'s name is one word, and not "{BUILT_IN}".')
        if not 0 < len(text := text.strip()) <= TEXT_CHARACTERS:
            raise InputError(f"A variant's text has 1 to {TEXT_CHARACTERS:,} characters.")
        key = {"user": self._user, "name": name}
        with self._database.write() as connection:
            version = 1 + (connection.scalar(select(func.max(prompt_variants.c.version)).filter_by(**key)) or 0)
            values = {"version": version, "prompt": prompt, "text": text, "status": "candidate", "pinned": False}
            connection.execute(insert(prompt_variants), key | values)
        if not proposed:
            self.serve(self.get(name))
        return self.get(name)

    def serve(self, variant: Variant) -> None:
        same_name = update(prompt_variants).filter_by(user=self._user, name=variant.name)
        with self._database.write() as connection:
            connection.execute(same_name.filter_by(status="serving").values(status="replaced"))
            connection.execute(same_name.filter_by(version=variant.version).values(status="serving"))

    def pin(self, prompt: str, label: str | None) -> None:
        """None leaves the choice to the bandit again."""
        _check_prompt(prompt)
        variant = None if label in (None, BUILT_IN) else self.get(str(label))
        if variant and variant.prompt != prompt:
            raise InputError(f'"{label}" is a variant of the {variant.prompt} prompt.')
        if variant and variant.status == "candidate":
            raise InputError(f'"{label}" has won no eval yet. Run: forethought prompts trial {variant.label} DATASET')
        of_prompt, own = {"user": self._user, "prompt": prompt}, {"name": f"{BUILT_IN} {prompt}", "version": 0}
        with self._database.write() as connection:
            connection.execute(delete(prompt_variants).filter_by(**of_prompt, **own))
            connection.execute(update(prompt_variants).filter_by(**of_prompt).values(pinned=False))
            if variant:
                named = {"name": variant.name, "version": variant.version}
                connection.execute(update(prompt_variants).filter_by(**of_prompt, **named).values(pinned=True))
            elif label:
                connection.execute(insert(prompt_variants).values(**of_prompt, **own, text="", status="", pinned=True))

    def remove(self, name: str) -> None:
        name = self.get(name).name
        with self._database.write() as connection:
            connection.execute(delete(prompt_variants).filter_by(user=self._user, name=name))

    def _stored(self) -> list[Variant]:
        with self._database.read() as connection:
            return [_variant(row) for row in connection.execute(_STORED, {"user": self._user}).mappings()]

    def _rewards(self, prompt: str) -> dict[str, list[float]]:
        query = (
            select(outcomes, feedback.c.rating, feedback.c.correction)
            .outerjoin_from(outcomes, feedback, feedback.c.run_id == outcomes.c.run_id)
            .where(outcomes.c.user == self._user)
            .order_by(outcomes.c.at.desc())
            .limit(MOST_OUTCOMES)
        )
        with self._database.read() as connection:
            rows = [row for row in connection.execute(query) if prompt in row.variants]
        worths = [worth(row.succeeded, row.rating, row.correction) for row in rows]
        rewards: dict[str, list[float]] = {}
        for row, reward in zip(rows, less_cost(worths, [row.tokens for row in rows]), strict=True):
            rewards.setdefault(row.variants[prompt], []).append(reward)
        return rewards


def _check_prompt(prompt: str) -> None:
    if prompt not in PROMPTS:
        raise InputError(f'The prompts that have variants are plan and answer, not "{prompt}".')


def _variant(row: Mapping[Any, Any]) -> Variant:
    """A row of version 0 only says that the prompt as it ships is pinned."""
    return Variant.model_validate({**row, **({} if row["version"] else {"name": BUILT_IN, "status": "serving"})})


def _options(prompt: PromptName, stored: list[Variant]) -> list[Variant]:
    own = [one for one in stored if one.prompt == prompt]
    plain = Variant(name=BUILT_IN, version=0, prompt=prompt, text="", status="serving")
    return own if any(not one.version for one in own) else [plain, *own]


def failed_traces(database: Database, user: str) -> list[str]:
    query = (
        select(runs.c.body, feedback.c.correction)
        .outerjoin_from(runs, feedback, feedback.c.run_id == runs.c.id)
        .where(
            runs.c.user == user,
            or_(runs.c.status == "failed", feedback.c.rating == "down", feedback.c.correction != ""),
        )
        .order_by(runs.c.started_at.desc())
        .limit(MOST_TRACES * 10)
    )
    with database.read() as connection:
        values = ValueReader(connection, user)
        found = [(values.load(Run, body), correction) for body, correction in connection.execute(query).all()]
    forgotten = forgotten_turns(database, [run.id for run, _ in found])
    found = [(run, correction) for run, correction in found if run.id not in forgotten]
    # An outage is no fault of the prompt's.
    planned = [(run, correction) for run, correction in found if not run.recipe.plan and not run.resumable]
    if not planned:
        raise InputError("No run has failed or been rated down, so there is nothing to learn from yet.")
    return [_trace(database, run, correction) for run, correction in planned[:MOST_TRACES]]


def _trace(database: Database, run: Run, correction: str | None) -> str:
    lines = [f"Request: {cut_line(run.recipe.request, 400)}"]
    entries = read_entries(database, run.id)
    # The advice joins every later prompt, so no stranger's text may shape it.
    if "untrusted" in run.marks:
        lines += [f"{entry.tool}: {entry.status}" for entry in entries.values()][:8]
    else:
        lines += [
            f"{spell_call(step.tool, step.args, 60)} gave: {excerpt(outcome_text(step.id, entries), 200)}"
            for step in run.plan.steps[:8]
        ]
        lines += [f"Answer: {cut_line(run.answer or '', 300)}"]
    return "\n".join([*lines, *([f"The user's correction: {cut_line(correction, 300)}"] if correction else [])])


async def propose_advice(models: "Models", traces: list[str]) -> str:
    return " ".join((await models.write(render("learning/propose", traces=traces))).split())[:ADVICE_CHARACTERS]
