"""Small logs in each tool's form, with made-up numbers."""

import json

from fairlap.catalog.index import CATALOG
from fairlap.importing.tools import read_runs


def text_json(start=1_700_000_010_000, prefill=250, decode=800, **changes):
    stats = {
        "prompt_tokens": 20,
        "generated_tokens": 40,
        "model_load_start_ms": 1_700_000_000_000,
        "model_load_end_ms": 1_700_000_000_600,
        "inference_start_ms": start,
        "inference_end_ms": start + prefill + decode,
        "prompt_eval_end_ms": start + prefill,
        "first_token_ms": start + prefill,
        "aggregate_sampling_time_ms": 9,
        "SCALING_FACTOR_UNITS_PER_SECOND": 1000,
    }
    return f"PyTorchObserver {json.dumps(stats | changes, separators=(',', ':'))}\n"


def text_words(prefill=0.25, decode=0.8, rate="1.000000"):
    lines = [
        "\tPrompt Tokens: 20    Generated Tokens: 40",
        "\tModel Load Time:\t\t0.600000 (seconds)",
        f"\tTotal inference time:\t\t{prefill + decode:f} (seconds)\t\t Rate: \t{rate} (tokens/second)",
        f"\t\tPrompt evaluation:\t{prefill:f} (seconds)\t\t Rate: \t{rate} (tokens/second)",
        f"\t\tGenerated 40 tokens:\t{decode:f} (seconds)\t\t Rate: \t{rate} (tokens/second)",
        f"\tTime to first generated token:\t{prefill:f} (seconds)",
        "\tSampling time over 60 tokens:\t0.009000 (seconds)",
    ]
    return "".join(f"I 00:00:01.700000 executorch:stats.h:100] {line}\n" for line in lines)


def text_launch(model="tiny.pte", threads=3):
    return (
        f"I 00:00:00.001000 executorch:main.cpp:80] Resetting threadpool with num threads = {threads}\n"
        f"I 00:00:00.002000 executorch:runner.cpp:40] Creating LLaMa runner: model_path={model}, "
        "tokenizer_path=t.json\n"
        "I 00:00:00.700000 executorch:runner.cpp:90] RSS after loading model: 100.000000 MiB\n"
        "I 00:00:01.600000 executorch:runner.cpp:99] RSS after finishing text generation: 120.500000 MiB\n"
    )


def minibench(*metrics, model=("net", "xnnpack", "q8"), phone="Phone 1"):
    entries = [
        {
            "benchmarkModel": dict(zip(("name", "backend", "quantization"), model, strict=True)),
            "metric": metric,
            "actualValue": value,
            "targetValue": 0.0,
            "deviceInfo": {"device": "acme", "arch": phone, "os": "Android 15", "totalMem": 0, "availMem": 0},
        }
        for metric, value in metrics
    ]
    return json.dumps(entries, indent=1) + "\n"


def observer(subject, value, unit="us", metric="latency", prefix="PyTorchObserver"):
    return f"{prefix} {json.dumps({'type': subject, 'unit': unit, 'metric': metric, 'value': value})}\n"


def xctest(test, *metrics, end="passed"):
    lines = [f"Test Case '-[{test}]' started."]
    for name, values in metrics:
        lines.append(
            f"Tests.mm:12: Test Case '-[{test}]' measured [{name}] average: {sum(values) / len(values):.3f}, "
            f"relative standard deviation: 1.000%, values: [{', '.join(f'{v:f}' for v in values)}], "
            'performanceMetricID:made.up, baselineName: "", baselineAverage: , polarity: prefers smaller'
        )
    return "\n".join([*lines, *([f"Test Case '-[{test}]' {end} (0.100 seconds)."] if end else [])]) + "\n"


XCRESULT = json.dumps(
    [
        {
            "testIdentifier": "ModelTests/testClassify()",
            "testRuns": [
                {
                    "device": {"deviceId": "0000-SECRET", "deviceName": "iPhone 16"},
                    "metrics": [
                        {
                            "displayName": "Clock Monotonic Time",
                            "measurements": [0.25, 0.5],
                            "unitOfMeasurement": "s",
                        },
                        {"displayName": "CPU Time (App)", "measurements": [1, 2], "unitOfMeasurement": "s"},
                        {"displayName": "CPU Cycles", "measurements": [7, 8], "unitOfMeasurement": "kC"},
                    ],
                    "testPlanConfiguration": {"configurationId": "1", "configurationName": "Release"},
                }
            ],
        }
    ],
    indent=2,
    separators=(",", " : "),
)


