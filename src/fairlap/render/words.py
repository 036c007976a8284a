"""Sentences that every form of a report shares."""

from fairlap.catalog.index import CATALOG
from fairlap.catalog.rounding import share_in_words
from fairlap.outputs.judging import remark
from fairlap.record.observations import Device
from fairlap.render.text import change, count_of, number, quantity, span
from fairlap.reports import CaseReport, Comparison, Metric, OutputReport, Report, Result, Sweep, with_expected

_SETTINGS_SHOWN = 4  # llama-bench has dozens. JSON lists them all.
WRONG = "Its outputs differ."
GATE_WORDS = {"pass": "Gate passed", "fail": "Gate failed", "undecided": "Gate undecided"}


def pairs(report: Report) -> list[tuple[CaseReport, CaseReport, list[Comparison]]]:
    cases = {case.label: case for case in report.cases}
    grouped: dict[tuple[str, str], list[Comparison]] = {}
    for comparison in report.comparisons:
        grouped.setdefault((comparison.base, comparison.new), []).append(comparison)
    return [(cases[base], cases[new], comparisons) for (base, new), comparisons in grouped.items()]


def gate_result(report: Report) -> Result:
    found = {check.result for check in report.gate or []}
    return "fail" if "fail" in found else "undecided" if "undecided" in found else "pass"


def about_case(case: CaseReport) -> str:
    # Every .pte that a computer runs has the weight cache, so only JSON and the page list it.
    settings = [f"{name}={value}" for name, value in case.settings.items() if name != "weight_cache"]
    facts = [
        case.method,
        case.threads and count_of(case.threads, "thread"),
        *settings[:_SETTINGS_SHOWN],
        (more := len(settings) - _SETTINGS_SHOWN) > 0 and count_of(more, "more setting"),
        case.runtime and f"{case.runtime.name} {case.runtime.version or ''}".strip(),
    ]
    return ", ".join(fact for fact in facts if fact)


def about_device(device: Device) -> str:
    facts = [device.model, device.cpu, device.cpus and count_of(device.cpus, "CPU")]
    facts.append(" ".join(filter(None, (device.system, device.architecture))))
    known = ", ".join(fact for fact in facts if fact and fact != device.name)
    return f"{device.name} ({known})" if known else device.name


def about_inputs(case: CaseReport) -> str | None:
    if not case.inputs or not case.inputs.timed:
        return None
    shown = [f"{each.dtype}{list(each.shape)} {each.source}" for each in case.inputs.timed]
    notes = [f"and {len(shown) - 4} more"] if len(shown) > 4 else []
    if case.inputs.samples > 1:
        notes.append(f"outputs checked on {case.inputs.samples:,} samples")
    if case.inputs.transposed:
        notes.append("transposed between NCHW and NHWC")
    return "; ".join(shown[:4] + notes)


def about_metric(metric: Metric) -> str:
    if metric.low is not None and metric.high is not None:
        return span(metric.low, metric.high, metric.unit)
    facts = []
    if metric.statistic:
        facts.append(metric.statistic + (f" of {metric.count:,}" if metric.count else ""))
    elif metric.count and metric.count > 1:
        facts.append(f"median of {metric.count:,}")
    if metric.mean is not None:
        facts.append(f"mean {quantity(metric.mean, metric.unit)}")
    if metric.stddev is not None:
        facts.append(f"deviation {quantity(metric.stddev, metric.unit)}")
    if metric.min is not None and metric.max is not None and metric.min != metric.max:
        facts.append(f"range {span(metric.min, metric.max, metric.unit)}")
    return f"({', '.join(facts)})" if facts else ""


def about_output(output: OutputReport) -> str:
    if output.mismatch or not output.against:
        return remark(output) or ""
    return "; ".join(filter(None, (_figures(output), remark(output))))


def _figures(output: OutputReport) -> str:
    if output.identical:
        return "identical"
    facts = {
        "largest error {}": output.max_abs_error is not None and number(output.max_abs_error, 2),
        "{} equal": output.equal_share is not None and share_in_words(output.equal_share),
        "{} dB": output.sqnr_db is not None and f"{output.sqnr_db:.1f}",
        "cosine {}": output.cosine is not None and f"{output.cosine:.4f}",
        "top-1 {}": output.top1_agreement is not None and share_in_words(output.top1_agreement, 0),
        "top-5 {}": output.top5_agreement is not None and share_in_words(output.top5_agreement, 0),
    }
    return ", ".join(form.format(value) for form, value in facts.items() if value)


