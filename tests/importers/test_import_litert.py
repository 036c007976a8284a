import pytest
from tool_logs import codes, litert, litert_table, read, values

from fairlap.errors import InputError
from fairlap.record.observations import Summary

LATENCY = Summary(value=5e6, statistic="mean", count=50, min=4.8e6, max=5.6e6, stddev=120e3)


def operators(run):
    return [(o.op or o.kernel, o.backend, o.delegated, pytest.approx(o.mean, rel=1e-4)) for o in run.trace.operators]


def test_a_whole_log(tmp_path):
    [run] = read(tmp_path, litert() + "Overall peak memory footprint (MB) via periodic monitoring: 40\n")
    assert values(run) == {
        "latency": 5e6,
        "warm_up_latency": 5200500,
        "first_inference": 7e6,
        "load_time": 12.5e6,
        "file_size": 1.5e6,
        "load_memory": 2 * 2**20,
        "model_memory": 3.5 * 2**20,
        "peak_memory": 40 * 2**20,
    }
    assert (run.summaries["latency"], run.summaries["warm_up_latency"].count) == (LATENCY, 90)
    assert (run.name, run.threads, run.notes) == ("net.tflite", 2, [])
    assert run.settings == {"model": "models/net.tflite", "delegate": "XNNPACK"}


@pytest.mark.parametrize("keep", ["", "count=", "Inference timings", "INFO: Inference|count=", "Graph|timings"])
def test_runs_are_told_apart_in_a_filtered_log(tmp_path, keep):
    log = litert().replace("INFO: STARTING!\n", "") + litert().replace("5000", "6000")
    words = [*keep.split("|"), "Running" if keep == "count=" else keep]
    lines = [line for line in log.splitlines(keepends=True) if any(word in line for word in words)]
    assert [values(run)["latency"] for run in read(tmp_path, "".join(lines))] == [5e6, 6e6]


@pytest.mark.parametrize(
    ("line", "mean"),
    [
        ("Average inference timings in us: Warmup: 9100, Init: 400, no stats: 8000.5", 8000500),
        (
            "Average inference timings in us: Warmup: 9100, Init: 400, Inference: 1.25e+06Overall max rss",
            1.25e9,
        ),
    ],
)
def test_older_summaries(tmp_path, line, mean):
    [run] = read(tmp_path, line)
    assert values(run) == {"latency": mean, "warm_up_latency": 9.1e6, "load_time": 400e3}


def test_the_android_app_repeats_the_summary(tmp_path):
    [run] = read(tmp_path, litert() + "Average inference timings in us: Warmup: 5200.5, Init: 12500, Inference: 5000")
    assert run.summaries["latency"] == LATENCY


def test_percentiles_and_single_runs(tmp_path):
    log = litert().replace("std=120", "std=120 p5=4850 median=4950 p95=5400")
    [run] = read(
        tmp_path,
        log.replace("count=90 first=7000 curr=5100 min=4900 max=7000 avg=5200.5", "count=1 curr=5200"),
    )
    assert (run.summaries["latency"], values(run)["median_latency"]) == (LATENCY, 4.95e6)
    assert run.summaries["warm_up_latency"].count == 1


RESULTS = """
========== BENCHMARK RESULTS ==========
Model initialization: 12.50 ms
Warmup (first):       7.00 ms
Warmup (avg):         5.20 ms (90 runs)
Inference (avg):      5.00 ms (50 runs)
Inference (min):      4.80 ms
Inference (max):      5.60 ms
Inference (std):      0.12
Overall footprint:    3.50 MB
======================================
"""
WHEEL = (
    "2026-01-01 10:00:00 INFO benchmark_litert_model: Model:           net.tflite\n"
    "2026-01-01 10:00:00 INFO benchmark_litert_model: Num threads:     2\n"
    + RESULTS.replace("========== BENCHMARK RESULTS ==========", f"{'=' * 40}\n BENCHMARK RESULTS\n{'=' * 40}")
)


@pytest.mark.parametrize("log", [RESULTS, WHEEL, litert() + RESULTS])
def test_the_newer_block_of_results(tmp_path, log):
    first, second = read(tmp_path, log * 2)
    assert first == second
    assert (first.summaries["latency"], values(first)["model_memory"]) == (LATENCY, 3.5 * 2**20)
    assert (values(first)["first_inference"], values(first)["load_time"]) == (7e6, 12.5e6)


def test_a_warm_up_is_never_taken_for_the_result(tmp_path):
    [run] = read(tmp_path, litert().partition("count=50")[0])
    assert "latency" not in run.summaries
    assert (values(run)["first_inference"], codes(run)) == (7e6, ["incomplete-result"])