def litert_table(*rows, count=50, start=False):
    """Rows are (type, ms a call, calls, name)."""
    total = sum(ms * calls for _, ms, calls, _ in rows)
    columns = [
        "node type",
        *["start"] * start,
        "first",
        "avg ms",
        "%",
        "cdf%",
        "mem KB",
        "times called",
        "Name",
    ]
    head = "".join(f"\t[{column}]" for column in columns) + "\n"
    body = "".join(
        f"\t{kind:>30}{chr(9) + '   0.000' if start else ''}\t    9.999\t{ms:9.3f}\t{ms * calls / total:8.3%}"
        f"\t100.000%\t     0.000\t{int(calls):9}\t{name}\n"
        for kind, ms, calls, name in rows
    )
    bar = "=" * 30
    return (
        f"{bar} Run Order {bar}\n{head}{body}\n{bar} Top by Computation Time {bar}\n{head}{body}\n"
        f"{bar} Summary by node type {bar}\n\t{rows[0][0]}\t 1\t 1.000\t 100.000%\t 100.000%\t 0.000\t 1\n\n"
        f"Timings (microseconds): count={count} curr={total * 1000:.0f}(all same)\nMemory (bytes): count=0\n"
    )


def litert(model="models/net.tflite", threads=2, tables=""):
    return f"""\
INFO: STARTING!
INFO: Num threads: [{threads}]
INFO: Graph: [{model}]
INFO: Use gpu: [0]
INFO: Loaded model {model}
INFO: Created TensorFlow Lite XNNPACK delegate for CPU.
INFO: The input model file size (MB): 1.5
INFO: Initialized session in 12.5ms.
INFO: Running benchmark for at least 1 iterations and at least 0.5 seconds.
INFO: count=90 first=7000 curr=5100 min=4900 max=7000 avg=5200.5 std=300

INFO: Running benchmark for at least 50 iterations and at least 1 seconds.
INFO: count=50 first=5050 curr=4990 min=4800 max=5600 avg=5000 std=120

INFO: Inference timings in us: Init: 12500, First inference: 7000, Warmup (avg): 5200.5, Inference (avg): 5000
INFO: Memory footprint delta from the start of the tool (MB): init=2 overall=3.5
""" + (tables and f"INFO: Operator-wise Profiling Info for Regular Benchmark Runs:\n{tables}")


def onnx_profile(*events):
    """Events are (name, start, duration) and perhaps an operator type and a thread."""
    lines = []
    for name, start, duration, op, thread in ((*event, None, 1)[:5] if len(event) == 3 else event for event in events):
        event = {"cat": "Node" if op else "Session", "tid": thread, "dur": duration, "ts": start, "ph": "X"}
        args = {"op_name": op, "provider": "CPUExecutionProvider", "input_type_shape": [{"float": [1, 8]}]}
        lines.append(json.dumps(event | {"name": name + "_kernel_time" * bool(op), "args": args if op else {}}))
    return "[\n" + ",\n".join(lines) + "\n]\n"


def onnx_run(start, slowness=1, thread=1):
    return [
        ("a", start + 2, 10 * slowness, "Conv", thread),
        ("b", start + 2 + 10 * slowness, 5 * slowness, "Relu", thread),
        ("SequentialExecutor::Execute", start + 1, 17 * slowness, None, thread),
        ("model_run", start, 20 * slowness, None, thread),
    ]


ONNX_LOAD = [("model_loading_uri", 0, 100), ("session_initialization", 100, 400)]

