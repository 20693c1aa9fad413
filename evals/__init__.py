"""Datasets, peers and scores. What this module exports reads the results of finished runs."""

from forethought.evals.records import CaseResult, EvalRun, list_runs, read_run
from forethought.evals.report import comparison_rows, summary_rows, transcript_lines
from forethought.evals.summary import Calibration, compare, summarise

__all__ = [
    "Calibration",
    "CaseResult",
    "EvalRun",
    "compare",
    "comparison_rows",
    "list_runs",
    "read_run",
    "summarise",
    "summary_rows",
    "transcript_lines",
]
