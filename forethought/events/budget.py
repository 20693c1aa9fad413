"""Counts what a run uses, against its limits."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from forethought.errors import LimitReached
from forethought.state.limits import Limits, Usage, limit_text


def limit_reached(name: str, limit: float) -> LimitReached:
    return LimitReached(f"The run reached its limit {name}={limit_text(name, limit)}. Raise it, and resume.", name)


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

    @property
    def model_calls(self) -> int:
        return self._used.model_calls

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
        if self.limits.deadline and time.time() >= self.limits.deadline:
            raise limit_reached("deadline", self.limits.deadline)

    @property
    def seconds_left(self) -> float:
        to_deadline = self.limits.deadline - time.time() if self.limits.deadline else math.inf
        return min(self.limits.run_seconds - self.usage.seconds, to_deadline)

    @property
    def steps_left(self) -> float:
        return min((one.limits.steps or math.inf) - one._used.steps for one in self._chain())

    def model_calls_left(self) -> float:
        return min((one.limits.model_calls or math.inf) - one._used.model_calls for one in self._chain())

    def check_steps(self, count: int = 1) -> None:
        for budget in self._chain():
            if budget.limits.steps and budget._used.steps + count > budget.limits.steps:
                raise limit_reached("steps", budget.limits.steps)

    def start_step(self) -> None:
        self.check_steps()
        for budget in self._chain():
            budget._used.steps += 1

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

    def charge(self, used: Usage) -> None:
        for budget in self._chain():
            budget.add(used)

    def add(self, used: Usage) -> None:
        """To this budget alone: for what sub-tasks have used in other processes."""
        self._used = self._used.plus(used)

    def hear_of(self, used: Usage) -> None:
        """For the budget of a run that is in another process."""
        self._used = used

    def _chain(self) -> "list[Budget]":
        return [self, *(self._parent._chain() if self._parent else [])]
