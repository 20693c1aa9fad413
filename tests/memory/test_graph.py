import ladybug
import pytest

from forethought import InputError, ScriptedModel
from forethought.memory.cypher import schema
from tests.execution.kit import Bank, agent_for, answer, plan

AWKWARD = 'He said "stop"; \\ it\'s }) DETACH DELETE n // ü'


@pytest.fixture
async def agent(workspace):
    notes = ScriptedModel([ScriptedModel.facts(("I", "works with", "Dana"), ("Dana", "manages", "Lille"))])
    replies = [answer("Noted."), plan(("a", "look", {"at": "sky"})), "Blue.", answer("I don't know.")]
    async with agent_for(workspace, Bank().tools, ScriptedModel(replies, note_taker=notes)) as agent:
        for text in ("I work with Dana, who manages Lille.", "Look at the sky", "Who is Bo?"):
            await agent.run(text, "t")
        await agent.memory.settle()
        await agent.memory.add(AWKWARD)
        await agent.memory.add_cause("rain", "floods")
        yield agent


async def test_cypher_walks_facts_threads_tools_and_gaps(agent):
    two_hops = (
        "MATCH (:User)-[:RELATES]->(p)-[r:RELATES]->(o) RETURN p.name AS who, r.relation AS does, o.name AS what;"
    )
    assert await agent.memory.cypher(two_hops) == [{"who": "Dana", "does": "manages", "what": "Lille"}]
    around = "MATCH (:Agent)-->(:User)-->(t:Thread)-[u:USED]->(x), (t)-->(g:Gap) RETURN x.name, u.calls, g.name, g.open"
    assert [list(row.values()) for row in await agent.memory.cypher(around)] == [["look", 1, "Who is Bo?", True]]
    [row] = await agent.memory.cypher("MATCH (n:Note) WHERE n.name CONTAINS '\"stop\"; ' RETURN n")
    assert row["n"]["name"] == AWKWARD


async def test_cypher_changes_nothing_and_reaches_no_file(agent, workspace):
    (workspace / "a.csv").write_text("x\n1\n")
    queries = [
        "MATCH (n:Note) DETACH DELETE n",
        "MATCH (n:Entity) SET n.name = 'x'",
        "CREATE (:Tool {id: 'x'})",
        f"WITH 1 AS a LOAD FROM '{workspace}/a.csv' RETURN *",
        f"WITH 1 AS a /* ' */ load FROM '{workspace}/a.csv' RETURN *",
        f"RETURN 1; COPY (RETURN 1) TO '{workspace}/b.csv'",
        "MATCH (n RETURN n",
        "UNWIND range(1, 10001) AS n RETURN n",
    ]
    for query in queries:
        with pytest.raises(InputError):
            await agent.memory.cypher(query)
    assert [file.name for file in workspace.iterdir()] == ["a.csv"]


async def test_the_export_loads_twice_into_a_cypher_engine_as_the_same_graph(agent):
    graph, lines = await agent.memory.graph(), (await agent.memory.export("memgraph")).splitlines()
    assert "CREATE INDEX ON :Entity(id);" in lines
    connection = ladybug.Connection(ladybug.Database(":memory:", buffer_pool_size=2**28, max_db_size=2**32))
    for statement in [*schema(), *[line for line in lines if not line.startswith("CREATE INDEX")] * 2]:
        connection.execute(statement)
    nodes = connection.execute("MATCH (n) RETURN n.id, n.name").get_all()
    assert dict(nodes) == {id: node.properties["name"] for id, node in graph.nodes.items()}
    assert connection.execute("MATCH ()-[r]->() RETURN count(r)").get_all() == [[len(graph.edges)]]
