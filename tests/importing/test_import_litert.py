import re

import pytest
from tool_logs import LITERT_SUMMARY, codes, litert, litert_table, read, values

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


def with_lines(*lines, before="INFO: Loaded model"):
    return litert().replace(before, "".join(f"{line}\n" for line in lines) + before)


def summed_table(*rows):
    """As --use_profiler prints it. Rows are (type, µs in all runs, calls in all runs)."""
    total, bar = sum(time for _, time, _ in rows), "=" * 60
    body = "".join(
        f"{kind:>60} {0:10.3f} {0.9:10.3f} {time / calls / 1000:10.3f} {time / total:10.3%} {1:10.3%} {0:10.3f} "
        f"{calls:14}   [{'Delegate' if kind.startswith('Delegate/') else 'Builtin'}]:{index}\n"
        for index, (kind, time, calls) in enumerate(rows)
    )
    return (
        f"{bar} Run Order {bar}\n[node type] [start] [first] [avg ms] [%] [cdf%] [mem KB] [times called] [Name]\n{body}"
        f"{bar} Top by Computation Time {bar}\n{body}\nTimings (microseconds): count={len(rows)} curr={total}\n"
    )


SUMMED = summed_table(
    ("Delegate/Convolution (NHWC, F32) IGEMM", 140 * 2000, 140),
    ("WHILE", 140 * 1700, 140),
    ("MUL", 140 * 1500, 140 * 3),
    ("SUB", 140 * 500, 14),
)


@pytest.mark.parametrize(
    ("log", "whole"),
    [
        (RESULTS + SUMMED, (90 * 5.2e6 + 50 * 5e6) / 140),
        (RESULTS + SUMMED.partition("Timings")[0], (90 * 5.2e6 + 50 * 5e6) / 140),
        (SUMMED.replace("WHILE", "IF"), None),
    ],
)
def test_a_table_that_sums_all_runs_gives_the_times_of_one(tmp_path, log, whole):
    [run] = read(tmp_path, "Created TensorFlow Lite XNNPACK delegate for CPU.\n" + log)
    assert operators(run) == [
        ("Convolution (NHWC, F32) IGEMM", "XNNPACK", True, 2e6),
        ("MUL", None, False, 1.5e6),
        ("SUB", None, False, 0.5e6),
    ]
    assert (run.trace.runs, run.settings["enable_op_profiling"]) == (140, True)
    assert run.trace.mean_total == pytest.approx(whole or 4e6, rel=1e-4)


@pytest.mark.parametrize(
    ("line", "setting"),
    [
        ("Signature to run: [decode]", {"signature": "decode"}),
        ("Allow lower precision in gpu: [0]", {"gpu_precision_loss_allowed": False}),
        ("Allow lower precision in gpu: [1]", {}),
        ("Allow fp16 in NNAPI: [1]", {"nnapi_allow_fp16": True}),
        ("xnnpack_force_fp16: [1]", {"xnnpack_force_fp16": True}),
        ("Inter-run delay (seconds): [0.5]", {"run_delay": "0.5"}),
        ("Inter-run delay (seconds): [-1]", {}),
        ("Max number of delegated partitions : [2]", {"max_delegated_partitions": 2}),
        ("External delegate options: [backends:[Gpu];fast:1]", {"external_delegate_options": "backends:[Gpu];fast:1"}),
        ("Acme NPU power mode: [0]", {"acme_npu_power_mode": 0}),
        ("dispatch_library_path: /vendor/lib\ncompiler_cache_path: ", {"dispatch_library_path": "/vendor/lib"}),
        ("Min num runs: [7]\nFile path to export outputs layer to: [out.bin]", {}),
        ("Another program speaks.\nScreen brightness: [80]", {}),
    ],
)
def test_options_that_change_the_work_are_settings(tmp_path, line, setting):
    [run] = read(tmp_path, with_lines(line))
    assert run.settings == {"model": "models/net.tflite", "delegate": "XNNPACK"} | setting


def test_each_run_keeps_its_own_signature(tmp_path):
    logs = [
        RESULTS.replace("Model init", f"Signature name:       {name}\nModel init") for name in ("prefill", "decode")
    ]
    logs += [
        WHEEL.replace("Num threads:     2", f"Using signature: {name}") for name in ("a", "<placeholder signature>")
    ]
    assert [run.settings.get("signature") for run in read(tmp_path, "".join(logs))] == ["prefill", "decode", "a", None]


def replacing(taken, total, node):
    return f"VERBOSE: Replacing {taken} out of {total} node(s) with delegate ({node}) node, yielding 2 partitions."


PARTLY = "Explicitly applied GPU delegate, and the model graph will be partially executed by the delegate w/ 1 kernels."
WHOLLY = "Explicitly applied GPU delegate, and the model graph will be completely executed by the delegate."
SPLIT = "5 operations will run on the GPU, and the remaining 20 operations will run on the CPU."


