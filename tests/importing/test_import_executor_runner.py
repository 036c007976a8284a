import pytest
from tool_logs import codes, executor_runner, qualcomm_runner, read, text_json, text_launch, values

from fairlap.errors import InputError


def only(text, words):
    return "".join(line for line in text.splitlines(True) if words in line)


def test_each_iteration_is_a_sample(tmp_path):
    [run] = read(tmp_path, executor_runner(7, 5, 5.5))
    assert (run.name, run.threads, run.samples, codes(run)) == ("net.pte", 2, {"latency": [7e6, 5e6, 5.5e6]}, [])
    assert values(run) == {"load_time": 26.5e6, "first_inference": 7e6}


def test_a_total_alone_is_a_mean_that_includes_the_first_inference(tmp_path):
    first, second = read(tmp_path, only(executor_runner(7, 5) + executor_runner(9), "successfully"))
    assert (values(first), first.summaries["latency"].count) == ({"latency": 6e6}, 2)
    assert (values(second), codes(first)) == ({"latency": 9e6}, ["not-warmed-up"])


def test_a_single_inference_and_a_traced_one_are_warned_of(tmp_path):
    [run] = read(tmp_path, executor_runner(7) + "ETDump written to file 'model.etdump'.\n")
    assert codes(run) == ["not-warmed-up", "timed-while-traced"]


def test_missing_iterations_leave_the_total_or_a_warning(tmp_path):
    lines = executor_runner(9, 5, 4).splitlines(True)
    [tail] = read(tmp_path, "".join(lines[-2:]))
    assert (values(tail), tail.samples) == ({"latency": 6e6}, {})
    [head] = read(tmp_path, "".join(lines[:-2]))
    assert (head.samples, codes(head)) == ({"latency": [9e6, 5e6]}, ["incomplete-result"])


def test_a_launch_that_crashed_lends_nothing_to_the_next(tmp_path):
    crashed = "".join(executor_runner(1, model="bad.pte").splitlines(True)[:3])
    bad, good = read(tmp_path, crashed + executor_runner(7, 5))
    assert (bad.name, bad.failure, good.name, good.threads) == ("bad.pte", "started, no result", "net.pte", 2)
    with pytest.raises(InputError, match="this runner logs no times"):
        read(tmp_path, crashed + "Model executed successfully.\n")


def test_qualcomms_mean_is_of_one_iteration_and_not_of_one_input(tmp_path):
    [run] = read(tmp_path, qualcomm_runner(20, 30))
    assert (values(run), run.summaries["latency"].count, codes(run)) == ({"latency": 2.5e6}, 20, [])
    [run] = read(tmp_path, qualcomm_runner(4, 2, 3, iterations=1))
    assert run.samples == {"latency": [4e6, 2e6, 3e6]}
    [run] = read(tmp_path, qualcomm_runner(20, warm_up=0))
    assert codes(run) == ["not-warmed-up"]


def test_qualcomms_runner_without_inputs_runs_once_before_it_times(tmp_path):
    log = "Model executed successfully.\nPerform 0 inferences for warming up\n5 inferences took 10.0 ms, avg 2.0 ms\n"
    [run] = read(tmp_path, log)
    assert (values(run), codes(run)) == ({"latency": 2e6}, [])


def test_a_text_runners_threads_are_its_own(tmp_path):
    runs = read(tmp_path, text_launch() + text_json() + qualcomm_runner(20))
    assert next(run for run in runs if run.name == "npu.pte").threads is None
