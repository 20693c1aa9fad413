import asyncio
import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from forethought import Decision, ToolError, tool
from forethought.state.event import new_id
from tests.execution.kit import agent_for, plan_file, step

examples = settings(max_examples=25, suppress_health_check=list(HealthCheck))


@st.composite
def plans(draw):
    """Steps in any order. A call's name says whether it fails."""
    steps = []
    for number in range(draw(st.integers(2, 7))):
        earlier = st.lists(st.sampled_from([one["id"] for one in steps]), max_size=2) if steps else st.just([])
        ending = st.sampled_from(["", "", "", " fails"])
        id, inputs = f"s{number}", [f"${{{name}}}" for name in draw(earlier)]
        fields = {"after": draw(earlier), "on_error": draw(st.sampled_from(["stop", "stop", "continue"]))}
        if draw(st.integers(0, 3)) == 0:
            fields["for_each"] = [f"{id} {item}{draw(ending)}" for item in range(draw(st.integers(1, 3)))]
        name = "${item}" if "for_each" in fields else id + draw(ending)
        if draw(st.integers(0, 3)) == 0:
            fields["fallback"] = {"tool": "act", "args": {"name": f"{name} but is saved", "inputs": inputs}}
        steps.append(step(id, draw(st.sampled_from(["act", "peek"])), {"name": name, "inputs": inputs}, **fields))
    return draw(st.permutations(steps))


class World:
    def __init__(self):
        self.log, self.effects = [], Counter()

        async def work(name, inputs, is_effect):
            self.log.append(("start", name.split()[0]))
            await asyncio.sleep(sum(name.encode()) % 4 / 1000)
            self.log.append(("end", name.split()[0]))
            if name.endswith("fails"):
                raise ToolError("It failed.")
            self.effects[name] += is_effect
            await asyncio.sleep(0.002)
            return [name, len(inputs)]

        async def act(name: str, inputs: list) -> list:
            return await work(name, inputs, True)

        @tool(effect="read")
        async def peek(name: str, inputs: list) -> list:
            return await work(name, inputs, False)

        self.tools = [act, peek]

    def decide(self, ask):
        if self.effects[ask.args["name"]]:
            return Decision(
                action="answer", steps=[ask.step], text=f'["{ask.args["name"]}", {len(ask.args["inputs"])}]'
            )
        return Decision(action="approve", steps=[ask.step])


async def play(folder, steps, stops=()):
    """Each of `stops` is the count of events after which the run is interrupted."""
    world, thread, stops = World(), new_id(), list(stops)
    workspace = Path(tempfile.mkdtemp(dir=folder))

    async def attempt(call, *args, **options):
        seen, stop = [], stops.pop(0) if stops else None

        def count(event):
            seen.append(event)
            if len(seen) == stop:
                task.cancel()

        task = asyncio.ensure_future(call(*args, on_event=count, **options))
        await asyncio.wait([task])
        return await agent.threads.result(thread) if task.cancelled() else task.result()

    async with agent_for(workspace, world.tools, builtins=False, limits={"parallel_steps": 3}) as agent:
        result = await attempt(agent.run, thread=thread, plan=plan_file(workspace, *steps), yes=True)
        while result.status in ("interrupted", "waiting"):
            result = await attempt(agent.resume, thread, *map(world.decide, result.pending))
    return result, world


def ending(result):
    return result.status, result.answer, [(one.id, one.status, one.result) for one in result.plan.steps]


@examples
@given(steps=plans())
def test_no_step_starts_before_its_inputs_have_ended_or_without_the_results_that_it_reads(tmp_path, steps):
    result, world = asyncio.run(play(tmp_path, steps))
    by_id = {one.id: one for one in result.plan.steps}
    for place, (what, id) in enumerate(world.log):
        if what == "start":
            assert not {name for _, name in world.log[place:]} & set(by_id[id].depends_on)
    for one in steps:
        if ("start", one["id"]) in world.log:
            assert all(by_id[reference[2:-1]].status == "done" for reference in one["args"]["inputs"])
    fatal = [one for one in steps if by_id[one["id"]].status == "failed" and one["on_error"] == "stop"]
    assert result.status == ("failed" if fatal else "done")
    assert {one.status for one in by_id.values()} <= {"done", "failed", "skipped"}


@examples
@given(steps=plans(), stops=st.lists(st.integers(1, 30), min_size=1, max_size=4))
def test_an_interrupted_run_ends_as_an_uninterrupted_one_does(tmp_path, steps, stops):
    calm, calm_world = asyncio.run(play(tmp_path, steps))
    broken, broken_world = asyncio.run(play(tmp_path, steps, stops))
    assert ending(broken) == ending(calm)
    assert broken_world.effects == calm_world.effects
