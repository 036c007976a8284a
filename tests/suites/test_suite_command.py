"""Suites in one process, with real models."""

import shutil
import signal
import sys
from contextlib import closing, nullcontext
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from suites import Processes, ended, results, runners, unfinished, until, write_suite

import fairlap as api
from fairlap.catalog.index import CATALOG
from fairlap.devices import KINDS, DeviceKind
from fairlap.devices.local import Local
from fairlap.errors import MeasureError
from fairlap.measure.cases import targets_of
from fairlap.record import store
from fairlap.record.observations import Device
from fairlap.reports import metric
from fairlap.spec.options import OPTIONS
from fairlap.suites.file import read_suite
from fairlap.suites.journal import Journal
from fairlap.suites.tasks import make_tasks
from fairlap.verdicts.budgets import judge_budget

QUICK = "time = 0.05\nthreads = 1\n"


@pytest.fixture(autouse=True)
def no_phones(monkeypatch):
    monkeypatch.setattr("fairlap.suites.benches.attached_devices", lambda: ["local"])


def test_one_report_holds_every_kind_of_result(fairlap, zoo):
    text = f"""{QUICK}
        budgets = {{latency = "10 s"}}
        [[cases]]
        models = "models/*.pte"
        [[cases]]
        models = "new/mlp.pte"
        baseline = "models/{{name}}"
        gate = "100000%"
        [[cases]]
        models = "cnn.pte"
        budgets = {{peak_memory = "1 kB"}}
    """
    suite = write_suite(text, zoo, ("mlp.pte", "models/mlp.pte"), ("mlp_retrained.pte", "new/mlp.pte"), "cnn.pte")
    Path("nightly/models/<bad>\x1b.pte").write_text("not a model")
    outcome = fairlap("suite", suite, "--json", "--junit", "out.xml", "--html", "out.html")
    assert list(results(outcome).items()) == [
        ("models/<bad>\x1b.pte, 1 thread on local", "error"),
        ("models/mlp.pte, 1 thread on local", "pass"),
        ("new/mlp.pte, 1 thread on local", "fail"),
        ("cnn.pte, 1 thread on local", "fail"),
    ]
    assert outcome.exit_code == 2
    failed = [(check["base"], check["check"]) for check in outcome.json["gate"] if check["result"] == "fail"]
    assert failed == [("baseline of new/mlp.pte, 1 thread on local", "outputs"), ("budget", "peak_memory")]
    assert [case["files"][0]["path"] for case in outcome.json["cases"][1:4]] == ["models/mlp.pte"] * 2 + ["new/mlp.pte"]
    junit = ElementTree.parse("out.xml").getroot()
    assert [junit.get(name) for name in ("tests", "failures", "errors")] == ["4", "2", "1"]
    assert [test[0].tag for test in junit.iter("testcase")] == ["error", "system-out", "failure", "failure"]
    assert "the budget is 1 kB" in Path("out.html").read_text()
    again = fairlap("report", *outcome.json["records"], "--json").json
    assert sorted(again["gate"], key=str) == sorted(outcome.json["gate"], key=str)
    assert "new/mlp.pte" in fairlap("history").stdout
    blocks = fairlap("suite", suite, "--markdown").stdout.split("\n\n")
    heading, _, *reasons, _, table = blocks[:7]
    assert heading == "## ❌ 4 cases: 1 passed, 2 failed, 1 not measured."
    assert [reason.partition(" `")[0] for reason in reasons] == ["> ❌ Failed"] * 2 + ["> ❌ Not measured"]
    assert "<bad>" not in table and [line.count("|") for line in table.splitlines()] == [6] * 6
    assert [line.split()[2] for line in table.splitlines()[2:]] == ["fail", "fail", "error", "pass"]


def test_the_api_gives_every_form_and_a_finished_suite_is_measured_afresh(fairlap, zoo):
    suite = write_suite(QUICK + 'models = "mlp.pte"\nbudgets.file_size = "1 MB"', zoo, "mlp.pte")
    first, second = api.suite(suite), api.suite(suite)
    assert (
        first.exit_code == 0
        and "1 case: 1 passed." in str(first)
        and "| ✅ pass | mlp.pte, 1 thread" in first.to_markdown()
    )
    assert 'failures="0"' in first.to_junit() and list(first.to_dataframe("outcomes")["result"]) == ["pass"]
    assert list(api.plan_suite(suite).to_dataframe()["device"]) == ["local"]
    assert not second.outcomes[0].resumed and first.records != second.records


