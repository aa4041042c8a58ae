from dataclasses import replace

import pytest

from probe_client.analysis.figures import Figure
from probe_client.analysis.queueing import Log, SyncDistribution
from probe_client.analysis.workloads import Workload, figure_of_rate, predict
from probe_client.format.histogram import Histogram, bucket_of
from probe_client.format.names import name_of
from tests import builders


def figure(ops_per_s, method="fdatasync", block_bytes=4096, jobs=1, pattern=None, **tails):
    return Figure(name_of(method, block_bytes, jobs, 1, pattern), method, ops_per_s, block_bytes, jobs, 1, **tails)


def steady(ops_per_s, **more):
    return figure(ops_per_s, p50_us=1e6 / ops_per_s, p99_us=1.1e6 / ops_per_s, **more)


def checks(workload, *figures, **more):
    return {each["name"]: each for each in predict(workload, figures, **more).checks}


@pytest.mark.parametrize(("connections", "pgbench"), [(1, 128), (3, 195), (12, 766), (40, 2549)])
def test_postgresql_gets_half_a_commit_a_flush_for_each_connection(connections, pgbench):
    found = predict(Workload("postgresql", connections=connections), [figure(130)])
    assert found.max_commits_per_s == pytest.approx(pgbench, rel=0.05)


def test_sixteen_connections_do_not_get_sixteen_times_one_writers_rate():
    found = predict(Workload("postgresql", 3400, 16, p99_limit_ms=10), [steady(215)])
    assert [each["outcome"] for each in found.checks] == ["fail", "fail"]
    assert found.headroom == pytest.approx(0.5, rel=0.05)


@pytest.mark.parametrize(("wanted", "outcome"), [(500, "pass"), (600, "not_enough_data"), (820, "fail")])
def test_a_pass_needs_the_margin(wanted, outcome):
    rate = checks(Workload("postgresql", wanted, 16), figure(100))["Commit rate"]
    assert rate["outcome"] == outcome
    assert ("a pass needs 1.5 times" in rate["message"]) == (outcome == "not_enough_data")


@pytest.mark.parametrize("engine", ["postgresql", "mysql", "etcd", "ceph"])
@pytest.mark.parametrize("wanted", [20, 90, 700, 9000])
def test_the_connections_needed_are_the_fewest_that_pass(engine, wanted):
    needed = predict(Workload(engine, wanted), [figure(118)]).connections_needed
    assert checks(Workload(engine, wanted, needed), figure(118))["Commit rate"]["outcome"] == "pass"
    if needed > 1:
        assert checks(Workload(engine, wanted, needed - 1), figure(118))["Commit rate"]["outcome"] != "pass"


def test_a_disk_that_passes_only_with_hundreds_of_connections_says_so_with_their_latency():
    rate = checks(Workload("postgresql", 20_000, 1000), steady(118))["Commit rate"]
    assert "passes only with 512 connections sharing each flush" in rate["message"]
    assert "p99 of about 17.9 ms" in rate["message"]


def test_more_connections_do_not_help_sqlite_and_its_journal_costs_four_syncs():
    wal, journal = (predict(Workload(name, 900, 64), [figure(100)]) for name in ("sqlite", "sqlite-journal"))
    assert (wal.max_commits_per_s, journal.max_commits_per_s) == pytest.approx((50, 25), rel=0.01)
    assert wal.connections_needed is None
    assert "would not help" in wal.checks[0]["message"]


@pytest.mark.parametrize(
    ("sync_ms", "connections", "measured"),
    [(0.36, 1, 2579), (2.8, 4, 330), (2.13, 64, 260), (5.15, 4, 114), (6.55, 3, 79), (20.15, 2, 25)],
)
def test_busy_writers_keep_sqlite_checkpointing_and_the_more_so_on_a_slow_drive(sync_ms, connections, measured):
    found = predict(Workload("sqlite", connections=connections), [figure(1000 / sync_ms)])
    assert found.max_commits_per_s == pytest.approx(measured, rel=0.15)


@pytest.mark.parametrize(
    ("wanted", "outcome"), [(130, "pass"), (135, "not_enough_data"), (390, "not_enough_data"), (500, "fail")]
)
def test_sqlite_is_neither_passed_nor_failed_for_what_only_lucky_checkpoints_allow(wanted, outcome):
    """The mean has the margin for 135 a second. But a spell of checkpoints allows only 199."""
    rate = checks(Workload("sqlite", wanted, 4), figure(400))["Commit rate"]
    assert rate["outcome"] == outcome
    assert ("199 to 395 commits/s" in rate["message"]) == (outcome != "fail")


def test_a_stall_ends_a_spell_of_checkpoints_unless_the_writers_are_many():
    """Measured with one sync in 150 taking 150 ms: 193 commits/s over 4 connections, and 115 over 64."""
    times = SyncDistribution(4630, ((1 / 150, 150_000), (149 / 150, 3650)), tail_measured=True)
    rates = [Log(times, count, 1, 30, None, checkpoints=True).max_commits_per_s for count in (4, 64)]
    assert rates == pytest.approx([193, 115], rel=0.15)


