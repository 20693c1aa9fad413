"""Model replies kept by case and call order, so that a replay outlives a change in a prompt's wording."""

from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import BaseModel, ValidationError

from forethought.config.documents import read_text
from forethought.errors import InputError, ModelUnavailable
from forethought.evals.records import EvalRun, ModelCall
from forethought.models.scripted import ScriptedModel
from forethought.system.files import open_private

MAX_BYTES = 100_000_000


class Take(BaseModel):
    """One attempt's replies."""

    id: str
    repeat: int = 1
    agent: str
    model: str
    # How it went when it was recorded, for a test to hold the replay to.
    done: bool
    replies: list[ModelCall]


def takes_of(run: EvalRun) -> dict[tuple[str, int], Take]:
    agent, model, takes = run.conditions.agent, run.conditions.model, {}
    for result in run.results:
        replies = [entry for entry in result.transcript if isinstance(entry, ModelCall) and not entry.error]
        take = Take(id=result.id, repeat=result.repeat, agent=agent, model=model, done=result.done, replies=replies)
        takes[take.id, take.repeat] = take
    return takes


def write_cassette(path: Path, run: EvalRun) -> None:
    try:
        with open_private(path) as file:
            file.writelines(take.model_dump_json(exclude_defaults=True) + "\n" for take in takes_of(run).values())
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Name another file.") from None


def read_cassette(path: Path) -> dict[tuple[str, int], Take]:
    takes = {}
    for number, line in enumerate(read_text(path, MAX_BYTES).split("\n"), 1):
        if line.strip():
            try:
                take = Take.model_validate_json(line)
            except ValidationError:
                raise InputError(f"{path}, line {number}: not a recorded case. Make the file with --record.") from None
            takes[take.id, take.repeat] = take
    if not takes:
        raise InputError(f"{path} holds no recorded case. Make the file with --record.")
    return takes


class ReplayedModel(ScriptedModel):
    """Gives recorded replies whole, with their tool calls and usage. Build it with `disable_streaming`."""

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        if not self.replies:
            raise ModelUnavailable("The recording has no more replies for this case. Record it again.")
        reply: ModelCall = self.replies.pop(0)
        read, written = reply.input_tokens, reply.output_tokens
        message = AIMessage(
            reply.text,
            tool_calls=[call for call in reply.tool_calls if isinstance(call["args"], dict)],
            invalid_tool_calls=[call for call in reply.tool_calls if not isinstance(call["args"], dict)],
            usage_metadata=UsageMetadata(input_tokens=read, output_tokens=written, total_tokens=read + written),
            response_metadata={"finish_reason": "length" if reply.cut_off else "stop"},
        )
        return ChatResult(generations=[ChatGeneration(message=message)])
