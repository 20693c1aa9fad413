"""The benchmarks that need no chat model, at a small size. Their times are not judged."""

from forethought.evals.benchmarks import memory_size, routing


def test_recall_finds_what_it_is_timed_on():
    assert [found > 0.9 for _, _, found in memory_size.measure([100])] == [True]


def test_a_shortlist_by_keyword_holds_nine_in_ten_of_bfcl_s_needs(shared_data):
    tools, requests = routing.load(shared_data("bfcl"))
    met = routing.shortlisted(tools, requests[::5], by_meaning=False)
    assert len(tools) > 500 and sum(met) >= 0.9 * len(met)
