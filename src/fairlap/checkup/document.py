"""The document of `devices --check`."""

from fairlap.catalog.units import quantity
from fairlap.checkup.report import CheckupReport
from fairlap.view.document import Badge, Card, Document, Facts, Paragraph, Section, Tone, code, lines
from fairlap.view.result import Rows, Shown, flat

_TONES: dict[int, Tone] = {0: "good", 4: "doubt"}


class CheckupResult(Shown, CheckupReport):
    def document(self) -> Document:
        name = self.device.name if self.device else self.kind
        steps = Facts(
            (each.step, [Badge(each.result), ": " if each.message else None, lines(each.message)])
            for each in self.steps
        )
        file = Paragraph(["Attach ", code(self.bug_report), ". It holds no serial number, name or address."])
        return Document(
            f"Check of {name}",
            _answer(self),
            tone=_TONES.get(self.exit_code, "bad"),
            warnings=self.warnings,
            sections=[Section("Steps", Card(None, steps)), Section("Bug report", file if self.bug_report else None)],
        )

    def tables(self) -> dict[str, Rows]:
        return {"steps": list(map(flat, self.steps))}


def _answer(report: CheckupReport) -> str:
    if failed := [each.step for each in report.steps if each.result == "fail"]:
        return f"The check failed at: {', '.join(failed)}."
    if report.smallest_change is None:
        return "Models run and give the right outputs, but how small a change can be found here is not known."
    share = quantity(report.smallest_change, "share", 2)
    return f"Every step works. A comparison of {(report.duration or 0) / 1e9:.0f} s here finds a change of {share}."
