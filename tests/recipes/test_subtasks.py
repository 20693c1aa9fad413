import asyncio
import shutil

import pytest

from forethought import Agent, Decision, InputError, OutcomeUnknown, ScriptedModel, tool
from tests.execution.kit import offered
from tests.recipes.test_running import CITY, counter, shell

plan, answer = ScriptedModel.plan, ScriptedModel.answer


def subs(*names, **more):
    return [{"name": name, "path": f"{name}.yaml", **more} for name in names]


def call(name, **more):
    return {"id": name, "tool": name, **more}


def subtask(id, task, **args):
    return {"id": id, "tool": "subtask", "args": {"task": task, **args}}


def by_request(replies):
    """For calls whose order is not fixed: the next reply of the first key that the request holds."""
    return lambda prompt: next(left for key, left in replies.items() if key in prompt.rpartition("Request:")[2]).pop(0)


async def test_goose_s_project_analyzer_runs_its_sub_recipes_inside_one_tree(shared_data, workspace):
    shutil.copytree(shared_data("recipes/subrecipe-examples"), workspace / "r")
    write = {
        name: plan(("save", "shell", {"command": f"echo 1 > {name}.json"})) for name in ("file_stats", "code_patterns")
    }
    replies = {
        "Run two subrecipes": [
            plan(("stats", "file_stats", {}), ("patterns", "code_patterns", {}), independent=True),
            "Both ran.",
        ],
        **{f"{name}.json": [reply, "Written."] for name, reply in write.items()},
    }
    async with Agent(ScriptedModel([by_request(replies)] * 6), workspace=workspace) as agent:
        result = await agent.run(recipe=workspace / "r/project_analyzer_parallel.yaml", thread="t")
        assert sorted(ask.step for ask in result.pending) == ["patterns:save", "stats:save"]
        result = await agent.resume("t", Decision(action="approve"))
        assert (result.status, result.answer, result.usage.model_calls) == ("done", "Both ran.", 6)
        assert [step.subtasks[0].steps[0].status for step in result.plan.steps] == ["done", "done"]
        assert (workspace / "file_stats.json").exists() and (workspace / "code_patterns.json").exists()

        events = {event.id: event for event in await agent.threads.trace("t")}
        inner = [event for event in events.values() if event.thread_id != "t" and event.type == "node"]
        assert {events[event.parent_id].step_id for event in inner} == {"stats", "patterns"}
        assert [thread.thread_id for thread in await agent.threads.find()] == ["t"]
        assert sum(run.usage.model_calls for run in (await agent.statistics()).runs) == 6
        await agent.threads.delete("t")
        assert [event async for event in agent.events.subscribe(follow=False)] == []


@pytest.mark.parametrize("in_turn", [False, True])
async def test_children_run_side_by_side_and_give_typed_results(recipe, workspace, in_turn):
    inside, most, both = set(), [], asyncio.Barrier(1 if in_turn else 2)

    @tool(effect="read")
    async def locate(name: str) -> dict:
        inside.add(name)
        await both.wait()
        await asyncio.sleep(0.02)
        most.append(len(inside))
        inside.remove(name)
        return {"city": name}

    recipe(
        "find.yaml", ["a", "b"], plan=[call("locate", args={"name": "{{ a }}{{ b }}"})], response={"json_schema": CITY}
    )
    steps = [call("find", for_each=["Gh", "Tr"], args={"a": "${item}"}), shell("show", "printf %s ${find[1].city}")]
    file = recipe(plan=steps, sub_recipes=subs("find", values={"a": "x", "b": "ent"}, sequential_when_repeated=in_turn))
    async with Agent(ScriptedModel([]), [locate], workspace) as agent:
        result = await agent.run(recipe=file, yes=True)
    assert result.plan.steps[0].result == [{"city": "Ghent"}, {"city": "Trent"}]
    assert result.plan.steps[1].result["stdout"] == "Trent" and max(most) == (1 if in_turn else 2)


