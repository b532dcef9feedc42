"""Which budgets hold in a scope that is within another."""

from voyage_tok import Meter


def test_an_inner_budget_does_not_lift_the_outer_one():
    meter = Meter()
    with meter.scope(tenant="acme", budget=1), meter.scope(job="nightly", budget=5):
        assert meter.remaining == 1


def test_a_tags_new_value_leaves_only_its_own_budget_behind():
    meter = Meter()
    with meter.scope(job="nightly", budget=5), meter.scope(tenant="acme", budget=1):
        with meter.scope(tenant="globex"):
            assert meter.remaining == 5
        assert meter.remaining == 1