def test_several_sqlite_writers_do_not_fail_for_sqlites_own_work():
    assert checks(Workload("sqlite", 25_000, 4), figure(60_000))["Commit rate"]["outcome"] == "not_enough_data"


@pytest.mark.parametrize(
    ("sync_ms", "connections", "measured"), [(3.15, 4, 148), (1.65, 16, 311), (2.15, 16, 242), (4.85, 2, 101)]
)
def test_sqlite_does_not_pass_what_it_missed_in_runs_far_below_the_mean(sync_ms, connections, measured):
    found = checks(Workload("sqlite", measured + 1, connections), figure(1000 / sync_ms))
    assert found["Commit rate"]["outcome"] == "not_enough_data"


@pytest.mark.parametrize(
    ("engine", "connections", "syncs_per_s"),
    [("sqlite", 1, 400), ("sqlite", 4, 100), ("sqlite", 4, 200_000), ("sqlite-journal", 4, 400), ("etcd", 4, 400)],
)
def test_only_several_wal_writers_on_a_drive_of_middling_speed_get_a_span(engine, connections, syncs_per_s):
    assert predict(Workload(engine, None, connections), [figure(syncs_per_s)]).span_commits_per_s is None


@pytest.mark.parametrize("median_ms", [0.5, 2, 7.9, 8.1, 10])
@pytest.mark.parametrize("connections", [2, 4, 64])
def test_several_sqlite_writers_never_pass_above_half_of_one_when_stalls_lift_the_mean(median_ms, connections):
    stalling = figure(100, p50_us=1000 * median_ms, p99_us=1000 * median_ms, p999_us=6_000_000)
    assert checks(Workload("sqlite", 51, connections), stalling)["Commit rate"]["outcome"] != "pass"


def test_sqlite_is_told_when_one_writer_would_do_what_several_cannot():
    rate = checks(Workload("sqlite", 60, 16), figure(100))["Commit rate"]
    assert rate["outcome"] == "fail"
    assert "One writing connection would do" in rate["message"]
    assert checks(Workload("sqlite", 60, 1), figure(100))["Commit rate"]["outcome"] == "pass"


@pytest.mark.parametrize("engine", ["sqlite", "sqlite-journal"])
def test_no_p99_passes_for_sqlite_writers_that_never_pause(engine):
    p99 = checks(Workload(engine, connections=4, p99_limit_ms=500), steady(200))["p99"]
    assert p99["outcome"] == "not_enough_data"
    assert "shut out the rest" in p99["message"]


@pytest.mark.parametrize(("syncs", "commit_us"), [(None, 2000), (1, 1000), (3, 3000)])
def test_mysql_waits_for_two_syncs_unless_told_otherwise(syncs, commit_us):
    assert predict(Workload("mysql", 10, syncs_per_commit=syncs), [figure(1000, "fsync")]).commit_us == commit_us


def test_a_fast_drive_is_not_the_limit_and_is_promised_no_rate_beyond_a_processor():
    found = predict(Workload("postgresql", 5000, 500), [figure(90_000)])
    assert (found.outcome, found.limited_by, found.max_commits_per_s) == ("pass", "processor", 50_000)
    assert "Storage is not the limit" in found.checks[0]["message"]
    assert predict(Workload("postgresql", 2_000_000, 500), [figure(90_000)]).outcome == "not_enough_data"


def test_a_guess_at_the_processor_fails_no_drive():
    rate = checks(Workload("postgresql", 12_000, 1), figure(90_000))["Commit rate"]
    assert (rate["outcome"], "own work decides" in rate["message"]) == ("not_enough_data", True)


def test_an_iops_cap_limits_the_rate_and_the_iops_named_lift_it():
    workload, figures = Workload("postgresql", 3000, 16), [figure(1500)]
    capped = predict(workload, figures, iops_cap=100)
    assert (capped.outcome, capped.limited_by) == ("fail", "iops_cap")
    assert capped.max_commits_per_s == pytest.approx(800, rel=0.01)
    assert f"needs {capped.iops_needed:,} IOPS" in capped.checks[0]["message"]
    assert predict(workload, figures, iops_cap=capped.iops_needed).outcome == "pass"


@pytest.mark.parametrize("flag", ["cpu_bound", "disturbed"])
def test_a_failure_that_rests_on_a_doubtful_test_is_could_not_tell_and_a_pass_stands(flag):
    doubtful = steady(100, flags=(flag,), sync_p99_us=11_000)
    found = predict(Workload("etcd", 5000, 4, p99_limit_ms=5), [doubtful])
    assert [each["outcome"] for each in found.checks] == ["not_enough_data"] * 3
    assert predict(Workload("postgresql", 10), [doubtful]).outcome == "pass"


