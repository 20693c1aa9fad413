"""The benchmarks that need no chat model, at a small size. Their times are not judged."""

from pathlib import Path

from forethought.config.loading import load_settings
from forethought.evals.attempt import attempt
from forethought.evals.benchmarks import memory_size, reuse, routing
from forethought.evals.records import Conditions, EvalRun
from forethought.evals.scenarios import scenario_cases
from forethought.models.scripted import ScriptedModel


def test_recall_finds_what_it_is_timed_on():
    assert [found > 0.9 for _, _, found in memory_size.measure([100])] == [True]


def test_a_shortlist_by_keyword_holds_nine_in_ten_of_bfcl_s_needs(shared_data):
    tools, requests = routing.load(shared_data("bfcl"))
    met = routing.shortlisted(tools, requests[::5], by_meaning=False)
    assert len(tools) > 500 and sum(met) >= 0.9 * len(met)


async def test_a_task_s_second_pass_replays_the_plan_of_its_first_with_the_new_value():
    plan = ScriptedModel.plan(
        ("order", "get_order", {"order_id": "O-5108"}),
        ("shipment", "get_shipment", {"shipment_id": "${order.shipment_id}"}),
        ("carrier", "get_carrier", {"carrier_id": "${shipment.carrier_id}"}),
    )

    class Source:
        async def chat(self, case_id, repeat, meter):
            return ScriptedModel([plan] * (repeat == 1) + ["It is Oxlade Haulage."], callbacks=[meter])

        def check_reached(self, meter):
            assert not meter.errors

    [case] = [case for case in scenario_cases("tuning") if case.id == "shop-carrier-name"]
    run = EvalRun(name="first", conditions=Conditions(dataset="scenarios"))
    run.results.append(await attempt(case, 1, run.conditions, Source(), load_settings(Path())))
    [(first, second)] = await reuse.measure(run, Source())
    assert "U-8431" in second.request
    assert [(one.done, one.model_calls, one.steps) for one in (first, second)] == [(True, 2, 3), (True, 1, 3)]
