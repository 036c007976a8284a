import json
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from tool_logs import CLEAN, LLAMA_MARKDOWN, litert, llama, minibench, observer, text_json, text_launch, text_words

from fairlap.cli.main import cli
from fairlap.record import store


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")
    return name


def command(*arguments, exit_code=0):
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def report_of(*arguments, exit_code=0):
    text = command(*arguments, "--json", exit_code=exit_code).stdout
    return json.loads(text, parse_constant=pytest.fail)


def test_the_record_shows_again_what_the_import_showed():
    files = [write(f"{index}.txt", text) for index, text in enumerate(CLEAN.values())]
    imported = report_of("import", *files)
    assert report_of("report", *imported["records"]) == imported
    labels = [case["label"] for case in imported["cases"]]
    assert len(set(labels)) == len(labels) == 24
    assert not imported["comparisons"]
    assert not any("low" in metric for case in imported["cases"] for metric in case["metrics"].values())
    assert "net.tflite" in command("import", *files).stdout
    assert "net.tflite" in command("import", *files, "--markdown").stdout


def test_samples_are_kept_and_a_mean_is_marked():
    samples = write("a.log", "".join(observer("NET", value) for value in (9, 1, 2)))
    raw, averaged = report_of("import", samples, write("b.log", litert()), "--save", "r.fairlap")["cases"]
    latency = raw["metrics"]["latency"]
    assert (latency["value"], latency["mean"], latency["count"], latency["unit"]) == (2000, 4000, 3, "ns")
    assert averaged["metrics"]["latency"]["statistic"] == "mean"
    record = store.load(Path("r.fairlap"))
    assert record.array(record.header.cases[0].series["latency"].samples).tolist() == [9000, 1000, 2000]


def test_infinite_rates_are_absent_from_valid_json():
    report = report_of("import", write("a.log", text_words(0, 0, "inf")))
    assert not {"prefill_rate", "decode_rate", "time_to_first_token"} & report["cases"][0]["metrics"].keys()
    assert [warning["code"] for warning in report["warnings"]] == ["incomplete-result"]


def test_imports_are_compared_with_a_ratio_and_no_verdict():
    for name, mean in (("a", "5000"), ("b", "6000"), ("c", "2500")):
        log = litert("other.tflite" if name == "c" else "net.tflite").replace("5000", mean)
        command("import", write(f"{name}.log", log), "--save", f"{name}.fairlap")
    report = report_of("compare", "a.fairlap", "b.fairlap", "c.fairlap", "--gate", "5%", exit_code=4)
    latencies = [each for each in report["comparisons"] if each["metric"] == "latency"]
    assert [each["ratio"] for each in latencies] == pytest.approx([1.2, 0.5])
    assert not any({"verdict", "low"} & each.keys() for each in latencies)


def test_llama_bench_tests_pair_up_across_models():
    command("import", write("a.md", LLAMA_MARKDOWN), "--save", "a.fairlap")
    other = LLAMA_MARKDOWN.replace("Q4_0", "Q8_0").replace("600.00", "999.00").replace("150.00", "75.00")
    command("import", write("b.md", other), "--save", "b.fairlap")
    ratios = {each["metric"]: each["ratio"] for each in report_of("compare", "a.fairlap", "b.fairlap")["comparisons"]}
    assert ratios == {"prefill_rate": 0.5, "decode_rate": 1, "combined_rate": 1}


@pytest.mark.parametrize(
    ("files", "labels"),
    [
        ({"a": litert(threads=1) + litert(threads=4)}, ["net.tflite threads=1", "net.tflite threads=4"]),
        ({"a": litert(), "b": litert()}, ["net.tflite (a)", "net.tflite (b)"]),
        ({"old/a": text_json(), "new/a": text_json()}, ["a (old)", "a (new)"]),
        ({"a": text_json() * 2, "a #2": text_json()}, ["a", "a #2", "a #2 #2"]),
        (
            {"a": llama(backends="CPU", n_batch=8, poll=1), "b": llama(backends="Metal", n_gpu_layers=99, poll=0)},
            ["tiny 1B Q4_0 pp100 backends=CPU", "tiny 1B Q4_0 pp100 backends=Metal"],
        ),
        (
            {"a": "".join(llama(n_threads=threads, poll=poll) for threads, poll in ((1, 0), (1, 5), (2, 0)))},
            [f"tiny 1B Q4_0 pp100 threads={threads} poll={poll}" for threads, poll in ((1, 0), (1, 5), (2, 0))],
        ),
    ],
)
def test_labels_say_what_tells_cases_apart(files, labels):
    report = report_of("import", *(write(name, text) for name, text in files.items()))
    assert [case["label"] for case in report["cases"]] == labels


def test_each_case_keeps_its_own_device():
    log = "".join(minibench(("avg_inference_latency(ms)", 1), phone=phone) for phone in ("One", "Two"))
    assert [case["device"] for case in report_of("import", write("a.json", log))["cases"]] == ["acme One", "acme Two"]


@pytest.mark.parametrize("home", ["/home/someone", "/Users/someone", "C:\\Users\\someone"])
def test_the_record_names_nobodys_home(home):
    command("import", write("a.log", litert(f"{home}/net.tflite")), "--save", "r.fairlap")
    with zipfile.ZipFile("r.fairlap") as archive:
        assert b"someone" not in archive.read("header.json")


def test_a_crashed_run_is_shown_as_failed_beside_the_others():
    report = report_of("import", write("a.log", CLEAN["text runner"] + text_launch("big.pte")), exit_code=3)
    assert [case["status"] for case in report["cases"]] == ["ok", "failed"]
    assert report["cases"][1]["error"] == "a.log: started, no result."


def test_every_bad_file_is_named_and_nothing_is_saved():
    files = write("good.log", litert()), write("empty.log", ""), write("notes.txt", "hello"), "absent.log"
    message = command("import", *files, exit_code=2).stderr
    assert all(words in message for words in ("empty.log is empty", "notes.txt holds no", "absent.log does not"))
    assert not Path(".fairlap").exists()


def test_a_log_is_never_overwritten_and_a_record_is_not_a_log():
    command("import", write("a.log", litert()), "--save", "a.log", exit_code=2)
    assert Path("a.log").read_text() == litert()
    command("import", "a.log", "--save", "r.fairlap")
    assert "fairlap report" in command("import", "r.fairlap", exit_code=2).stderr


@pytest.mark.parametrize(("log", "shares"), [("litert", [0.6, 0.2]), ("onnxruntime", [0.5, 0.25])])
def test_operators_are_shares_of_the_whole_run(log, shares):
    [case] = report_of("import", write("a.log", CLEAN[log]))["cases"]
    assert [operator["share"] for operator in case["operators"]] == pytest.approx(shares)


def test_unlike_signatures_are_never_compared_as_alike():
    for name in ("prefill", "decode"):
        log = litert().replace("Use gpu: [0]", f"Signature to run: [{name}]")
        command("import", write(f"{name}.log", log), "--save", f"{name}.fairlap")
    warnings = report_of("compare", "prefill.fairlap", "decode.fairlap")["warnings"]
    assert any("signature (prefill against decode)" in each["message"] for each in warnings if each["code"] == "unlike")
