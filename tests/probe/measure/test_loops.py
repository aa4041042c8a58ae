from dataclasses import replace
from itertools import islice

from probe_client import suite
from probe_client.measure.loops import offsets, prepared_ops
from probe_client.suite import GIB

RANDOM = suite.ranked_tests(1)["randread_16k"]


def test_offsets_stay_random_past_those_drawn_before_the_test():
    test = replace(RANDOM, seconds=0.01)
    drawn = list(islice(offsets(test, 4096 * GIB), 3 * prepared_ops(test)))
    assert len(set(drawn)) > 0.99 * len(drawn) > 4000
    assert all(0 <= offset < 4096 * GIB and offset % test.block_bytes == 0 for offset in drawn)
    assert max(drawn) > 4000 * GIB


def test_a_sustained_test_does_the_same_work_for_each_operation_from_start_to_end():
    assert [prepared_ops(test) for test in suite.profile("full").tests if test.pattern == "sustained"] == [0, 0]
