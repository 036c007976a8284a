"""A sustained profile of a language model measures prefill and then decoding, into one record."""

from itertools import count

import pytest
from msgspec.structs import replace
from scripted import MS, Script, ScriptedDevice, record_of

from fairlap.record.observations import Failure, State
from fairlap.sustained.analysis import report_stages


def profile_in_passes(cases_a_pass):
    """Returns the joined header, and each case's temperatures as its pass alone gives them."""
    device, degrees = ScriptedDevice(), count(30)
    device.watch = lambda: lambda: State(temperature=next(degrees))
    headers, expected = [], []
    for step, seconds in (("prefill", 0.1), ("decode", 3)):
        scripts = {f"{step} {index}": Script(MS) for index in range(cases_a_pass)}
        header = record_of(scripts, device=device, seconds=seconds, sustain=True, compared=False).header
        for case in header.cases:
            case.inputs = replace(case.inputs, sha256=step)
            expected.append([state.temperature for state in header.states])
        headers.append(header)
    first, last = headers
    assert len(first.states) != len(last.states)
    return replace(last, command="profile", cases=first.cases + last.cases, states=first.states + last.states), expected


def temperatures(header):
    return [[stage.temperature for stage in report_stages(header, case)] for case in header.cases]


@pytest.mark.parametrize("cases_a_pass", [1, 2])
def test_each_pass_shows_its_own_temperatures(cases_a_pass):
    header, expected = profile_in_passes(cases_a_pass)
    assert temperatures(header) == expected


def test_a_pass_that_failed_in_a_round_does_not_shift_the_next():
    header, (prefill, decode) = profile_in_passes(1)
    header.cases[0].launches.pop()
    header.cases[0].failure = Failure(fault="measure", message="It crashed.")
    assert temperatures(header) == [prefill[:-1], decode]