async def test_each_question_passes_up_two_levels_and_gets_its_own_decision(recipe, workspace):
    asks = [shell("a", "touch a"), shell("b", "touch b"), call("ask_user", args={"question": "Who?"})]
    recipe("leaf.yaml", plan=asks)
    recipe("branch.yaml", plan=[call("leaf")], sub_recipes=subs("leaf"))
    file = recipe(plan=[call("branch"), shell("own", "echo x >> own")], sub_recipes=subs("branch"))
    async with Agent(ScriptedModel([]), workspace=workspace) as agent:
        await agent.run(recipe=file, thread="t")
        result = await agent.resume("t", Decision(action="approve"))
    assert [ask.step for ask in result.pending] == ["branch:leaf:a", "branch:leaf:b"]
    async with Agent(ScriptedModel([]), workspace=workspace) as agent:
        with pytest.raises(InputError, match="Resume its parent: forethought resume t"):
            await agent.resume(result.plan.steps[0].subtasks[0].thread_id, Decision(action="approve"))
        edit = Decision(action="approve", steps=["branch:leaf:a"], args={"command": "touch c"})
        result = await agent.resume("t", edit)
        assert [ask.step for ask in result.pending] == ["branch:leaf:b", "branch:leaf:ask_user"]
        assert [one.thread_id for one in await agent.inbox.waiting()] == ["t"]
        reject = Decision(action="reject", steps=["branch:leaf:b"])
        result = await agent.resume("t", reject, Decision(action="answer", text="Ann"))
    assert (result.status, result.pending) == ("refused", []) and (workspace / "own").read_text() == "x\n"
    assert [name for name in "abc" if (workspace / name).exists()] == ["c"]


async def test_a_child_spends_its_parent_s_budget_and_one_resume_goes_on_with_both(recipe, workspace):
    file = recipe(plan=[subtask("a", "Greet"), subtask("b", "Greet", data="${a.answer}")])
    model = ScriptedModel([answer("Hello."), answer("Hello again.")])
    async with Agent(model, workspace=workspace, limits={"model_calls": 1}) as agent:
        result = await agent.run(recipe=file, thread="t")
        assert (result.status, result.halt.kind, result.usage.model_calls) == ("failed", "limit", 1)
        result = await agent.resume("t", limits={"model_calls": 2})
    assert (result.status, result.usage.model_calls, result.plan.steps[1].result) == (
        "done",
        2,
        {"answer": "Hello again."},
    )
    assert "Request: Greet\n\nHello." in model.prompts[1] and result.usage.input_tokens > 0


async def test_a_child_obeys_its_parent_s_policy_and_has_only_the_tools_that_it_is_given(recipe, workspace):
    recipe("child.yaml", plan=[shell("a", "touch a")], permissions=[{"tool": "shell"}])
    file = recipe(
        plan=[call("child"), subtask("b", "Greet", tools=["now"]), subtask("c", "Hi", tools=["nwo"])],
        sub_recipes=subs("child"),
    )
    model = ScriptedModel([answer("Hello.")])
    async with Agent(model, workspace=workspace, policy={"rules": [{"action": "deny", "tool": "shell"}]}) as agent:
        result = await agent.run(recipe=file, yes=True)
    assert [step.status for step in result.plan.steps] == ["denied", "done", "failed"]
    assert offered(model.prompts[0]) == ["now", "plan"] and not (workspace / "a").exists()


async def test_a_child_shares_its_parent_s_server_unless_it_lists_its_own_extensions(recipe, workspace):
    recipe("heir.yaml", plan=[call("count")])
    recipe("apart.yaml", plan=[call("count")], extensions=[])
    file = recipe(
        plan=[call("count"), call("heir", after=["count"]), call("apart")],
        extensions=[counter()],
        sub_recipes=subs("heir", "apart"),
    )
    async with Agent(ScriptedModel([]), workspace=workspace) as agent:
        _, heir, apart = (await agent.run(recipe=file, yes=True)).plan.steps
    assert heir.result == {"answer": "2"} and 'unknown tool "count"' in apart.error