@pytest.mark.parametrize(
    ("tails", "outcome"),
    [
        ({}, "not_enough_data"),
        ({"p50_us": 100}, "not_enough_data"),
        ({"p50_us": 6000}, "fail"),
        ({"p99_us": 2300}, "pass"),
        ({"p99_us": 3000}, "not_enough_data"),
        ({"p99_us": 5100}, "fail"),
        ({"sync_p99_us": 10}, "not_enough_data"),
        ({"sync_p99_us": 1000, "direct": False}, "pass"),
        ({"sync_p99_us": 6000}, "fail"),
    ],
)
def test_a_p99_limit_is_passed_only_on_a_measured_tail(tails, outcome):
    assert checks(Workload("postgresql", 1, p99_limit_ms=5), figure(5000, **tails))["p99"]["outcome"] == outcome


@pytest.mark.parametrize(("limit_ms", "outcome"), [(5, "fail"), (10, "not_enough_data")])
def test_a_bare_rate_fails_a_p99_limit_of_under_half_its_mean(limit_ms, outcome):
    found = predict(Workload("postgresql", 1, p99_limit_ms=limit_ms), [figure_of_rate(1000 / 18)])
    assert (found.outcome, found.tail_measured) == (outcome, False)


def test_a_commit_waits_for_the_flush_in_progress():
    light, busy = (predict(Workload("postgresql", wanted, 200), [steady(200)]).p99_ms for wanted in (1, 2000))
    assert (light, busy) == pytest.approx((5.6, 10.6), rel=0.05)


def test_stalls_too_rare_for_a_syncs_p99_still_set_the_commits():
    latency = Histogram.of({bucket_of(1_000_000): 3992, bucket_of(200_000_000): 8}, 5_592_000_000)
    test = builders.measurement(latency_us=1398, latency=latency)
    assert Figure.of(test).p99_us < 1100
    found = predict(Workload("postgresql", 1000, 16, p99_limit_ms=20), [Figure.of(test)], measurements=[test])
    assert found.outcome == "fail"
    assert 150 < found.p99_ms < 220


def test_two_stalls_count_alike_whether_or_not_they_share_a_bucket():
    def p99_ms(stalls):
        latency = Histogram.of({bucket_of(1_000_000): 3998} | stalls, 4_200_000_000)
        test = builders.measurement(latency_us=1050, latency=latency)
        return predict(Workload("postgresql", 1000, 16), [Figure.of(test)], measurements=[test]).p99_ms

    slow = bucket_of(100_000_000)
    assert p99_ms({slow: 2}) == pytest.approx(p99_ms({slow: 1, slow + 1: 1}))


def test_one_stall_neither_fails_a_drive_nor_lets_it_pass():
    latency = Histogram.of({bucket_of(1_000_000): 3999, bucket_of(200_000_000): 1}, 4_199_000_000)
    test = builders.measurement(latency_us=1050, latency=latency)
    found = predict(Workload("postgresql", 1000, 16, p99_limit_ms=20), [Figure.of(test)], measurements=[test])
    assert (found.outcome, found.p99_ms < 3) == ("not_enough_data", True)
    assert "one sync took 199 ms" in found.checks[1]["message"]


@pytest.mark.parametrize(
    ("engine", "test"),
    [
        ("postgresql", "fdatasync_4k"),
        ("mysql", "fsync_4k"),
        ("sqlite", "fdatasync_4k"),
        ("sqlite-journal", "fsync_4k"),
        ("etcd", "fdatasync_2300_append"),
        ("ceph", "fdatasync_4k"),
    ],
)
def test_each_engine_is_sized_by_the_test_most_like_its_log(engine, test):
    figures = [
        *(figure(100, method) for method in ("fdatasync", "fsync", "o_sync", "nosync")),
        figure(100, block_bytes=2300, pattern="append"),
        figure(100, block_bytes=8192, jobs=16),
    ]
    assert predict(Workload(engine), figures).figure.test == test


def test_figures_without_a_single_writers_flush_are_not_enough_data():
    figures = [figure(9e4, "randwrite"), figure(9e4, jobs=16), replace(figure(9e4), flags=("no_flush",))]
    found = predict(Workload("postgresql", 1), figures)
    assert (found.outcome, found.max_commits_per_s) == ("not_enough_data", None)


@pytest.mark.parametrize(("sync_p99_us", "outcome"), [(9000, "pass"), (11_000, "fail"), (None, "not_enough_data")])
def test_etcd_needs_its_sync_calls_p99_under_10_ms(sync_p99_us, outcome):
    assert predict(Workload("etcd", 10), [figure(500, sync_p99_us=sync_p99_us)]).outcome == outcome


def test_ceph_is_marked_as_unchecked():
    assert "has not been checked" in checks(Workload("ceph", 10), figure(1000))["Commit rate"]["message"]


def test_a_disk_that_needs_hundreds_of_connections_is_not_said_to_be_no_limit():
    message = checks(Workload("postgresql", 20_000, 1000), steady(118))["Commit rate"]["message"]
    assert "not the limit" not in message
    assert "It passes only with 5" in message
