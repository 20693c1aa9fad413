"""What a run may use, and what it has used."""

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveFloat, PositiveInt


class Limits(BaseModel):
    model_config = ConfigDict(extra="forbid")

    plan_steps: PositiveInt = 30
    failed_replans: PositiveInt = 3
    rounds: PositiveInt = 50
    parallel_steps: PositiveInt = 8
    step_seconds: PositiveFloat = 300
    run_seconds: PositiveFloat = 1800
    tokens: PositiveInt | None = None
    model_calls: PositiveInt | None = None
    cost: PositiveFloat | None = None
    fan_out: PositiveInt = 1000
    result_bytes: PositiveInt = 10_000_000
    # How deep sub-tasks may nest.
    depth: NonNegativeInt = 3


class Usage(BaseModel):
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    # US dollars; None until a model with a known price is called.
    cost: float | None = None
    # Time spent in tools and models. Waiting is left out.
    seconds: float = 0
