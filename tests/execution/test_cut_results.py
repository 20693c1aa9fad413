"""What is not whole is never passed on as if it were."""

import pytest

from tests.execution.kit import agent_for, plan_file, statuses, step, step_of

SMALL = {"result_bytes": 4000}


def save(reference):
    return step("w", "write_file", {"path": "out.txt", "content": reference})


async def run(workspace, *steps, tools=(), **options):
    async with agent_for(workspace, tools, **options) as agent:
        return await agent.run(plan=plan_file(workspace, *steps), yes=True)


def assert_held_back(result, workspace, cause):
    assert (result.status, statuses(result)["s"]) == ("failed", "done") and not (workspace / "out.txt").exists()
    assert "not whole" in step_of(result, "w").error and cause in step_of(result, "w").error


async def test_two_megabytes_of_output_are_written_whole(workspace):
    await run(workspace, step("s", "shell", {"command": "seq 300000"}), save("${s.stdout}"))
    assert (workspace / "out.txt").read_text() == "".join(f"{number}\n" for number in range(1, 300_001))


@pytest.mark.parametrize("reference", ["${s.stdout}", "All: ${s}"])
@pytest.mark.parametrize(("command", "cause"), [("seq 9000", "left out"), (r"printf '\x89PNG'", "not UTF-8")])
async def test_output_that_was_cut_or_is_not_text_fails_the_step_that_refers_to_it(
    workspace, command, cause, reference
):
    result = await run(workspace, step("s", "shell", {"command": command}), save(reference), limits=SMALL)
    assert_held_back(result, workspace, cause)


async def test_its_other_fields_can_be_used(workspace):
    await run(workspace, step("s", "shell", {"command": "seq 9000"}), save("${s.exit_code}"), limits=SMALL)
    assert (workspace / "out.txt").read_text() == "0"


async def test_so_it_is_for_one_item_of_many(workspace):
    each = step("s", "shell", {"command": "seq ${item}"}, for_each=[1, 9000])
    assert_held_back(await run(workspace, each, save("${s[*].stdout}"), limits=SMALL), workspace, "s[1]")


async def test_for_an_effect_s_result_that_was_dropped(workspace):
    def export() -> str:
        return "x" * 5000

    result = await run(workspace, step("s", "export"), save("${s}"), tools=[export], limits=SMALL)
    assert_held_back(result, workspace, "result_bytes")


@pytest.mark.parametrize("tool", ["fetch_url", "http_request"])
async def test_for_a_body_that_is_not_text(workspace, service, tool):
    url = service(lambda request: (200, b"\xff\xd8\xff\xe0\x81\x8dJFIF")).url
    assert_held_back(await run(workspace, step("s", tool, {"url": url}), save("${s.text}")), workspace, "not text")


async def test_for_a_sub_recipe_s_answer(workspace, recipe):
    inner = recipe("inner.yaml", plan=[step("a", "shell", {"command": r"printf '\xff'"})])
    outer = recipe(sub_recipes=[{"name": "inner", "path": str(inner)}], plan=[step("s", "inner"), save("${s.answer}")])
    async with agent_for(workspace) as agent:
        assert_held_back(await agent.run(recipe=outer, yes=True), workspace, "not UTF-8")


async def test_and_for_all_the_matches_of_a_search_that_stopped_but_not_for_the_first(workspace):
    (workspace / "a.log").write_text("error\n" * 300)
    search = step("s", "search_files", {"pattern": "error"})
    assert_held_back(await run(workspace, search, save("${s.matches[*].line}")), workspace, "200 matches")
    await run(workspace, search, save("${s.matches[0].path}"))
    assert (workspace / "out.txt").read_text() == "a.log"


async def test_a_cut_in_the_last_result_is_a_note(workspace):
    [note] = (await run(workspace, step("s", "shell", {"command": "seq 9000"}), limits=SMALL)).notes
    assert "bytes of the output were left out" in note


async def test_a_body_with_no_charset_is_decoded_as_a_file_is(workspace, service):
    url = service(lambda request: (200, "Müller".encode("cp1252"))).url
    await run(workspace, step("s", "fetch_url", {"url": url}), save("${s.text}"))
    assert (workspace / "out.txt").read_text() == "Müller"
