"""llama-cli, llama-server and llama-batched-bench."""

import json
import re

import pytest
from tool_logs import LLAMA_BATCHED, LLAMA_CLI, LLAMA_MARKDOWN, LLAMA_SERVER, LLAMA_START, codes, read, values

RATES = {"prompt_tokens": 20, "prefill_rate": 100, "decode_rate": 25}
TOTALS = LLAMA_CLI.partition("\n")[2]  # A benchmark samples nothing.


def response(tokens=50, **changes):
    timings = {"prompt_n": 20, "prompt_ms": 200, "predicted_n": tokens, "predicted_ms": 40 * tokens}
    return json.dumps({"content": "Hi", "timings": timings | {"predicted_per_second": 25} | changes}) + "\n"


@pytest.mark.parametrize(
    "log",
    [
        LLAMA_CLI,
        LLAMA_CLI.replace("llama_perf_context_print", "common_perf_print"),
        LLAMA_CLI.replace("sampling time", "sample time").replace("llama_perf_context_print", "llama_print_timings"),
        re.sub(r"(\d)\.(\d)", r"\1,\2", LLAMA_CLI),
        LLAMA_CLI + "[ Prompt: 100.0 t/s | Generation: 25.0 t/s ]\n",
    ],
)
def test_llama_cli(tmp_path, log):
    [run] = read(tmp_path, LLAMA_START + log)
    assert values(run) == RATES | {"decoded_tokens": 49, "load_time": 300e6, "sampling_time": 6e6}
    assert (run.name, run.threads, run.runtime.version, run.runtime.build) == ("tiny.gguf", 4, "b4000", "abc1234")


def test_the_chat_programs_rates(tmp_path):
    log = "build      : b9000-abc1234\nmodel      : tiny.gguf\n" + "[ Prompt: 90.5 t/s | Generation: 12.5 t/s ]\n" * 2
    first, second = read(tmp_path, log)
    assert (first.name, values(first), second) == ("tiny.gguf", {"prefill_rate": 90.5, "decode_rate": 12.5}, first)


def test_each_request_to_a_server_is_a_case_with_the_rate_that_it_printed(tmp_path):
    newer = (
        LLAMA_SERVER.replace(" 50 tokens", " 51 tokens") + "draft acceptance rate = 0.5 (1 accepted / 2 generated)\n"
    )
    older = LLAMA_SERVER.replace("       eval time", "generation eval time").replace("50 tokens", "50 runs  ")
    draft = "loading draft model 'draft.gguf'\n" + LLAMA_START.splitlines(True)[1].replace("tiny", "draft")
    runs = read(tmp_path, LLAMA_START + draft + LLAMA_SERVER + newer + older)
    assert [(run.name, values(run)) for run in runs] == [("tiny.gguf", RATES | {"decoded_tokens": 50})] * 3
    assert [run.settings.get("speculative") for run in runs] == [None, True, None]


def test_a_server_of_several_models_tells_them_apart_by_port(tmp_path):
    log = "[5001] loading model 'a.gguf'\n[5002] loading model 'b.gguf'\n"
    [run] = read(tmp_path, log + "".join(f"[5001] {line}" for line in LLAMA_SERVER.splitlines(True)))
    assert run.name == "a.gguf"


def test_a_response_counts_once_even_when_streamed(tmp_path):
    [run] = read(tmp_path, "".join(f"data: {response(tokens, cache_n=7)}" for tokens in (2, 3, 50)))
    assert (values(run), run.settings["cached_tokens"]) == (RATES | {"decoded_tokens": 50}, 7)


def test_a_phase_that_did_not_run_is_absent(tmp_path):
    nothing = "=       0.00 ms /     1 runs   (    0.00 ms per token,      inf tokens per second)"
    log = "load_tensors: offloaded 10/33 layers to GPU\n" + re.sub(r"=    1960.*", nothing, LLAMA_CLI)
    [run] = read(tmp_path, log)
    assert "decode_rate" not in values(run)
    assert codes(run) == ["partly-delegated", "incomplete-result"]


@pytest.mark.parametrize("table", [LLAMA_BATCHED, LLAMA_MARKDOWN])
def test_a_benchmarks_closing_totals_are_no_case(tmp_path, table):
    assert read(tmp_path, table + TOTALS) == read(tmp_path, table)


def test_batched_rates_are_of_all_sequences_together(tmp_path):
    one, four = read(tmp_path, LLAMA_START + LLAMA_BATCHED)
    assert values(one) == {"prefill_rate": 500, "prompt_tokens": 128, "decode_rate": 40, "decoded_tokens": 16}
    assert (values(four)["decode_rate"], four.threads, four.name) == (100, 4, "tiny.gguf pp128+tg16 batch 4")
    assert four.settings.items() >= {"batch": 4, "flash_attn": 1, "n_gpu_layers": -1}.items()


def test_batched_json_lines_and_a_table_copied_from_a_page(tmp_path):
    line = '{"n_threads": 4, "pp": 128, "tg": 0, "pl": 2, "n_kv": 256, "speed_pp": 640.0, "speed_tg": -nan}\n'
    [run] = read(tmp_path, line)
    assert (values(run), run.settings["batch"]) == ({"prefill_rate": 640, "prompt_tokens": 128}, 2)
    copied = re.sub(r" *\| *", "\t", re.sub(r"(?m)^\| *| *\|$", "", LLAMA_BATCHED))
    assert read(tmp_path, copied) == read(tmp_path, LLAMA_BATCHED)
    [run] = read(tmp_path, LLAMA_BATCHED[:-30])
    assert codes(run) == ["damaged-result"]
