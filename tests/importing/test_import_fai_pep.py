import pytest
from tool_logs import codes, observer, read, text_json, values

from fairlap.errors import InputError
from fairlap.record.observations import Summary


def test_each_subject_keeps_its_samples_in_order(tmp_path):
    log = observer("add", "2", "ms") + observer("mul", 7, "ns") + observer("add", 1500) + observer("add", "nan")
    assert {run.name: run.samples for run in read(tmp_path, log)} == {
        "add": {"latency": [2e6, 1.5e6]},
        "mul": {"latency": [7]},
    }


def test_launches_are_not_mixed(tmp_path):
    log = "".join(f"Starting benchmark.\n{observer('NET', value)}" for value in (1, 9))
    assert [run.samples["latency"] for run in read(tmp_path, log)] == [[1000], [9000]]


def test_the_text_runner_shares_the_prefix(tmp_path):
    runs = read(tmp_path, observer("NET", 1) + text_json())
    assert [(run.runtime.name, run.notes) for run in runs] == [("executorch", []), ("pytorch", [])]


def test_caffe2_operators_make_a_trace_in_their_own_order(tmp_path):
    lines = [("NET", 90), ("ID_10_FC_out", 5), ("ID_2_Conv_conv_1", 60), ("ID_2_Conv_conv_1", 80)]
    log = "".join(observer(*line, prefix="Caffe2Observer") for line in lines)
    log += observer("NET_", 99, "percent", "cpu_percent", "Caffe2Observer")
    log += 'Caffe2Observer {"type": "ID_10_FC_out","unit": "","metric": "op_args","info_string": "[{a: 1}]"}'
    [run] = read(tmp_path, log)
    assert (run.runtime.name, run.samples, codes(run)) == ("caffe2", {"latency": [90e3]}, ["unknown-metric"])
    operators = [(operator.op, operator.name, operator.mean) for operator in run.trace.operators]
    assert operators == [("Conv", "conv_1", 70e3), ("FC", "out", 5e3)]


@pytest.mark.parametrize("latency", ['{"unit": "us", "value": "2500"}', "2.5"])
def test_the_older_nested_forms(tmp_path, latency):
    [run] = read(tmp_path, f'Caffe2Observer {{"NET": {{"flops": -1, "latency": {latency}}}}}\n')
    assert (run.samples, run.notes) == ({"latency": [2.5e6]}, [])


def test_a_mean_is_marked_as_one(tmp_path):
    [run] = read(tmp_path, observer("NET", 3, "ms_per_iter"))
    assert (run.summaries, run.samples) == ({"latency": Summary(value=3e6, statistic="mean")}, {})
    summary = '"num_runs": 9, "summary": {"mean": 5, "p0": 4, "p50": 4.5, "p100": 8, "stdev": 1, "cv": null}'
    [run] = read(tmp_path, f'PyTorchObserver {{"type": "NET", "metric": "latency", "unit": "ms", {summary}}}')
    assert run.summaries["latency"] == Summary(value=5e6, statistic="mean", count=9, min=4e6, max=8e6, stddev=1e6)
    assert values(run)["median_latency"] == 4.5e6


def test_an_unknown_unit_is_named_and_not_guessed(tmp_path):
    with pytest.raises(InputError, match=r"latency \(cycles\)"):
        read(tmp_path, observer("NET", 3, "cycles"))
