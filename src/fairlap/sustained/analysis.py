"""A sustained run, round by round."""

from itertools import groupby

from fairlap.record.observations import Case, Header, State
from fairlap.sustained.report import Stage
from fairlap.verdicts.summary import first_ranked


def report_stages(header: Header, case: Case) -> list[Stage]:
    if not (header.plan and header.plan.sustained and case.launches):
        return []
    first = case.launches[0].values
    name = first_ranked(name for name in first if first[name]) or ""
    states = dict(enumerate(_states_of(header, case)))
    return [
        Stage(
            started=launch.started,
            metric=name,
            value=launch.values[name],
            ratio=launch.values[name] / first[name],
            temperature=(state := states.get(launch.round, State())).temperature,
            thermal_status=state.thermal_status,
            frequency=state.frequency,
        )
        for launch in case.launches
        if name in launch.values
    ]


def _states_of(header: Header, case: Case) -> list[State]:
    """Returns the device's state in each of the case's rounds, or nothing where the record doesn't settle that.

    A profile measures a language model's prefill and then its decoding, each on its own inputs, and a list of rates
    one rate after another. Each pass counts its rounds from 0, and adds a state for each to the header's one list.
    """

    def pass_of(each: Case) -> object:
        return each.inputs if header.command == "profile" else each.settings.get("rate")

    passes = [list(cases) for _, cases in groupby(header.cases, pass_of)]
    own = next(index for index, cases in enumerate(passes) if pass_of(cases[0]) == pass_of(case))
    rounds = [max((launch.round + 1 for each in cases for launch in each.launches), default=0) for cases in passes]
    # Where every case failed, the pass may have left the state of one more round than it has launches for.
    whole = [not all(each.failure for each in cases) for cases in passes]
    if all(whole[:own]):
        return header.states[sum(rounds[:own]) :][: rounds[own]]
    if all(whole[own:]):
        return header.states[-sum(rounds[own:]) :][: rounds[own]]
    return []