def test_two_nights_can_be_compared_after_a_model_has_parted_from_its_baseline(fairlap, zoo):
    text = QUICK + 'models = "new/*.pte"\nbaseline = "{name}"'
    suite = write_suite(text, zoo, "mlp.pte", "cnn.pte", ("mlp.pte", "new/mlp.pte"), ("cnn.pte", "new/cnn.pte"))
    first = api.suite(suite)
    shutil.copy(zoo / "mlp_retrained.pte", "nightly/new/mlp.pte")
    report = api.compare(first.records[0], api.suite(suite).records[0])
    files = {case.label: Path(case.files[0].path).name for case in report.cases}
    assert len({each.new for each in report.comparisons}) == 3
    assert all(files[each.base] == files[each.new] for each in report.comparisons)


def test_wrong_outputs_fail_a_case_that_has_no_gate(fairlap, zoo):
    suite = write_suite(
        QUICK + 'models = "log.pte"\ninputs = [["full:2"], ["x.npy"]]\nexpect = [["y.npy"], ["y.npy"]]', zoo, "log.pte"
    )
    np.save("nightly/x.npy", np.linspace(3, 4, 64, dtype=np.float32))
    np.save("nightly/y.npy", np.log(np.load("nightly/x.npy")))
    outcome = fairlap("suite", suite, "--json")
    assert list(results(outcome).values()) == ["fail", "pass"] and outcome.exit_code == 1


@pytest.mark.parametrize(
    ("low", "high", "result"), [(28, 30, "pass"), (28, 31, "undecided"), (30.5, 33, "fail"), (None, None, "undecided")]
)
def test_only_the_whole_interval_decides_a_budget(low, high, result):
    assert judge_budget(CATALOG["latency"], metric("latency", 29, low, high), 30)[0] == result


@pytest.mark.parametrize(
    ("value", "limit", "said"),
    [
        (12_345.6e6, 2e12, "at most 12.35 s, and the budget is 2,000 s"),
        (30.0004e6, 30e6, "at least 30.0004 ms, and the budget is 30 ms"),
        (29.99989e6, 29.9999e6, "at most 29.99989 ms, and the budget is 29.9999 ms"),
        (12, 10, "at least 12 ns, and the budget is 10 ns"),
    ],
)
def test_a_figure_is_written_in_full_and_on_its_side_of_the_budget(value, limit, said):
    assert said in judge_budget(CATALOG["latency"], metric("latency", value, value, value), limit)[1]


def test_a_budget_is_exact(tmp_path):
    (tmp_path / "s.toml").write_text('models = "a"\nbudgets.file_size = "4.1 MB"')
    assert read_suite(tmp_path / "s.toml")[0].spec.budgets == (("file_size", 4_100_000),)


def test_expected_outputs_that_were_never_compared_are_no_pass(fairlap, zoo):
    text = QUICK + 'models = "log.pte"\nbaseline = "mlp.pte"\ninputs = "ones"\nexpect = "zeros"'
    outcome = fairlap("suite", write_suite(text, zoo, "log.pte", "mlp.pte"), "--json")
    assert outcome.exit_code == 4 and "could not be compared" in outcome.json["outcomes"][0]["reasons"][0]


def tasks_of(suite):
    return make_tasks(suite, read_suite(suite), lambda asked: [asked])


def test_each_model_gets_its_own_weights_and_no_pattern_picks_the_baseline_s(fairlap, zoo):
    sides = {"released": "split_portable", "new": "split_portable_retrained"}
    copies = [(f"{name}.{kind}", f"{side}/m.{kind}") for side, name in sides.items() for kind in ("pte", "ptd")]

    def weights(text):
        tasks = tasks_of(write_suite(text, zoo, *copies))
        return [[path.parent.name for target in targets_of(task.spec) for path in target.weights] for task in tasks]

    assert weights('models = "*/m.pte"\nweights = "*/m.ptd"') == [["new"], ["released"]]
    compared = 'models = "new/m.pte"\nbaseline = "released/m.pte"\nweights = '
    assert weights(compared + '["released/m.ptd", "new/m.ptd"]') == [["released", "new"]]
    with pytest.raises(api.InputError, match="which checkpoint is the baseline's"):
        weights(compared + '"*/m.ptd"')


