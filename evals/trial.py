"""Runs a dataset with a prompt variant and with what serves now, and lets the variant serve if it wins."""

from collections.abc import Callable, Sequence
from contextlib import closing

from forethought.config.settings import LOCAL_USER, Settings
from forethought.evals.cases import Case
from forethought.evals.records import Conditions, EvalRun
from forethought.evals.runner import run_cases
from forethought.evals.summary import Comparison, compare
from forethought.learning.variants import Variant, Variants
from forethought.runtime.records import Records
from forethought.state.event import new_id


def run_trial(
    label: str, cases: Sequence[Case], dataset: str, settings: Settings, notify: Callable[[str], None]
) -> tuple[Comparison, bool]:
    """Its rival is the pinned variant, or else the one with the best record, or else the prompt as it ships."""
    with closing(Records(settings, LOCAL_USER).database) as database:
        variants, trial = Variants(database, LOCAL_USER), f"trial-{new_id()[:6]}"
        tried = variants.get(label)
        others = [one for one in variants.all() if one.prompt == tried.prompt and one.label != tried.label]
        serving = [one for one in others if one.pinned or one.status == "serving"]
        rival = max(serving, key=lambda one: (one.pinned, one.mean_reward or 0))

        def run(variant: Variant, side: str) -> EvalRun:
            conditions = Conditions(dataset=dataset, advice={variant.prompt: variant.text} if variant.text else {})
            notify(f"With {variant.label}:")
            return run_cases(f"{trial}-{side}", cases, conditions, settings, notify=notify)

        comparison = compare(run(tried, "variant"), run(rival, "rival"))
        if won := len(comparison.only_first_done) > len(comparison.only_second_done):
            variants.serve(tried)
    return comparison, won