LLAMA_TEST = {
    "build_commit": "abc1234",
    "build_number": 77,
    "cpu_info": "Made-up CPU, 4 cores",
    "model_filename": "/home/someone/tiny.gguf",
    "model_type": "tiny 1B Q4_0",
    "n_threads": 4,
    "flash_attn": False,
    "n_prompt": 100,
    "n_gen": 0,
    "n_depth": 0,
    "test_time": "2026-01-01T00:00:00Z",
    "avg_ns": 750_000_000,
    "stddev_ns": 353_553_390,
    "avg_ts": 150.0,
    "stddev_ts": 70.710678,
}
LLAMA_SAMPLES = {"samples_ns": [500_000_000, 1_000_000_000], "samples_ts": [200, 100]}
LLAMA_CSV = ",".join(LLAMA_TEST) + "\n" + ",".join(f'"{0 if v is False else v}"' for v in LLAMA_TEST.values()) + "\n"
LLAMA_MARKDOWN = """\
| model        |       size | backend | threads | fa |         test |           t/s |
| ------------ | ---------: | ------- | ------: | -: | -----------: | ------------: |
| tiny 1B Q4_0 | 600.00 MiB | CPU     |       4 |  1 |        pp100 | 150.00 ± 7.25 |
| tiny 1B Q4_0 | 600.00 MiB | CPU     |       4 |  1 |  tg32 @ d256 |  20.50 ± 0.00 |
| tiny 1B Q4_0 | 600.00 MiB | CPU     |       4 |  1 |   pp100+tg32 |  60.00 ± 1.00 |

build: abc1234 (77)
"""


def llama(**changes):
    return json.dumps(LLAMA_TEST | changes) + "\n"


def executor_runner(*times, model="models/net.pte"):
    lines = [
        "Resetting threadpool with num threads = 2",
        f"Model file {model} is loaded.",
        "Using method forward",
        "Model loaded in 26.500000 ms.",
        *(f"Iteration {number} of {len(times)}: {ms:f} ms" for number, ms in enumerate(times, 1)),
        f"Model executed successfully {len(times)} time(s) in {sum(times):f} ms.",
    ]
    return "".join(f"I 00:00:00.004100 executorch:executor_runner.cpp:420] {line}\n" for line in lines)


def qualcomm_runner(*loops, iterations=10, warm_up=3):
    """Each loop is the ms that all the iterations on one input took."""
    text = "Model file npu.pte is loaded.\nUsing method forward\nMethod loaded.\n"
    for index, ms in enumerate(loops):
        text += f"Perform {warm_up} inference for warming up\nStart inference ({index})\n"
        text += f"{iterations} inference took {ms:f} ms, avg {ms / iterations:f} ms\n"
    return text + f"Total {len(loops)} inference took {sum(loops):f} ms, avg {sum(loops) / len(loops):f} ms\n"