def test_dots_after_a_link_lead_where_the_system_takes_them(fairlap, zoo):
    write_suite('models = "mlp.pte"\ninputs = [["../link/.."], ["2@1x16"]]', zoo, "mlp.pte", ("mlp.pte", "sub/x"))
    np.save("nightly/0.npy", np.ones((1, 16), np.float32))
    Path("link").symlink_to("nightly/sub")
    folder, constant = tasks_of(Path("link/../suite.toml"))
    assert list(folder.files) == [str(Path("nightly", name).resolve()) for name in ("mlp.pte", "0.npy")]
    assert constant.spec.inputs == ("2@1x16",)


def test_a_case_whose_device_is_lost_runs_on_another_of_its_kind(fairlap, zoo, monkeypatch):
    lost = []

    class Phone(Local):
        def describe(self):
            return Device(name=self.name, model="Google Pixel 8", system="Android")

        def start(self, runner, threads):
            if not lost:
                lost.append(self.name)
            if self.name in lost:
                raise MeasureError("the connection was lost.")
            return super().start(runner, threads)

    def connect(address):
        phone = Phone()
        phone.name = f"phone:{address}"
        if phone.name in lost:
            raise MeasureError("It is offline.")
        return nullcontext(phone)

    monkeypatch.setitem(KINDS, "phone", DeviceKind("phone:N", connect))
    monkeypatch.setattr("fairlap.suites.benches.attached_devices", lambda: ["phone:1", "phone:2"])
    result = api.suite(write_suite(QUICK + 'models = "mlp.pte"\ndevices = "Pixel 8"', zoo, "mlp.pte"))
    [case] = result.cases
    assert result.exit_code == 0 and {case.device, *lost} == {"phone:1", "phone:2"}


def test_a_dry_run_lists_the_matrix_and_measures_nothing(fairlap, zoo):
    text = 'models = ["*.pte", "mlp.pte"]\nbaseline = "mlp.pte"\nthreads = [1, 2]\ninputs = [["ones"], ["zeros"]]'
    suite = write_suite(text, zoo, "mlp.pte", "mlp_retrained.pte")
    plan = fairlap("suite", suite, "--dry-run", "--json").json
    assert len(plan["cases"]) == 8 and plan["time"] == 80e9
    assert plan["cases"][-1]["label"] == "mlp_retrained.pte, zeros, 2 threads on local"
    assert "8 cases: about 80 s" in fairlap("suite", suite, "--dry-run").stdout
    assert "8 cases: about 16 s" in fairlap("suite", suite, "--dry-run", "--time", 2).stdout
    assert not Path(".fairlap").exists()


def test_what_ran_on_another_machine_or_on_a_runtime_of_its_own_is_not_resumed(fairlap, zoo, monkeypatch):
    text = f'{QUICK}models = "mlp.pte"\n[[cases]]\nseed = 1\n[[cases]]\nruntime = "{sys.prefix}"'
    suite = write_suite(text, zoo, "mlp.pte")
    monkeypatch.setattr(Journal, "closing", lambda self: sys.exit())  # Interrupted at the last moment.
    fairlap("suite", suite)
    assert not any(case.failure for path in unfinished() for case in store.load(path).header.cases)
    assert [case.resumed for case in api.plan_suite(suite).cases] == [True, False] and len(unfinished()) == 2
    monkeypatch.setattr(Local, "describe", lambda self: Device(name="local", identity="another"))
    assert not any(case.resumed for case in api.plan_suite(suite).cases)


