"""How the benchmark against fio decides, on made-up rates."""

from itertools import cycle

import pytest

from benchmarks.probe_accuracy import DEEP_RATE, OWN_COST, SAME_RATE, rounds


@pytest.mark.parametrize(
    ("target", "probe_rates", "pairs", "met"),
    [
        (SAME_RATE, [97_000, 103_000], 12, True),
        (SAME_RATE, [90_000, 94_000], 12, False),
        (SAME_RATE, [106_000, 110_000], 12, False),
        (SAME_RATE, [92_000, 100_000], 40, True),
        (SAME_RATE, [88_000, 100_000], 40, False),
        (SAME_RATE, [100_000, 108_000], 40, True),
        (DEEP_RATE, [100_000, 130_000], 12, True),
        (OWN_COST, [92_000, 95_000], 12, True),
        (OWN_COST, [80_000, 90_000], 12, False),
    ],
)
def test_pairs_are_added_while_in_doubt_whichever_way_the_median_leans(target, probe_rates, pairs, met):
    ours, theirs = rounds([cycle(probe_rates).__next__, lambda: 100_000], target, pairs=12, most_pairs=40)
    assert len(ours) == len(theirs) == pairs
    assert target.is_met(target.figures(ours, theirs)) is met
