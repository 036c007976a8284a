from tool_logs import LITERT_LM, codes, read, values


def test_benchmark_info(tmp_path):
    [run] = read(tmp_path, LITERT_LM)
    assert (run.name, run.settings["backend"], codes(run)) == ("tiny.litertlm", "gpu", [])
    assert values(run) == {
        "load_time": 850.5e6,
        "time_to_first_token": 550e6,
        "prompt_tokens": 100,
        "prefill_rate": 200,
        "decoded_tokens": 1250,
        "decode_rate": 20,
        "peak_memory": 512.5 * 2**20,
    }


def test_phases_that_overlap_are_not_added_up(tmp_path):
    [run] = read(tmp_path, LITERT_LM.replace("Tokenizer initialization: 50.50", "Init Total: 810.00"))
    assert values(run)["load_time"] == 810e6


def test_each_turn_and_each_iteration_is_a_case(tmp_path):
    turn = "Prefill Turn 2: Processed 10 tokens in 250us duration.\n"
    again = LITERT_LM[LITERT_LM.index("BenchmarkInfo") :]
    first, second, third = read(tmp_path, LITERT_LM.replace("  Decode Turns", turn + "  Decode Turns") + again)
    assert (values(second), codes(second)) == ({"prompt_tokens": 10, "prefill_rate": 40_000}, ["incomplete-result"])
    assert [run.settings.get("turn") for run in (first, second, third)] == [1, 2, None]
    assert (third.name, values(third)) == (first.name, values(first))


def test_the_python_command(tmp_path):
    log = """\
Benchmarking model: tiny (/models/tiny.litertlm)
Backend                    : cpu
Number of tokens in prefill: 256
Number of tokens in decode : 128
----- Results -----
Prefill speed:        60.50 tokens/s
Decode speed:         20.25 tokens/s
Init time:            0.5000 s
Time to first token:  4.2500 s
"""
    run, again = read(tmp_path, log * 2)
    assert (run.name, run.settings["backend"], again) == ("tiny.litertlm", "cpu", run)
    assert values(run) == {
        "prompt_tokens": 256,
        "decoded_tokens": 128,
        "prefill_rate": 60.5,
        "decode_rate": 20.25,
        "load_time": 5e8,
        "time_to_first_token": 4.25e9,
    }