def test_ctrl_c_leaves_no_runner_and_only_what_is_unchanged_resumes(fairlap, zoo):
    text = 'threads = 1\ntime = 0.05\n[[cases]]\nmodels = ["a.pte", "b.pte"]\n'
    text += '[[cases]]\nmodels = "c.pte"\ninputs = "x.npy"\n'
    copies = [("mlp.pte", f"{name}.pte") for name in "abcde"]
    text += '[[cases]]\nmodels = "d.pte"\nseed = 1\n[[cases]]\nmodels = "e.pte"\ntime = 600'
    suite = write_suite(text, zoo, *copies)
    np.save("nightly/x.npy", np.ones((1, 16), np.float32))
    with closing(Processes()) as processes:
        client = processes.start("suite", suite)
        until(lambda: len(unfinished()) == 4)
        assert "already running" in fairlap("suite", suite).stderr
        running = until(lambda: runners(client))
        client.send_signal(signal.SIGINT)
        assert client.wait(10) == 130 and ended(*running)
    assert not any(case.resumed for case in api.plan_suite(suite, fresh=True).cases)
    shutil.copy(zoo / "mlp_retrained.pte", "nightly/b.pte")
    np.save("nightly/x.npy", np.zeros((1, 16), np.float32))
    suite.write_text(text.replace("seed = 1", "seed = 2").replace("600", "0.05"))
    result = api.suite(suite)
    assert [outcome.resumed for outcome in result.outcomes] == [True, False, False, False, False]
    assert len(list(Path(".fairlap").rglob("*.fairlap"))) == 5 and not unfinished()


def test_ctrl_c_ends_a_suite_that_waits_for_the_lock_or_a_hung_runner(fairlap, zoo):
    suite = write_suite('models = "mlp.pte"\nthreads = 1\ntime = 600', zoo, "mlp.pte")
    with closing(Processes()) as processes:
        with Local().exclusive(print):
            client = processes.start("suite", suite)
            assert any("Waiting for another" in line for line in client.stderr)
            client.send_signal(signal.SIGINT)
            assert client.wait(10) == 130
        client = processes.start("suite", suite)
        [hung] = until(
            lambda: [runner for runner in runners(client) if not ended(runner) and runner.cpu_times().user > 1]
        )
        hung.suspend()
        client.send_signal(signal.SIGINT)
        assert client.wait(10) == 130 and ended(hung)


def test_a_file_that_changes_during_the_suite_fails_its_case(fairlap, zoo):
    suite = write_suite(QUICK + 'models = ["a.pte", "b.pte", "c.pte"]', zoo, *(("mlp.pte", f"{n}.pte") for n in "abc"))
    result = api.suite(suite, progress=lambda doing, done: done == 0 and shutil.copy(zoo / "cnn.pte", "nightly/c.pte"))
    assert result.outcomes[2].reasons == ["c.pte changed while the suite ran. Run the suite again."]