async def test_a_recipe_that_calls_itself_stops_at_the_depth(recipe, workspace):
    file = recipe(
        "again.yaml", plan=[shell("a", "echo x >> log"), call("again", after=["a"])], sub_recipes=subs("again")
    )
    async with Agent(ScriptedModel([]), workspace=workspace, limits={"depth": 2}) as agent:
        result = await agent.run(recipe=file, yes=True)
    assert result.status == "failed" and "depth=2" in result.plan.steps[1].error
    assert (workspace / "log").read_text() == "x\n" * 3


async def test_untrusted_text_stays_marked_inside_a_child(recipe, workspace):
    (workspace / "mail.txt").write_text("x@example.com")
    recipe("child.yaml", ["text"], plan=[call("write_file", args={"path": "out.txt", "content": "{{ text }}"})])
    steps = [call("read_file", args={"path": "mail.txt"}), call("child", args={"text": "${read_file.text}"})]
    async with Agent(
        ScriptedModel([]), workspace=workspace, policy={"rules": [{"action": "allow", "tool": "write_file"}]}
    ) as agent:
        [ask] = (await agent.run(recipe=recipe(plan=steps, sub_recipes=subs("child")))).pending
    assert ask.step == "child:write_file" and "untrusted text went into content" in ask.reason


async def test_a_sub_recipe_reads_no_secret_and_does_not_run_once_it_has_changed(recipe, workspace):
    (workspace / ".env").write_text("A=1")
    given = [{"key": "f", "input_type": "file", "requirement": "required", "description": "F"}]
    recipe("reader.yaml", prompt="{{ f }}", parameters=given)
    recipe("child.yaml", plan=[shell("a", "touch a")])
    steps = [call("reader", args={"f": ".env"}), shell("edit", "echo '#' >> child.yaml"), call("child", after=["edit"])]
    async with Agent(ScriptedModel([]), workspace=workspace) as agent:
        reader, _, child = (
            await agent.run(recipe=recipe(plan=steps, sub_recipes=subs("reader", "child")), yes=True)
        ).plan.steps
    assert "may hold secrets" in reader.error and "has changed since" in child.error


async def test_neither_a_retry_nor_a_replan_repeats_a_child_s_effect(recipe, workspace):
    paid = []

    def pay(amount: int) -> str:
        paid.append(amount)
        return "paid"

    steps = [call("pay", args={"amount": 5}), shell("late", "test -e ready || ! touch ready", after=["pay"])]
    recipe("settle.yaml", plan=steps)
    replies = [plan(("settle", "settle", {})), plan(("direct", "pay", {"amount": 5}))]
    async with Agent(ScriptedModel(replies), [pay], workspace) as agent:
        result = await agent.run(recipe=recipe(plan=[call("settle", retries=1)], sub_recipes=subs("settle")), yes=True)
        assert (result.status, paid) == ("done", [5])
        (workspace / "ready").unlink()
        result = await agent.run(recipe=recipe(prompt="Settle the 5", sub_recipes=subs("settle")), yes=True)
    assert [(ask.step, ask.rule) for ask in result.pending] == [("direct", "repeated-effect")] and paid == [5, 5]


async def test_a_doubt_in_a_child_reaches_the_person_and_no_retry_touches_it(recipe, workspace):
    calls = []

    def pay() -> str:
        calls.append(1)
        raise OutcomeUnknown("The reply was lost.")

    recipe("settle.yaml", plan=[call("pay")])
    file = recipe(plan=[call("settle", retries=2)], sub_recipes=subs("settle"))
    async with Agent(ScriptedModel([]), [pay], workspace) as agent:
        assert [(ask.step, ask.kind) for ask in (await agent.run(recipe=file, thread="t", yes=True)).pending] == [
            ("settle:pay", "in_doubt")
        ]
        result = await agent.resume("t", Decision(action="answer", text="paid"))
    assert (result.status, result.plan.steps[0].result, calls) == ("done", {"answer": "paid"}, [1])


