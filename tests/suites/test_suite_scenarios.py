"""A suite runs every scenario, with the options that its command has."""

import shutil
import sys
from pathlib import Path

import pytest
from suites import results, with_tokenizer, write_suite

import fairlap as api
from fairlap.spec.keywords import KEYWORDS
from fairlap.spec.options import OPTIONS
from fairlap.suites.file import read_suite
from fairlap.suites.journal import Journal
from fairlap.suites.tasks import make_tasks

QUICK = "time = 0.05\nthreads = 1\n"


def test_a_model_is_run_profiled_and_sustained_in_one_suite(fairlap, zoo):
    text = f"""{QUICK}
        models = "mlp.pte"
        [[cases]]
        seed = 1
        [[cases]]
        command = "profile"
        [[cases]]
        command = "profile"
        models = "new.pte"
        baseline = "mlp.pte"
        [[cases]]
        sustain = true
        time = 0.3
    """
    suite = write_suite(text, zoo, "mlp.pte", ("mlp.pte", "new.pte"))
    outcome = fairlap("suite", suite, "--json", "--html", "out.html")
    labels = ["mlp.pte", "mlp.pte, profile", "new.pte, profile", "mlp.pte, sustained"]
    assert list(results(outcome)) == [f"{label}, 1 thread on local" for label in labels]
    assert list(results(outcome).values()) == ["measured", "measured", "pass", "measured"]
    cases = outcome.json["cases"]
    assert ["operators" in case for case in cases] == [False, True, True, True, False]
    assert ["sustained" in case for case in cases] == [False, False, False, False, True]
    assert [each["new"] for each in outcome.json["changes"]] == [cases[3]["label"]]
    assert "Operators" in Path("out.html").read_text()


def test_a_sustained_case_is_planned_at_its_own_length(fairlap, zoo):
    assert api.plan_suite(write_suite('models = "mlp.pte"\nsustain = true', zoo, "mlp.pte")).time == 300e9


@pytest.mark.llm
def test_text_generation_is_swept_and_compared(fairlap, tiny_llama, monkeypatch):
    monkeypatch.setattr("fairlap.measure.rounds.MIN_ROUNDS", 1)
    text = f"""{QUICK}
        command = "llm"
        models = "m.pte"
        new_tokens = 4
        [[cases]]
        prompt_tokens = [4, 8]
        [[cases]]
        baseline = "m.pte"
    """
    result = api.suite(write_suite(text, tiny_llama.parent, *with_tokenizer(tiny_llama, "m")))
    assert [(each.label, each.result) for each in result.outcomes] == [
        (f"m.pte, llm, {words} on local", "measured")
        for words in ("4 prompt tokens, 1 thread", "8 prompt tokens, 1 thread", "1 thread")
    ]
    assert [case.settings["prompt_tokens"] for case in result.cases[:2]] == [4, 8]
    assert "decode_rate" in {each.metric for each in result.comparisons} and "Decode" in result.to_markdown()


@pytest.mark.llm
def test_a_budget_on_a_rate_is_a_lower_limit(fairlap, tiny_llama):
    text = f'{QUICK}command = "llm"\nmodels = "m.pte"\nnew_tokens = 4\nbudgets.decode_rate = "1000000000/s"'
    result = api.suite(write_suite(text, tiny_llama.parent, *with_tokenizer(tiny_llama, "m")))
    assert result.exit_code == 1 and "is at most" in result.outcomes[0].reasons[0]


@pytest.mark.llm
def test_each_step_of_a_language_model_s_profile_is_judged_and_resumed(fairlap, tiny_llama, monkeypatch):
    monkeypatch.setattr("fairlap.measure.rounds.MIN_ROUNDS", 1)  # Each launch imports torch.
    text = f'{QUICK}command = "profile"\nmodels = "m.pte"\nbudgets.file_size = "1 B"'
    suite = write_suite(text, tiny_llama.parent, (tiny_llama.name, "m.pte"))
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "closing", lambda self: sys.exit())  # Interrupted at the last moment.
        fairlap("suite", suite)
    result = api.suite(suite)
    assert [(each.label, each.result, each.resumed, len(each.reasons)) for each in result.outcomes] == [
        (f"m.pte, profile, 1 thread on local, {step}", "fail", True, 1) for step in ("prefill", "decode")
    ]
    assert all(case.operators for case in result.cases) and 'tests="2" failures="2"' in result.to_junit()


def test_a_default_applies_only_to_the_commands_that_take_it(tmp_path):
    text = 'models = "a"\ninputs = "ones"\nnew_tokens = 4\n[[cases]]\ncommand = "run"\n[[cases]]\ncommand = "llm"'
    (tmp_path / "s.toml").write_text(text)
    run, llm = read_suite(tmp_path / "s.toml")
    assert (run.inputs, run.spec.new_tokens, llm.inputs, llm.spec.new_tokens) == ([("ones",)], None, (), 4)


@pytest.mark.parametrize("name", [name for name, option in OPTIONS.items() if option.files == "read"])
def test_each_option_s_file_is_found_beside_the_suite_and_hashed(fairlap, zoo, name):
    command = next(command for command in ("run", "eval", "llm", "profile") if name in KEYWORDS[command])
    text = f'command = "{command}"\nmodels = "split.pte"\n{name} = "given.aar"'
    suite = write_suite(text, zoo, "split.pte")
    shutil.copy(zoo / "split.ptd", "nightly/given.aar")
    [task] = make_tasks(suite, read_suite(suite), lambda asked: [asked])
    path = str(Path("nightly/given.aar").absolute())
    assert path in str(getattr(task.spec, name)) and task.names[path] == "given.aar"


@pytest.mark.parametrize(("command", "taken"), [("run", False), ("profile", True)])
def test_a_profile_takes_along_the_etrecord_beside_its_model(fairlap, zoo, command, taken):
    suite = write_suite(f'command = "{command}"\nmodels = "mlp.pte"', zoo, "mlp.pte")
    Path("nightly/mlp.etrecord").write_text("names")
    [task] = make_tasks(suite, read_suite(suite), lambda asked: [asked])
    assert ("mlp.etrecord" in task.names.values()) == taken