def output_verdict(output: OutputReport) -> str:
    verb = {"pass": "matches", "fail": "differs from", "undecided": "is borderline against", None: "against"}
    if output.result == "undecided" and (output.random or output.constant):
        return f"can't be checked against {output.against}"
    return f"{verb[output.result]} {output.against}" if output.against else ""


def ratio_interval(comparison: Comparison) -> str:
    if comparison.low is None or comparison.high is None or comparison.metric == "file_size":
        return ""
    return f"{change(comparison.low)} to {change(comparison.high)}"


def verdict_word(comparison: Comparison) -> str:
    sizes = CATALOG[comparison.metric].unit == "bytes"
    words = {"better": "smaller" if sizes else "faster", "worse": "larger" if sizes else "slower"}
    return words.get(comparison.verdict or "", comparison.verdict or "no verdict")


def answer(comparison: Comparison) -> str:
    """One comparison as a sentence, without the names of its sides."""
    title = CATALOG[comparison.metric].title.lower()
    moved = f"{title} {change(comparison.ratio)}"
    if comparison.metric == "file_size":
        return f"Only the size can be compared: {moved}."
    match comparison.verdict:
        case "better" | "worse":
            return f"{verdict_word(comparison).capitalize()}: {moved} ({ratio_interval(comparison)})."
        case "same":
            return f"The same speed: {moved} ({ratio_interval(comparison)})."
        case "unclear":
            more = f" About {_budget(comparison)} would decide it." if comparison.time_to_decide else ""
            return f"Unclear: {title} changed by anything from {ratio_interval(comparison)}.{more}"
    return f"No verdict: {moved}, with no interval."


def is_wrong(case: CaseReport) -> bool:
    return any(each.result == "fail" for _, each in with_expected(case.outputs))


def pair_answer(new: CaseReport, comparisons: list[Comparison]) -> str:
    """A faster model that is wrong must not read as good news."""
    return answer(leading(comparisons)) + f" {WRONG}" * is_wrong(new)


def time_needed(comparisons: list[Comparison]) -> str:
    """For the unclear results other than the leading one, whose answer says it."""
    unclear = [each for each in comparisons if each.time_to_decide and each is not leading(comparisons)]
    needs = ", ".join(f"{_budget(each)} for {CATALOG[each.metric].title.lower()}" for each in unclear)
    return f"To decide, give about {needs}." if needs else ""


def _budget(comparison: Comparison) -> str:
    return f"--time {max(1, float(f'{(comparison.time_to_decide or 0) / 1e9:.2g}')):.0f}"


def leading(comparisons: list[Comparison]) -> Comparison:
    by_metric = {comparison.metric: comparison for comparison in comparisons}
    return by_metric.get("latency") or by_metric.get("decode_rate") or comparisons[0]


def stage_columns(case: CaseReport) -> dict[str, list[str]]:
    """A sustained run, round by round. What the device doesn't tell has no column."""
    entry = CATALOG[case.sustained[0].metric]
    columns = {
        "from": [f"{stage.started / 1e9:.0f} s" for stage in case.sustained],
        entry.title.lower(): [quantity(stage.value, entry.unit) for stage in case.sustained],
        "change": ["", *(change(stage.ratio) for stage in case.sustained[1:])],
        "temperature": [f"{stage.temperature:.0f} °C" if stage.temperature else "" for stage in case.sustained],
        "thermal status": ["" if s.thermal_status is None else str(s.thermal_status) for s in case.sustained],
        "clock": [f"{stage.frequency / 1e9:.2f} GHz" if stage.frequency else "" for stage in case.sustained],
    }
    return {title: texts for title, texts in columns.items() if any(texts)}


def about_sweep(sweep: Sweep) -> str:
    ties = f", and can't be told from {' or '.join(map(str, sweep.as_good))}" if sweep.as_good else ""
    return f"{sweep.label} is fastest on {count_of(sweep.best, 'thread')}{ties}."
