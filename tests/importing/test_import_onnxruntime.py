import json

import pytest
from tool_logs import ONNX_LOAD, codes, onnx_profile, onnx_run, read, values

PROFILE = onnx_profile(*ONNX_LOAD, *onnx_run(1000, 9), *onnx_run(2000), *onnx_run(3000, 2))


@pytest.mark.parametrize("text", [PROFILE, json.dumps({"traceEvents": json.loads(PROFILE)}, indent=1, sort_keys=True)])
def test_the_first_run_is_reported_by_itself(tmp_path, text):
    [run] = read(tmp_path, text)
    assert (values(run), codes(run)) == ({"load_time": 500e3, "first_inference": 180e3}, ["timed-while-traced"])
    assert run.samples == {"latency": [20e3, 40e3]}
    assert [array.tolist() for array in run.traced] == [[[10e3, 5e3], [20e3, 10e3]], [20e3, 40e3]]
    conv = run.trace.operators[0]
    assert (conv.op, conv.name, conv.input_shapes, conv.dtype) == ("Conv", "a", [(1, 8)], "float32")


def test_a_profile_that_ends_mid_run_keeps_whole_runs(tmp_path):
    [run] = read(tmp_path, PROFILE[: PROFILE.rindex("SequentialExecutor")])
    assert run.samples == {"latency": [20e3]}
    assert codes(run) == ["timed-while-traced", "incomplete-result", "damaged-result"]


def test_operators_without_a_whole_run_have_no_total(tmp_path):
    [run] = read(tmp_path, onnx_profile(*ONNX_LOAD, onnx_run(1000)[0]))
    assert (run.samples, run.trace.mean_total, run.trace.operators[0].mean) == ({}, None, 10e3)


def test_callers_that_share_a_session_keep_their_own_nodes(tmp_path):
    events = [event for pair in zip(onnx_run(0), onnx_run(1, 2, thread=2), strict=True) for event in pair]
    [run] = read(tmp_path, onnx_profile(*events))
    assert run.traced[0].tolist() == [[10e3, 5e3], [20e3, 10e3]]


@pytest.mark.onnx
def test_a_real_profile_of_a_loop_counts_only_leaves(tmp_path, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")  # Before the import, or the runtime reports to its maker.
    import numpy as np
    import onnx.parser
    import onnxruntime

    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["" : 17]>
        looped (float[32, 32] x, int64 n) => (float[32, 32] y) {
            y = Loop (n, , x) <body = step (int64 i, bool go, float[32, 32] a) => (bool on, float[32, 32] b) {
                on = Identity (go)
                b = MatMul (a, a)
            }>
        }""")
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    for _ in range(4):
        session.run(None, {"x": np.zeros((32, 32), np.float32), "n": np.array(3)})
    text = (tmp_path / session.end_profiling()).read_text()
    [run] = read(tmp_path, text)
    ops = [operator.op for operator in run.trace.operators]
    products = [event["dur"] * 1000 for event in json.loads(text) if event["args"].get("op_name") == "MatMul"]
    assert sorted(ops) == ["Identity", "MatMul"]
    assert run.traced[0][:, ops.index("MatMul")].tolist() == np.reshape(products, (4, 3)).sum(1)[1:].tolist()


def test_a_first_run_alone_is_no_latency(tmp_path):
    [run] = read(tmp_path, onnx_profile(*ONNX_LOAD, *onnx_run(1000, 9)))
    assert (run.samples, values(run)["first_inference"], codes(run)) == ({}, 180e3, ["incomplete-result"])


def test_each_session_keeps_its_threads_providers_and_shapes(tmp_path):
    pool = {"main_thread": {"core": 0}, "sub_threads": {name: {"num_run": 0} for name in "ab"}}
    alone, pooled = (
        PROFILE.replace('"op_name"', f'"thread_scheduling_stats" : {json.dumps(stats)}, "op_name"')
        for stats in ("", pool)
    )
    split = PROFILE.replace('"Conv", "provider": "CPU', '"Conv", "provider": "CUDA').replace("[1, 8]", "[4, 8]")
    runs = read(tmp_path, split + alone + pooled + split.replace("CPU", "CUDA"))
    assert [run.threads for run in runs] == [None, 1, 3, None]
    assert runs[0].settings == {"first_node_inputs": "[4, 8]", "provider": "CUDAExecutionProvider"}
    assert runs[1].settings == {"first_node_inputs": "[1, 8]"}
    assert ["partly-delegated" in codes(run) for run in runs] == [True, False, False, False]
    assert runs[0].notes[0].message.startswith("1 of 2 nodes ran on the CPU")
