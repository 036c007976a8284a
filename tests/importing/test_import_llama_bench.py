import csv
import io
import json

import pytest
from tool_logs import LLAMA_CSV, LLAMA_MARKDOWN, LLAMA_SAMPLES, LLAMA_TEST, codes, llama, read, values

from fairlap.record.observations import Summary

JSON = json.dumps(LLAMA_TEST | LLAMA_SAMPLES, indent=2)
ROW = LLAMA_CSV.splitlines()[1]


def test_the_mean_is_of_rates_and_the_samples_are_kept(tmp_path):
    [run] = read(tmp_path, f"[\n{JSON}\n]")
    assert run.summaries["prefill_rate"] == Summary(value=150, statistic="mean", count=2, stddev=70.710678)
    assert run.samples == {"prefill_rate": [200, 100]}
    assert (run.name, run.threads, run.runtime.version) == ("tiny 1B Q4_0 pp100", 4, "b77")


def test_json_with_stderr_mixed_in_and_no_end(tmp_path):
    assert len(read(tmp_path, f"[\nggml_init: found {{1}} device\n{JSON}llama: warning\n,\n{JSON}")) == 2


@pytest.mark.parametrize(("delimiter", "mark"), [(",", "."), (";", ","), ("\t", ".")])
def test_csv_reads_as_json_does(tmp_path, delimiter, mark):
    header, row = csv.reader(LLAMA_CSV.splitlines())
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter).writerows([header, row[:-2] + [v.replace(".", mark) for v in row[-2:]]])
    assert read(tmp_path, saved.getvalue()) == read(tmp_path, json.dumps(LLAMA_TEST))


@pytest.mark.parametrize("row", [ROW[:-5], ROW[:20], ROW.replace("150.0", "nan"), ROW.replace("150.0", "n/a")])
def test_a_damaged_csv_row_is_left_out(tmp_path, row):
    [run] = read(tmp_path, LLAMA_CSV + row)
    assert codes(run) == ["damaged-result"]


def test_what_spreadsheets_add_changes_nothing(tmp_path):
    saved = LLAMA_CSV.replace('"100","0","0"', "100.0,0.0,0.0") + ",,,,,,,,,,,,,,\nTotal,77,,,,4,0,100,0,0,,1,1,150,1\n"
    assert read(tmp_path, saved) == read(tmp_path, LLAMA_CSV)


def test_markdown(tmp_path):
    prefill, decode, both = read(tmp_path, LLAMA_MARKDOWN)
    assert prefill.summaries["prefill_rate"] == Summary(value=150, statistic="mean", stddev=7.25)
    assert (prefill.threads, prefill.settings["flash_attn"], prefill.runtime.build) == (4, 1, "abc1234")
    assert (decode.name, values(decode)) == (
        "tiny 1B Q4_0 tg32 @ d256",
        {"decode_rate": 20.5, "decoded_tokens": 32},
    )
    assert values(both) == {"combined_rate": 60, "prompt_tokens": 100, "decoded_tokens": 32}


@pytest.mark.parametrize(
    ("old", "new"),
    [("±", "┬▒"), ("±", "Â±"), ("±", "+/-"), ("pp100 ", "pp 100 "), ("150.00 ± 7.25", "150,00 ± 7,25")],
)
def test_markdown_from_other_consoles_and_versions(tmp_path, old, new):
    assert read(tmp_path, LLAMA_MARKDOWN.replace(old, new)) == read(tmp_path, LLAMA_MARKDOWN)


def test_a_build_line_belongs_to_the_table_above_it(tmp_path):
    runs = read(tmp_path, LLAMA_MARKDOWN.partition("build")[0] + LLAMA_MARKDOWN)
    assert [run.runtime.version for run in runs] == [None] * 3 + ["b77"] * 3


def test_a_gpu_that_took_only_some_layers_is_flagged(tmp_path):
    loads = "".join(f"load_tensors: offloaded {layers}/17 layers to GPU\n" for layers in (0, 10, 17))
    runs = read(tmp_path, loads + "".join(llama(n_gpu_layers=layers) for layers in (0, 10, 17, 99)))
    assert [codes(run) for run in runs] == [[], ["partly-delegated"], [], []]
    assert "10 of 17 layers" in runs[1].notes[0].message
