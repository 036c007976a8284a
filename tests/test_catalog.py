"""conftest.py fails a name that is emitted but not defined, or defined but never emitted."""

from fairlap.catalog.index import CATALOG, TOPICS


def test_each_name_is_defined_once():
    assert len(CATALOG) == sum(map(len, TOPICS.values()))


def test_every_name_is_explained(fairlap):
    listing = fairlap("explain").stdout
    for name, entry in CATALOG.items():
        assert name in listing
        assert "".join(entry.definition.split()) in "".join(fairlap("explain", name).stdout.split())


def test_a_title_or_a_near_miss_finds_its_entry(fairlap):
    assert "peak_memory" in fairlap("explain", "Peak", "memory").stdout
    outcome = fairlap("explain", "latncy")
    assert outcome.exit_code == 2 and "Did you mean latency" in outcome.stderr