@pytest.mark.parametrize(
    ("lines", "delegate", "words"),
    [
        ([SPLIT, replacing(5, 25, "TfLiteGpuDelegateV2"), PARTLY], "GPU", "GPU delegate ran only 5 of 25 operators"),
        ([PARTLY], "GPU", "GPU delegate ran only a part"),
        (["No operations will run on the GPU, and all 9 operations will run on the CPU."], "XNNPACK", "0 of 9"),
        (["CoreML delegate: 4 nodes delegated out of 6 nodes, with 1 partitions."], "XNNPACK", "CoreML .* 4 of 6"),
        (["Partitioned subgraph<0>, selected 7 ops, from a total of 8 ops."], "XNNPACK", "NPU .* 7 of 8"),
        ([replacing(4, 9, "LITERT_CL"), replacing(2, 2, "LITERT_CL")], "LITERT_CL", "6 of 11"),
        ([replacing(2, 9, "TfLiteXNNPackDelegate")], "XNNPACK", "2 of 9"),
        ([replacing(8, 9, "TfLiteXNNPackDelegate")], "XNNPACK", None),
        ([replacing(9, 9, "TfLiteGpuDelegateV2"), WHOLLY], "GPU", None),
    ],
)
def test_a_delegate_that_took_only_a_part_is_flagged(tmp_path, lines, delegate, words):
    [run] = read(tmp_path, with_lines(*lines, before="INFO: The input"))
    assert (run.settings["delegate"], codes(run)) == (delegate, ["partly-delegated"] if words else [])
    assert all(re.search(words, note.message) for note in run.notes)


@pytest.mark.parametrize(
    ("accelerators", "whole", "flagged"), [("GPU | CPU", False, 1), ("GPU", True, 0), ("CPU", False, 0)]
)
def test_the_wheel_says_whether_its_accelerator_took_everything(tmp_path, accelerators, whole, flagged):
    log = WHEEL.replace("Num threads:     2", f"Accelerators:    {accelerators}")
    [run] = read(tmp_path, log.replace("Overall", f"Fully accelerated:     {whole}\nOverall"))
    assert codes(run) == ["partly-delegated"] * flagged


def test_the_summary_of_performance_options_has_a_case_for_each_line(tmp_path):
    runs = read(tmp_path, LITERT_SUMMARY + "INFO: nnapi(dsp):  failed!\n")
    assert [(run.name, run.threads, run.settings.get("delegate"), values(run)) for run in runs] == [
        ("cpu w/ 2 threads (xnnpack)", 2, "XNNPACK", {"latency": 3e6}),
        ("cpu w/ 1 threads", 1, None, {"latency": 8e6}),
        ("gpu-fp16", None, "GPU", {"latency": 9e6}),
        ("nnapi(dsp)", None, "NNAPI", {}),
    ]
    assert runs[-1].failure


def test_a_summary_names_the_runs_above_it_and_does_not_repeat_them(tmp_path):
    slower = litert().replace("5000", "8000").replace("count=50", "count=30")
    runs = read(tmp_path, slower + LITERT_SUMMARY)
    assert [run.name for run in runs] == ["net.tflite cpu w/ 1 threads", "cpu w/ 2 threads (xnnpack)", "gpu-fp16"]
    assert values(runs[0])["load_time"] == 12.5e6


def test_a_name_from_litert_torch_gives_the_module(tmp_path):
    [run] = read(tmp_path, litert(tables=litert_table(("CONV_2D", 3, 1, "[net.Net/torch.nn.Conv2d_stem;1]:0"))))
    assert [(each.module, each.name) for each in run.trace.operators] == [("stem", None)]


def test_a_result_that_lacks_its_unit_may_lack_digits_too(tmp_path):
    [run] = read(tmp_path, RESULTS.partition(".00 ms (50 runs)")[0])
    assert "latency" not in run.summaries and codes(run) == ["incomplete-result"]
    [run] = read(tmp_path, RESULTS.partition(".80 ms")[0] + "\n")
    assert (run.summaries["latency"].value, run.summaries["latency"].min) == (5e6, None)


def test_a_total_that_is_cut_scales_no_operator(tmp_path):
    [run] = read(tmp_path, RESULTS + SUMMED.rstrip()[:-3])
    assert operators(run)[0][3] == 2e6


def test_loading_is_no_operator_even_without_its_title(tmp_path):
    [run] = read(tmp_path, litert_table(("ModifyGraphWithDelegate", 7, 1, "ModifyGraphWithDelegate/0"), count=1))
    assert (run.trace, run.summaries["delegation_time"].value) == (None, 7e6)
