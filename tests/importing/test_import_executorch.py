import pytest
from tool_logs import codes, minibench, read, text_json, text_launch, text_words, values

from fairlap.errors import InputError

GENERATION = {
    "prompt_tokens": 20,
    "decoded_tokens": 40,
    "load_time": 600e6,
    "time_to_first_token": 250e6,
    "prefill_rate": 80,
    "decode_rate": 50,
    "sampling_time": 9e6,
}


@pytest.mark.parametrize(
    "log",
    [
        text_json(),
        text_words(),
        text_json() + text_words(),
        text_words() + text_json(),
        "the last token" + text_json(),
        text_json().removeprefix("PyTorchObserver "),
    ],
)
def test_a_generation_is_one_run_in_whichever_forms_it_is_reported(tmp_path, log):
    [run] = read(tmp_path, log)
    assert values(run) == pytest.approx(GENERATION)
    assert not run.notes


def test_generations_pair_up_when_a_pipe_holds_all_the_json_back(tmp_path):
    log = text_words() + text_words(decode=1.6) + text_json() + text_json(decode=1600)
    assert [values(run)["decode_rate"] for run in read(tmp_path, log)] == [50, 25]


def test_unlike_generations_with_equal_token_counts_stay_apart(tmp_path):
    assert len(read(tmp_path, text_json() + text_words(decode=1.6))) == 2


def test_model_threads_and_memory_belong_to_their_own_launch(tmp_path):
    other_load = {"model_load_end_ms": 1_700_000_000_900}
    log = text_launch("a.pte", 3) + text_json() + text_json(decode=1000) + text_json(**other_load)
    log += text_launch("dir/b.pte", 5) + text_json()
    runs = read(tmp_path, log)
    assert [(run.name, run.threads) for run in runs] == [("a.pte", 3), ("a.pte", 3), ("", None), ("b.pte", 5)]
    assert values(runs[0])["peak_memory"] == 120.5 * 2**20


@pytest.mark.parametrize(
    "log",
    [
        text_words(0, 0, "inf"),
        text_words(1.7e9, -3),
        text_json(0, 0, 0),
        text_json(inference_start_ms=0, prompt_eval_end_ms=0),
    ],
)
def test_rates_are_absent_where_the_runner_took_no_time(tmp_path, log):
    [run] = read(tmp_path, log)
    assert values(run).keys() == {"prompt_tokens", "decoded_tokens", "load_time", "sampling_time"}
    assert codes(run) == ["incomplete-result"]


def test_prefill_alone_has_no_decode_rate(tmp_path):
    [run] = read(tmp_path, text_json(decode=1, generated_tokens=0, aggregate_model_execution_time_ms=240))
    assert "decode_rate" not in run.summaries
    assert (values(run)["decoded_tokens"], values(run)["model_execution_time"]) == (0, 240e6)


def test_a_launch_that_crashed_is_a_failed_run_with_its_own_threads(tmp_path):
    crashed, finished = read(tmp_path, text_launch("a.pte", 8) + text_launch("b.pte", 2) + text_json())
    assert (crashed.name, crashed.threads, crashed.failure) == ("a.pte", 8, "started, no result")
    assert (finished.name, finished.threads, finished.failure) == ("b.pte", 2, None)


def test_minibench_gives_a_run_for_the_model_and_one_for_generating(tmp_path):
    forward, generate = read(
        tmp_path,
        minibench(
            ("avg_inference_latency(ms)", 4.5),
            ("trimmean_inference_latency(ms)", 4.25),
            ("model_load_time(ns)", 3e7),
            ("load_status", 0),
            ("ram_pss_usage(mb)", 2),
            ("joules", 3),
            ("load_status", 0),
            ("llm_model_load_time(ms)", 50),
            ("generate_time(ms)", 2000),
            ("token_per_sec", 12.5),
        ),
    )
    assert values(forward) == {
        "latency": 4.5e6,
        "trimmed_latency": 4.25e6,
        "load_time": 3e7,
        "model_memory": 2**21,
    }
    assert (forward.summaries["latency"].statistic, forward.summaries["latency"].count) == ("mean", None)
    assert (forward.name, codes(forward)) == ("net_xnnpack_q8", ["unknown-metric"])
    assert (forward.device.model, forward.device.release, forward.device.cpu) == ("acme Phone 1", "15", None)
    assert values(generate) == {"load_time": 50e6, "generation_time": 2e9, "decode_rate": 12.5}


def test_minibench_times_of_a_failed_load_are_no_result(tmp_path):
    with pytest.raises(InputError, match=r"did not load \(error 32\)"):
        read(tmp_path, minibench(("model_load_time(ms)", 1), ("load_status", 32)))


def test_a_generation_keeps_what_decides_its_work(tmp_path):
    options = (
        "Metadata: get_max_context_len = 512\nMetadata: get_vocab_size = 99\nDoing a warmup run...\n"
        "Max new tokens resolved: 128, given start_pos 0, num_prompt_tokens 20\n"
        "Max new tokens resolved: 64, given start_pos 0, num_prompt_tokens 20\n"
    )
    turn = "Max new tokens resolved: 50, given start_pos 60, num_prompt_tokens 7\n" + text_json(prompt_tokens=7)
    first, second, other = read(tmp_path, text_launch() + options + text_json() + turn + text_launch() + text_json())
    launch = {"max_context_len": 512, "warmup": True}
    assert first.settings == launch | {"max_new_tokens": 64, "start_pos": 0, "prompt_tokens": 20}
    assert second.settings == launch | {"max_new_tokens": 50, "start_pos": 60, "prompt_tokens": 7}
    assert other.settings == {"prompt_tokens": 20}