@pytest.mark.parametrize("name", ["mlp.pte", "samples/1.npy"])
def test_so_does_one_that_changes_between_its_launches(fairlap, zoo, monkeypatch, name):
    suite = write_suite(QUICK + 'models = "mlp.pte"\ninputs = "samples"', zoo, "mlp.pte")
    Path("nightly/samples").mkdir()
    for number in range(2):
        np.save(f"nightly/samples/{number}.npy", np.ones((1, 16), np.float32))

    def watch(self, watch=Local.watch):
        with Path("nightly", name).open("ab") as stream:
            stream.write(b"0")
        return watch(self)

    monkeypatch.setattr(Local, "watch", watch)
    assert api.suite(suite).outcomes[0].reasons == [f"{name} changed while the suite ran. Run the suite again."]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[[cases]]\nmodel = 'mlp.pte'", "cases[1].model is not a key. The nearest is models."),
        ("[[case]]\nmodels = 'mlp.pte'", "The nearest is cases."),
        ("[cases]\nmodels = 'mlp.pte'", "double brackets"),
        ("time = 1", "models is missing"),
        ("models = []", "models is []"),
        ("models = mlp.pte", "line 1"),
        ("models = '*.onnx'", "*.onnx matches no file"),
        ("models = 'nightly/mlp.pte'", "Paths are relative to"),
        ("models = " + "[" * 5000, "not valid TOML"),
        ("M\nbudgets.memory = '200 MB'", "budgets.memory is not a budget. The nearest is peak_memory."),
        ("M\nbudgets.latency = 30", 'such as "30 ms"'),
        ("M\nbudgets.latency = '1,5 ms'", 'such as "30 ms"'),
        ("M\nbudgets.latency = '30 MB'", 'such as "30 ms"'),
        ("M\nlatency = '30 ms'", "budgets are a table"),
        ("M\ngate = 0.05", 'such as "5%"'),
        ("M\ngate = '5%'", "no baseline"),
        ("M\nbaseline = 'old/{name}'", "baseline: old/mlp.pte is not a file"),
        ("M\nthreads = [1, true]", "threads is [1, True]"),
        ("M\ntime = nan", "time is nan"),
        ("M\ninputs = 'x.npy'", "x.npy is neither a file"),
        ("M\ninputs = [['ones'], ['zeros']]\nexpect = 'ones'", "one set of outputs for each"),
        ("M\ndevices = 'locl'", "nothing offers locl. The nearest is local"),
        ("M\ndevices = 'adb:*'", "nothing offers adb:*"),
        ("M\ncommand = 'compare'", "Give 'run', 'eval', 'llm' or 'profile'."),
        ("M\nnew_tokens = 4", "new_tokens is not an option of the command of any case"),
        ("M\n[[cases]]\ncommand = 'llm'\nmethod = 'forward'", "cases[1].method is not an option of `llm`"),
        ("M\ncommand = 'llm'\nprompt_file = 'story.txt'", "prompt_file: story.txt is not a file"),
        ("M\ncommand = 'profile'\ntrace = 'trace.json'", "trace names a file to write"),
        ("M\ndevice = 'local'", "The nearest is devices."),
        ("M\naccelerator = ['cpu', 'gpu']", "several runtimes or accelerators need a baseline"),
        ("M\nruntime = 'a'\nruntimes = 'b'", "runtimes is given twice"),
        ("M\ncommand = 'llm'\nbudgets.decode_rate = 30", 'such as "30/s"'),
        ("M\ntme = 1\nthread = 1", "The nearest is time.\n  thread is not a key"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_in_the_file_is_named_before_anything_runs(fairlap, zoo, text, said):
    suite = write_suite(text.replace("M\n", "models = 'mlp.pte'\n") + "\n", zoo, "mlp.pte")
    outcome = fairlap("suite", suite)
    assert outcome.exit_code == 2 and said in outcome.stderr and str(suite) in outcome.stderr
    assert not Path(".fairlap").exists()


def test_a_file_reads_the_same_however_it_is_typed_and_saved(tmp_path):
    plain = 'models = ["a"]\ntime = 120\ngate = "5%"\nbudgets = {latency = "30 ms", peak_memory = "200 MB"}\n'
    typed = "\ufeffmodels = 'a'\r\ntime = '2 min'\r\ngate = '5 %'\r\n"
    typed += "[budgets]\r\nlatency = '30000µs'\r\npeak_memory = '.2gb'"
    for name, text in (("plain", plain), ("typed", typed)):
        (tmp_path / name).write_bytes(text.encode())
    assert read_suite(tmp_path / "plain") == read_suite(tmp_path / "typed")


VALUES = st.sampled_from(
    ["1", "-1", "0.5", "inf", "true", "'5%'", "'0.5'", "'3 ms'", "'a'", "''", "[]", "{}", "1979-05-27"]
)


@given(
    st.dictionaries(
        st.sampled_from(
            [*OPTIONS, "models", "baseline", "devices", "command", "runtime", "budgets", "cases", "budgets.latency"]
        ),
        st.recursive(VALUES, lambda inner: st.lists(inner, max_size=2).map(lambda some: f"[{', '.join(some)}]")),
        max_size=3,
    )
)
def test_any_value_of_any_key_is_read_or_refused_by_name(tmp_path_factory, keys):
    path = tmp_path_factory.getbasetemp() / "any.toml"
    path.write_text("".join(f"{key} = {value}\n" for key, value in ({"models": "'a'"} | keys).items()))
    try:
        assert read_suite(path)[0].models
    except api.InputError as error:
        assert any(key.partition(".")[0] in str(error) for key in keys) or "not valid TOML" in str(error)


def test_junit_never_overwrites_another_file(fairlap, zoo):
    suite = write_suite('models = "mlp.pte"', zoo, "mlp.pte")
    assert fairlap("suite", suite, "--junit", suite).exit_code == 2 and suite.read_text() == 'models = "mlp.pte"'