PERF_TEST = """\
Setting intra_op_num_threads to 2
Session creation time cost: 0.25 s
First inference time cost: 12 ms
Total inference time cost: 0.4 s
Total inference requests: 80
Average inference time cost total: 5.000000 ms
Total inference run time: 0.4001 s
Number of inferences per second: 199.95
Avg CPU usage: 24 %
Peak working set size: 50000000 bytes
Avg CPU usage:24
Peak working set size:50000000
Runs:80
Min Latency: 0.0045 s
Max Latency: 0.009 s
P50 Latency: 0.0049 s
P90 Latency: 0.0055 s
P95 Latency: 0.006 s
P99 Latency: 0.009 s
P999 Latency: 0.009 s
"""
LLAMA_START = """\
build: 4000 (abc1234) with cc for x86_64-linux-gnu
llama_model_loader: loaded meta data with 30 key-value pairs and 200 tensors from m/tiny.gguf (version GGUF V3 (latest))
system_info: n_threads = 4 (n_threads_batch = 4) / 8 | AVX = 1 |
"""
LLAMA_CLI = """\
llama_perf_sampler_print:    sampling time =       6.00 ms /    70 runs   (    0.09 ms per token, 11666.67 tokens per second)
llama_perf_context_print:        load time =     300.00 ms
llama_perf_context_print: prompt eval time =     200.00 ms /    20 tokens (   10.00 ms per token,   100.00 tokens per second)
llama_perf_context_print:        eval time =    1960.00 ms /    49 runs   (   40.00 ms per token,    25.00 tokens per second)
llama_perf_context_print:       total time =    2200.00 ms /    69 tokens
"""  # noqa: E501
LLAMA_SERVER = """\
slot print_timing: id  0 | task 0 |
prompt eval time =     200.00 ms /    20 tokens (   10.00 ms per token,   100.00 tokens per second)
       eval time =    2000.00 ms /    50 tokens (   40.00 ms per token,    25.00 tokens per second)
      total time =    2200.00 ms /    70 tokens
"""
LLAMA_BATCHED = """\
main: n_kv_max = 4096, n_batch = 2048, flash_attn = 1, is_pp_shared = 0, n_gpu_layers = -1, n_threads = 4

|    PP |     TG |    B |   N_KV |   T_PP s | S_PP t/s |   T_TG s | S_TG t/s |      T s |    S t/s |
|-------|--------|------|--------|----------|----------|----------|----------|----------|----------|
|   128 |     16 |    1 |    144 |    0.256 |   500.00 |    0.400 |    40.00 |    0.656 |   219.51 |
|   128 |     16 |    4 |    576 |    0.800 |   640.00 |    0.640 |   100.00 |    1.440 |   400.00 |
"""
LITERT_SUMMARY = """\
==============Summary of All Runs w/ Different Performance Options==============
INFO: cpu w/ 2 threads (xnnpack): count=40 first=3000 curr=3000 min=2900 max=3100 avg=3000 std=40
INFO:           cpu w/ 1 threads: count=30 first=8000 curr=8000 min=7900 max=8100 avg=8000 std=40
INFO:                   gpu-fp16: count=20 curr=9000(all same)
"""
LITERT_LM = """\
Choose backend: gpu
model_path: /data/local/tmp/tiny.litertlm
BenchmarkInfo:
  Init Phases (2):
    - Executor initialization: 800.00 ms
    - Tokenizer initialization: 50.50 ms
    Total init time: 850.50 ms
--------------------------------------------------
  Time to first token: 0.55 s
--------------------------------------------------
  Prefill Turns (Total 1 turns):
    Prefill Turn 1: Processed 100 tokens in 500ms duration.
      Prefill Speed: 200.00 tokens/sec.
--------------------------------------------------
  Decode Turns (Total 1 turns):
    Decode Turn 1: Processed 1250 tokens in 1m2.5s duration.
      Decode Speed: 20.00 tokens/sec.
--------------------------------------------------
Peak system ram usage: 512.5MB.
"""

CLEAN = {
    "text runner": text_launch() + text_json() + text_words(),
    "minibench": minibench(("avg_inference_latency(ms)", 4.5), ("load_status", 0)),
    "fai-pep": observer("NET", "1500") + observer("NET", "1600"),
    "xctest": xctest("Tests testRun", ("Time, seconds", [0.25, 0.5])),
    "xcresulttool": XCRESULT + "\n",
    "litert": litert(tables=litert_table(("CONV_2D", 3, 1, "[conv]:0"), ("Add (ND, F32)", 1, 1, "Delegate/Add:1"))),
    "onnxruntime": onnx_profile(*ONNX_LOAD, *onnx_run(1000, 3), *onnx_run(2000)),
    "llama-bench json": json.dumps([LLAMA_TEST | LLAMA_SAMPLES], indent=2) + "\n",
    "llama-bench jsonl": llama(**LLAMA_SAMPLES),
    "llama-bench csv": LLAMA_CSV,
    "llama-bench markdown": LLAMA_MARKDOWN,
    "llama-batched-bench": LLAMA_BATCHED,
    "llama-cli": LLAMA_START + LLAMA_CLI,
    "llama-server": LLAMA_START + LLAMA_SERVER,
    "executor_runner": executor_runner(7, 5, 5.5),
    "qnn_executor_runner": qualcomm_runner(20, 30),
    "onnxruntime_perf_test": PERF_TEST,
    "litert summary": LITERT_SUMMARY,
    "litert-lm": LITERT_LM,
}


def read(folder, text, encoding="utf-8"):
    from conftest import EMITTED  # Not at the top: benchmarks/import_logs.py uses the logs without pytest.

    path = folder / "result.log"
    path.write_bytes(text.encode(encoding))
    runs = read_runs(path)
    names = {name for run in runs for name in (*run.summaries, *run.samples, *codes(run))}
    assert names <= set(CATALOG), "emitted but not defined"
    EMITTED.update(names)
    return runs


def values(run):
    return {metric: summary.value for metric, summary in run.summaries.items()}


def codes(run):
    return [note.code for note in run.notes]
