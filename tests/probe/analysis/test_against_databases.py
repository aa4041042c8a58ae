"""The model against what benchmarks/databases recorded. Nothing is measured here."""

import json
from pathlib import Path

import pytest

from benchmarks.databases import comparison
from benchmarks.databases.__main__ import REPORTED_ON

DOCS = Path(__file__).parents[3] / "docs/development/measurements.md"


def rows_of(path):
    record = json.loads(path.read_text())
    return [
        row
        for name, drive in REPORTED_ON.items()
        for row in comparison.rows(str(drive), record[name], record["unslowed"])
    ]


@pytest.fixture(scope="module")
def rows():
    return rows_of(comparison.RECORD)


def test_every_rate_is_within_a_quarter_every_p99_within_a_half_and_nothing_passes_falsely(rows):
    assert sum(not row.processor_bound for row in rows) >= 70
    assert [row for row in rows if row.misses] == []


def test_the_published_tables_are_those_of_todays_model(rows):
    docs = DOCS.read_text()
    assert [line for line in (*comparison.summary(rows), *comparison.table(rows)) if line not in docs] == []


def test_the_repeat_on_another_host_has_no_false_pass_and_its_misses_are_published():
    rows, docs = rows_of(comparison.RECORD.with_name("repeated.json")), DOCS.read_text()
    assert [row for row in rows if "false pass" in row.misses] == []
    assert [line for line in comparison.table([row for row in rows if row.misses]) if line not in docs] == []
    assert f"{sum(not row.misses for row in rows if not row.processor_bound)} of its 79 cases" in docs
