"""A suite's report for a CI service: one test for each case."""

import re
from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from fairlap.catalog.index import CATALOG
from fairlap.record.destinations import FileKind, starting_with
from fairlap.suites.analysis import SuiteReport
from fairlap.view.escaping import plain
from fairlap.view.words import metric_text

_START = '<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="fairlap"'
JUNIT = FileKind("--junit", "a JUnit report that fairlap wrote", starting_with(_START))
# Undecided is no pass, and services show a skipped test as one.
_TAGS = {"fail": "failure", "undecided": "failure", "error": "error"}


def render_junit(report: SuiteReport) -> str:
    """Returns the report as JUnit XML."""
    counts = Counter(_TAGS.get(outcome.result) for outcome in report.outcomes)
    totals = {"tests": str(counts.total()), "failures": str(counts["failure"]), "errors": str(counts["error"])}
    root = Element("testsuites", {"name": "fairlap", **totals})
    suite = SubElement(root, "testsuite", {"name": "fairlap", **totals})
    cases = {case.label: case for case in report.cases}
    emulators = {device.name for device in report.devices if device.emulator}
    for outcome in report.outcomes:
        seconds = f"{(outcome.duration or 0) / 1e9:.3f}"
        test = SubElement(suite, "testcase", classname="fairlap", name=_text(outcome.label), time=seconds)
        if outcome.result in _TAGS:
            reasons = _text("\n".join(outcome.reasons))
            first = reasons.partition("\n")[0]
            SubElement(test, _TAGS[outcome.result], type=outcome.result, message=first).text = reasons
        elif outcome.result == "measured":
            SubElement(test, "skipped", message="It was measured, and had nothing to be checked against.")
        case = cases[outcome.label]
        caveat = ["Times and memory here are an emulator's, and no device's."] if case.device in emulators else []
        figures = [f"{CATALOG[name].title}: {metric_text(metric)}" for name, metric in case.metrics.items()]
        SubElement(test, "system-out").text = "\n".join(caveat + figures)
    indent(root)
    return f"{_START.splitlines()[0]}\n{tostring(root, 'unicode')}\n"


def _text(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "?", plain(text, lines=True))  # XML has no way to write these two.
