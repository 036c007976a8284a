"""The error of `--energy`, and how often its intervals hold the truth, on simulated sensors with a clock of their own.

Usage: python benchmarks/sensors.py [RUNS]
"""

import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from energy.simulated_power import LATENCY, SENSORS, metered

from fairlap.benchmark.reporting import build_report

WATTS, RATIO = 4, 1.1


def main(runs):
    truth = WATTS * LATENCY / 1e9
    print("| Sensor | Mean error | Interval | Holds the energy | Holds the ratio | Seconds a case |")
    rows = [(name, flaws, None) for name, flaws in SENSORS.items()]
    rows += [(f"{name}, at 50 Hz", SENSORS[name], 50) for name in ("a fine counter", "a gauge")]
    for name, flaws, rate in rows:
        errors, widths, held, ratios, seconds = [], [], [], [], []
        for seed in range(runs):
            record = metered({"old": WATTS, "new": WATTS * RATIO}, flaws, seed=seed, rate=rate)
            report = build_report(record)
            if not all("energy" in case.metrics for case in report.cases):
                print(f"{name}, seed {seed}: no energy. {report.cases[0].error}")
                continue
            for case, true in zip(report.cases, (truth, truth * RATIO), strict=True):
                found = case.metrics["energy"]
                errors.append(found.value / true - 1)
                widths.append((found.high - found.low) / 2 / true)
                held.append(found.low <= true <= found.high)
            ratios += [each.low <= RATIO <= each.high for each in report.comparisons if each.metric == "energy"]
            seconds.append(record.header.plan.duration / 2e9)
        print(
            f"| {name} | {statistics.fmean(errors):+.2%} | ±{statistics.median(widths):.1%} "
            f"| {sum(held)} of {len(held)} | {sum(ratios)} of {len(ratios)} | {statistics.median(seconds):.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50)
