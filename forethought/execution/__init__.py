"""Runs a plan: each step starts when its own inputs are ready, and the ledger records it."""

from forethought.execution.checks import Checks
from forethought.execution.executor import Executor
from forethought.execution.interrupts import RESPONSE_SCHEMA, decisions_in, review_request
from forethought.execution.preview import admit_servers, may_start_servers
from forethought.execution.providers import add_provider_context
from forethought.execution.steps import StepRunner

__all__ = [
    "RESPONSE_SCHEMA",
    "Checks",
    "Executor",
    "StepRunner",
    "add_provider_context",
    "admit_servers",
    "decisions_in",
    "may_start_servers",
    "review_request",
]
