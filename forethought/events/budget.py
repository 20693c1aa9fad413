"""Counts what a run uses, against its limits."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from forethought.errors import LimitReached
from forethought.state.limits import Limits, Usage


def limit_reached(name: str, limit: float) -> LimitReached:
    return LimitReached(f"The run reached its limit {name}={limit:g}. To go on, resume with --limit {name}=MORE.")


class Budget:
    def __init__(self, limits: Limits, used: Usage | None = None, parent: "Budget | None" = None) -> None:
        """A sub-task spends its parent's budget too."""
        self.limits = limits
        self._parent = parent
        self._used = used.model_copy() if used else Usage()
        self._workers = 0
        self._since = 0.0

    @property
    def usage(self) -> Usage:
        under_way = time.monotonic() - self._since if self._workers else 0
        return self._used.model_copy(update={"seconds": self._used.seconds + under_way})

    @contextmanager
    def working(self) -> Iterator[None]:
        """The run's clock goes only while a tool or a model is at work."""
        if not self._workers:
            self._since = time.monotonic()
        self._workers += 1
        try:
            yield
        finally:
            self._workers -= 1
            if not self._workers:
                self._used.seconds += time.monotonic() - self._since

    def check_time(self) -> None:
        if self.usage.seconds >= self.limits.run_seconds:
            raise limit_reached("run_seconds", self.limits.run_seconds)

    def start_model_call(self) -> None:
        """Count the call before it is made, so that parallel steps cannot pass the cap together."""
        self.check_model_call()
        for budget in self._chain():
            budget._used.model_calls += 1

    def check_model_call(self) -> None:
        if self._parent:
            self._parent.check_model_call()
        used = self._used
        spent = {"model_calls": used.model_calls, "tokens": used.input_tokens + used.output_tokens, "cost": used.cost}
        for name, amount in spent.items():
            limit = getattr(self.limits, name)
            if limit is not None and (amount or 0) >= limit:
                raise limit_reached(name, limit)

    def charge(self, input_tokens: int, output_tokens: int, cost: float | None) -> None:
        for used in (budget._used for budget in self._chain()):
            used.input_tokens += input_tokens
            used.output_tokens += output_tokens
            if cost is not None:
                used.cost = (used.cost or 0) + cost

    def _chain(self) -> "list[Budget]":
        return [self, *(self._parent._chain() if self._parent else [])]
