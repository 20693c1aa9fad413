import re
from itertools import pairwise
from pathlib import Path

import pytest

from forethought import Agent

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def samples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


@pytest.mark.parametrize(("number", "file", "text"), [(0, "report.txt", "3 a.md"), (1, "failed.txt", "Exit code 3")])
async def test_the_sample_plan_files_run(workspace, number, file, text):
    (workspace / "a.md").write_text("one two three")
    (workspace / "plan.yaml").write_text(samples("docs/plans.md", "yaml")[number])
    async with Agent(workspace=workspace) as agent:
        assert (await agent.run(plan=workspace / "plan.yaml", yes=True)).status == "done"
    assert text in (workspace / file).read_text()


async def test_the_sample_recipe_runs_unasked_once_it_is_granted(workspace, service):
    (file := workspace / "status.yaml").write_text(samples("docs/recipes.md", "yaml")[0])
    server = service(lambda request: (200, b"All is well."))
    params = {"source": f"{server.url}/status", "desk": f"{server.url}/in"}
    async with Agent(workspace=workspace) as agent:
        await agent.recipes.grant(await agent.recipes.permissions(file, params))
        assert (await agent.run(recipe=file, params=params)).status == "done"
    assert (server.requests[1].path, server.requests[1].body) == ("/in", b"All is well.")


async def test_the_drawn_graph_has_the_edges_of_the_real_one(workspace, monkeypatch):
    from forethought.agent.studio import graph

    monkeypatch.chdir(workspace)
    [drawing] = samples("docs/architecture.md", "mermaid")
    names = {"start": "__start__", "stop": "__end__"}
    chains = [re.split(r" -->| -\..*?\.->", re.sub(r"\(.*?\)", "", line)) for line in drawing.splitlines()[1:]]
    drawn = {pair for chain in chains for pair in pairwise(names.get(name.strip(), name.strip()) for name in chain)}
    real = {(edge.source, edge.target) for edge in (await graph()).get_graph().edges}
    # The ways to `response` that a halt takes are told in words.
    assert drawn == {edge for edge in real if edge[1] != "response" or edge[0] == "execution"}