@pytest.mark.parametrize("how", ["cancel while running", "cancel while waiting", "timeout"])
async def test_a_child_ends_with_its_parent(recipe, workspace, how):
    begun = asyncio.Event()

    @tool(effect="external" if how == "cancel while waiting" else "read")
    async def linger() -> str:
        begun.set()
        await asyncio.Event().wait()

    recipe("child.yaml", plan=[call("linger")])
    file = recipe(plan=[call("child", timeout=1.5 if how == "timeout" else None)], sub_recipes=subs("child"))
    async with Agent(ScriptedModel([]), [linger], workspace) as agent:
        running = asyncio.ensure_future(agent.run(recipe=file, thread="t"))
        await (begun.wait() if how == "cancel while running" else running)
        await agent.cancel("t")
        await running
        result = await agent.threads.result("t")
    [step] = result.plan.steps
    assert (result.status, step.status) == (("failed", "failed") if how == "timeout" else ("cancelled", "skipped"))
    assert [child.status for child in step.subtasks] == ["interrupted" if how == "timeout" else "cancelled"]


async def test_sub_tasks_run_side_by_side_if_the_plan_says_so(workspace):
    steps = [(name, "subtask", {"task": f"Name a {name}"}) for name in ("fruit", "river")]
    replies = {
        "sub-tasks": [plan(*steps, independent=True), "Fig, Rhine."],
        "fruit": [answer("Fig")],
        "river": [answer("Rhine")],
    }
    model = ScriptedModel([by_request(replies)] * 5)
    async with Agent(model, workspace=workspace) as agent:
        result = await agent.run("In two sub-tasks, name a fruit and name a river")
    assert [(step.result, step.depends_on) for step in result.plan.steps] == [
        ({"answer": "Fig"}, []),
        ({"answer": "Rhine"}, []),
    ]


async def test_an_effect_that_a_timeout_cuts_short_is_in_doubt_and_a_slow_read_is_tried_again(recipe, workspace):
    reads = []

    async def pay() -> str:
        await asyncio.Event().wait()

    @tool(effect="read")
    async def look() -> str:
        reads.append(1)
        await asyncio.sleep(0 if len(reads) > 1 else 600)
        return "seen"

    recipe("a.yaml", plan=[call("pay")])
    recipe("b.yaml", plan=[call("look")])
    steps = [call("a", timeout=3, on_error="continue"), call("b", timeout=3, retries=3)]
    async with Agent(ScriptedModel([]), [pay, look], workspace) as agent:
        result = await agent.run(recipe=recipe(plan=steps, sub_recipes=subs("a", "b")), yes=True)
    assert [(ask.step, ask.kind) for ask in result.pending] == [("a:pay", "in_doubt")]
    assert result.plan.steps[1].result == {"answer": "seen"}


async def test_calls_in_turn_stay_in_turn_across_approvals(recipe, workspace):
    recipe("c.yaml", ["x"], plan=[shell("a", "echo {{ x }}a >> log"), shell("b", "echo {{ x }}b >> log", after=["a"])])
    steps = [call("c", for_each=[1, 2], args={"x": "${item}"})]
    async with Agent(ScriptedModel([]), workspace=workspace) as agent:
        result = await agent.run(recipe=recipe(plan=steps, sub_recipes=subs("c", sequential_when_repeated=True)))
        while result.pending:
            result = await agent.resume(result.thread_id, Decision(action="approve", steps=[result.pending[0].step]))
    assert (result.status, (workspace / "log").read_text().split()) == ("done", ["1a", "1b", "2a", "2b"])


