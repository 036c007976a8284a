"""Runs last. What is emitted but not defined fails where it is emitted: see `strict_json`."""

from conftest import EMITTED, TESTS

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


def test_all_that_is_defined_is_emitted(request):
    """Only a run of all the tests sees everything, so a part of them is held to nothing."""
    whole = {item.path for item in request.session.items} == set(TESTS.rglob("test_*.py"))
    defined = {name for name, entry in CATALOG.items() if entry.kind != "term"}
    selected = request.config.option.keyword or request.config.option.markexpr
    assert sorted(defined - EMITTED if whole and not selected else []) == []
