import asyncio
import contextvars
import json
import subprocess
import sys
import threading
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import pytest
from langchain_core.tools import StructuredTool, ToolException
from langchain_core.tools import Tool as SingleInputTool
from langchain_core.tools import tool as langchain_tool
from pydantic import BaseModel, Field

from forethought.errors import InputError, ToolError
from forethought.tools.base import StepContext
from forethought.tools.functions import as_tool, tool


class Line(TypedDict):
    title: str
    note: NotRequired[str]


class Order(TypedDict):
    lines: list[Line] | None
    parent: NotRequired["Order"]


class Tree(BaseModel):
    title: str
    children: list["Tree"] = []


@dataclass
class Parcel:
    due: date


def test_a_function_describes_its_own_tool():
    def ship(
        order: str,
        context: StepContext,
        by: Annotated[Literal["rail", "road"], Field(description="The way.")] = "rail",
        boxes: int = Field(1, description="How many."),
    ):
        """Ship an order.

        Args:
            order: Its id,
                such as A17.
        """

    shipping = as_tool(ship)
    assert (shipping.description, shipping.effect, shipping.result_schema) == ("Ship an order.", "external", None)
    assert shipping.parameters["required"] == ["order"]
    described = {name: schema["description"] for name, schema in shipping.parameters["properties"].items()}
    assert described == {"order": "Its id, such as A17.", "by": "The way.", "boxes": "How many."}


def test_a_decorated_function_stays_callable_and_declares_its_effect():
    @tool(effect="read", idempotent=True, untrusted=True)
    def double(number: int) -> int:
        return number * 2

    made = as_tool(double)
    assert double(2) == 4
    assert (made.effect, made.idempotent, made.source) == ("read", True, "outside")
    assert as_tool(partial(double, 3)).effect == "read"
    with pytest.raises(InputError, match="not 'reads'"):
        tool(effect="reads")


@pytest.mark.parametrize(
    ("annotation", "fields"), [(Order, {"lines", "parent"}), (Tree, {"title", "children"}), (Parcel, {"due"})]
)
def test_structured_types_give_schemas_without_references(annotation, fields):
    def echo(value: annotation) -> annotation:
        return value

    made = as_tool(echo)
    assert set(made.result_schema["properties"]) == fields
    assert set(made.parameters["properties"]["value"]["properties"]) == fields
    text = json.dumps([made.parameters, made.result_schema])
    assert "$ref" not in text and '"title": "' not in text


@pytest.mark.parametrize("annotation", [Any, None, dict, dict[str, Any], threading.Event])
def test_a_return_type_that_says_nothing_gives_no_schema(annotation):
    def vague() -> annotation: ...

    assert as_tool(vague).result_schema is None


async def test_arguments_are_coerced_and_results_become_json(context):
    async def book(due: date, /, json: int, _id: str, step: StepContext):
        return Parcel(due), json + 1, _id, step.idempotency_key, float("nan")

    booking = as_tool(book)
    result = await booking.run({"due": "2024-02-29", "json": "1", "_id": 7}, context)
    assert result == [{"due": "2024-02-29"}, 2, "7", "key", None]
    with pytest.raises(ToolError, match=r"due: Field required.*json: .*integer.*extra"):
        await booking.run({"json": "x", "_id": "", "extra": 1}, context)


@pytest.mark.parametrize(("value", "expected"), [(b"\xff", "_w=="), ({1: {2}}, {"1": [2]}), (iter([1, 2]), [1, 2])])
async def test_an_odd_result_does_not_fail_a_finished_call(context, value, expected):
    def odd():
        return value

    assert await as_tool(odd).run({}, context) == expected


@pytest.mark.parametrize("error", [KeyError("x"), TimeoutError("late")])
async def test_a_tools_own_exception_propagates_unchanged(context, error):
    def fail():
        raise error

    with pytest.raises(type(error)) as caught:
        await as_tool(fail).run({}, context)
    assert caught.value is error


async def test_any_number_of_sync_tools_run_at_once_with_the_callers_variables(context):
    barrier = threading.Barrier(64)
    user = contextvars.ContextVar("user")
    user.set("ada")

    def meet():
        barrier.wait(timeout=20)
        return user.get()

    meeting = as_tool(meet)
    assert await asyncio.gather(*(meeting.run({}, context) for _ in range(64))) == ["ada"] * 64


def test_an_abandoned_sync_tool_does_not_block_the_exit():
    program = """
import asyncio, threading
from forethought.tools.functions import as_tool
def hang(): threading.Event().wait()
async def main(): await asyncio.wait([asyncio.create_task(as_tool(hang).run({}, None))], timeout=0.1)
asyncio.run(main())
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0


def test_what_cannot_be_a_tool_is_refused_by_name():
    def wait(event: threading.Event): ...

    for thing, message in [(wait, "signature of tool wait"), (lambda: 1, "needs a name"), ("x", "not a tool")]:
        with pytest.raises(InputError, match=message):
            as_tool(thing)


async def test_a_langchain_tool_keeps_its_metadata_and_structured_result(context):
    @langchain_tool
    async def prune(tree: Tree, title: str) -> dict:
        """Prune a tree."""
        return {"left": len(tree.children), "title": title}

    assert as_tool(prune).effect == "external"
    prune.metadata = {"effect": "read", "idempotent": True, "result_schema": Line}
    made = as_tool(prune)
    assert (made.effect, made.idempotent, made.result_schema["required"]) == ("read", True, ["title"])
    assert set(made.parameters["properties"]) == {"tree", "title"}
    assert "title" in made.parameters["properties"]["tree"]["properties"]
    assert await made.run({"tree": {"title": "oak"}, "title": "t"}, context) == {"left": 0, "title": "t"}


async def test_a_langchain_tools_handled_error_is_still_raised(context):
    def pay(amount: int):
        """Pay."""
        raise ToolException("no funds")

    with pytest.raises(ToolException, match="no funds"):
        await as_tool(StructuredTool.from_function(pay, handle_tool_error=True)).run({"amount": 1}, context)


async def test_a_single_input_langchain_tool_runs(context):
    shout = as_tool(SingleInputTool("shout", lambda text: text.upper(), "Shout."))
    assert await shout.run(dict.fromkeys(shout.parameters["required"], "hi"), context) == "HI"