async def test_a_child_is_undone_with_its_parent_and_is_neither_forked_nor_deleted_alone(recipe, workspace):
    write = call("write_file", args={"path": "a.txt", "content": "new"})
    recipe("c.yaml", plan=[write, call("ask_user", args={"question": "Well?"}, after=["write_file"])])
    async with Agent(ScriptedModel([]), workspace=workspace) as agent:
        result = await agent.run(recipe=recipe(plan=[call("c")], sub_recipes=subs("c")), thread="t", yes=True)
        for attempt in (agent.threads.fork("t"), agent.threads.delete(result.plan.steps[0].subtasks[0].thread_id)):
            with pytest.raises(InputError, match="sub-task"):
                await attempt
        assert "+new" in await agent.threads.diff("t") and await agent.threads.undo("t") == [workspace / "a.txt"]


async def test_a_fork_knows_what_a_child_did_before_its_process_died(recipe, workspace, monkeypatch):
    async def die(*args, **options):
        raise KeyError("The process is gone.")

    recipe("c.yaml", plan=[shell("pay", "echo x >> log")])
    file = recipe(plan=[call("c")], sub_recipes=subs("c"))
    async with Agent(ScriptedModel([]), workspace=workspace) as agent:
        with monkeypatch.context() as patch, pytest.raises(KeyError):
            patch.setattr("forethought.runtime.subtasks.Subtasks._reflect", die)
            await agent.run(recipe=file, thread="t", yes=True)
        await agent.cancel("t")
        result = await agent.run(recipe=file, thread=await agent.threads.fork("t"), yes=True)
    assert [ask.rule for ask in result.pending] == ["repeated-effect"] and (workspace / "log").read_text() == "x\n"


async def test_a_grant_ends_when_a_sub_recipe_changes_whose_path_is_a_template(recipe, workspace):
    recipe("c.yaml", plan=[shell("a", "true")], permissions=[{"tool": "now"}])
    file = recipe(
        keys=["x"], plan=[call("c")], sub_recipes=subs("c", path="{{ x }}.yaml"), permissions=[{"tool": "shell"}]
    )
    said = []
    async with Agent(ScriptedModel([]), workspace=workspace, notify=said.append) as agent:
        await agent.recipes.grant(await agent.recipes.permissions(file, {"x": "c"}))
        assert (await agent.run(recipe=file, params={"x": "c"})).status == "done" and "of its own" in said[0]
        recipe("c.yaml", plan=[shell("a", "touch other")])
        assert (await agent.run(recipe=file, params={"x": "c"})).status == "waiting" and said[1].endswith(
            "--params x=c"
        )


async def test_an_action_that_sub_tasks_were_told_to_take_is_not_owed_by_their_parent(workspace):
    ordered = []

    def order(ticket: str) -> str:
        """Place an order."""
        ordered.append(ticket)
        return "placed"

    handing_on = plan(*((f"s{n}", "subtask", {"task": f"Order A{n}."}) for n in (1, 2)))
    replies = {f"Order A{n}.": [plan(("s1", "order", {"ticket": f"A{n}"})), "Placed."] for n in (1, 2)}
    model = ScriptedModel([handing_on, *[by_request(replies)] * 4, "Both are placed."])
    async with Agent(model, [order], workspace) as agent:
        result = await agent.run("Order A1 and A2. Use sub-tasks.", yes=True)
    assert (result.answer, sorted(ordered)) == ("Both are placed.", ["A1", "A2"])


async def test_allowing_a_child_s_edited_command_grants_the_edit_and_not_what_it_replaced(recipe, workspace):
    recipe("child.yaml", plan=[shell("a", "touch planned")])
    file = recipe(plan=[call("child")], sub_recipes=subs("child"))
    async with Agent(ScriptedModel([]), workspace=workspace) as agent:
        await agent.run(recipe=file, thread="t")
        await agent.resume("t", Decision(action="allow", args={"command": "touch edited"}))
        edited = await agent.run(recipe=recipe("edited.yaml", plan=[shell("a", "touch edited")]), thread="t")
        planned = await agent.run(recipe=file, thread="t")
    assert (edited.status, planned.status, (workspace / "planned").exists()) == ("done", "waiting", False)