def test_a_summary_cut_within_a_number_gives_way_to_the_line_above(tmp_path):
    [run] = read(tmp_path, litert().partition("00\nINFO: Memory")[0])
    assert run.summaries["latency"] == LATENCY


def test_a_failed_benchmark_has_no_result(tmp_path):
    with pytest.raises(InputError, match="Benchmarking failed"):
        read(tmp_path, litert() + "ERROR: Benchmarking failed.\n")
    with pytest.raises(InputError, match=r"net\.tflite: started, no result"):
        read(tmp_path, litert().partition("INFO: Initialized")[0])


def test_an_unused_delegate_is_flagged(tmp_path):
    unused = "Though GPU delegate is explicitly applied, the model graph will not be executed by the delegate.\n"
    [run] = read(tmp_path, litert().replace("INFO: The input", unused + "The input"))
    assert codes(run) == ["reported-failure"]


@pytest.mark.parametrize("start", [False, True])
@pytest.mark.parametrize("form", ["tabs", "spaces", "csv"])
def test_operators_count_once_and_loading_is_not_among_them(tmp_path, start, form):
    rows = [
        ("Convolution (NHWC, F32) GEMM", 0.25, 12, "Delegate/Convolution (NHWC, F32) GEMM:0"),
        ("SOFTMAX", 1, 1, "[head/out 1]:7"),
    ]
    steps = (
        ("ModifyGraphWithDelegate", 7, 1, "ModifyGraphWithDelegate/0"),
        ("AllocateTensors", 0.5, 2, "AllocateTensors/0"),
    )
    loading = litert_table(*steps, count=1, start=start)
    log = litert() + f"Profiling Info for Benchmark Initialization:\n{loading}"
    log += f"Operator-wise Profiling Info for Regular Benchmark Runs:\n{litert_table(*rows, start=start)}"
    forms = {"tabs": log, "spaces": log.expandtabs(), "csv": log.replace("\n\t", "\n").replace("\t", ", ")}
    [run] = read(tmp_path, forms[form])
    assert operators(run) == [
        ("Convolution (NHWC, F32) GEMM", "XNNPACK", True, 3e6),
        ("SOFTMAX", None, False, 1e6),
    ]
    assert (run.trace.operators[1].name, run.trace.mean_total, run.trace.runs) == ("head/out 1", 5e6, 50)
    assert run.summaries["delegation_time"].value == 7e6
    assert run.summaries["allocation_time"] == Summary(value=0.5e6, statistic="mean", count=2)
    assert codes(run) == ["timed-while-traced"]


def test_a_loop_gives_way_to_its_subgraph(tmp_path):
    tables = litert_table(("WHILE", 4, 1, "[loop]:0"), ("ADD", 0.5, 1, "[sum]:1"))
    tables += "Subgraph (index: 1, name: body) profile:\n" + litert_table(("MUL", 1, 3.5, "[m]:0"))
    tables += "Subgraph (index: 2, name: rare) profile:\n" + litert_table(("SUB", 1, 1, "[s]:0"), count=5)
    [run] = read(tmp_path, litert(tables=tables))
    assert operators(run) == [
        ("ADD", None, None, 0.5e6),
        ("MUL", None, None, 3.5e6),
        ("SUB", None, None, 0.1e6),
    ]


def test_a_delegate_gives_way_to_its_own_operators(tmp_path):
    inside = "Delegate internal: \n" + litert_table(("DelegateOpInvoke", 3, 1, "Delegate/Conv:0"))
    node = ("TfLiteHexagonDelegate", 4, 1, "[out]:9")
    [run] = read(tmp_path, litert(tables=litert_table(node) + inside))
    assert operators(run) == [("Conv", "Hexagon", True, 3e6)]
    # With two delegates, nothing says whose they are.
    [run] = read(tmp_path, litert(tables=litert_table(node, ("TfLiteGpuDelegateV2", 1, 1, "[x]:8")) + inside))
    assert [row[1:] for row in operators(run)] == [("Hexagon", True, 4e6), ("Gpu", True, 1e6)]


def test_a_table_that_is_cut_is_flagged(tmp_path):
    log = litert(tables=litert_table(("ADD", 1, 1, "[a]:0"), ("MUL", 1, 1, "[b]:1")))
    [run] = read(tmp_path, log.partition("MUL")[0])
    assert (len(run.trace.operators), run.trace.mean_total) == (1, 5e6)
    assert "incomplete-result" in codes(run)
