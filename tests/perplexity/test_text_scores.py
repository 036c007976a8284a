"""A language model's scores, on each real runtime, against transformers' own loss for the same weights."""

import math
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import exported
from language_models import prose, write_gguf
from scipy import special
from tokenizers import Tokenizer

import fairlap as api
from fairlap.benchmark.reporting import build_report
from fairlap.formats.companions import companion
from fairlap.record import store
from fairlap.record.observations import Criteria
from fairlap.suites.file import read_suite

pytestmark = pytest.mark.llm


@pytest.fixture(autouse=True)
def text(fairlap, tmp_path, monkeypatch):
    monkeypatch.setattr("fairlap.measure.rounds.MIN_ROUNDS", 2)
    (tmp_path / "text.txt").write_text(prose(900))


@pytest.fixture(scope="module")
def rounded(tiny_checkpoint, tmp_path_factory):
    return write_gguf(tiny_checkpoint, tmp_path_factory.mktemp("gguf") / "q4.gguf", "Q4_0")


@pytest.fixture(scope="module")
def official(tiny_checkpoint):
    """Gives the perplexity of the second halves of the first chunks."""
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_checkpoint)
    tokens = transformers.AutoTokenizer.from_pretrained(tiny_checkpoint)(prose(900)).input_ids

    def perplexity(chunks, length, start=None):
        ids = torch.tensor([*([] if start is None else [start]), *tokens][: chunks * length]).reshape(chunks, length)
        if start is not None:
            ids[:, 0] = start
        labels = ids.clone()
        labels[:, : length // 2 + 1] = -100
        return math.exp(model(ids, labels=labels).loss.item())

    return perplexity


def scores(outcome):
    assert outcome.json
    return [{name: each["value"] for name, each in case["metrics"].items()} for case in outcome.json["cases"]]


def evaluate(fairlap, *arguments):
    return fairlap("eval", *arguments, "--data", "text.txt", "--threads", 1, "--json")


def test_every_runtime_against_the_float_reference(
    tiny_checkpoint, tiny_gguf, tiny_genai, tiny_llama, rounded, official, fairlap
):
    models = tiny_checkpoint, tiny_gguf, tiny_genai, tiny_llama, rounded
    outcome = evaluate(fairlap, *models, "--limit", 5, "--max-kl", 0.001, "--save", "r")
    reference, *floats, pte, q4 = scores(outcome)
    assert outcome.case["quality"]["chunk_tokens"] == 64, "the context of the .pte"
    assert reference["perplexity"] == pytest.approx(official(5, 64), rel=1e-5) and "decode_rate" not in reference
    for same in floats:
        assert same["perplexity"] == pytest.approx(reference["perplexity"], rel=1e-3)
        assert same["kl_divergence"] < 1e-5 and same["top_token_agreement"] > 0.98
    for changed in (pte, q4):  # Scores for the wrong place would diverge by over 0.5.
        assert 0.003 < changed["kl_divergence_median"] < changed["kl_divergence_p99"] < 0.2
    gate = {check["new"]: (check["check"], check["result"]) for check in outcome.json["gate"]}
    assert list(gate.values()) == [("kl_divergence", result) for result in ("pass", "pass", "fail", "fail")]
    assert outcome.exit_code == 1 and outcome.json["ranking"]["best"] in ("tiny.gguf", "genai")
    bases = {(each["metric"], each["base"]) for each in outcome.json["comparisons"] if each["new"] == "q4.gguf"}
    assert {base for metric, base in bases if metric in ("perplexity", "kl_divergence")} == {"tiny-llama"}
    assert ("decode_rate", "tiny.gguf") in bases

    assert fairlap("report", "r", "--json").json == outcome.json
    assert fairlap("compare", "r", "--max-kl", 1).exit_code == 0
    fairlap("report", "r", "--html", "page.html")
    assert "KL divergence against decode rate" in Path("page.html").read_text()

    # The reference has no speed. That must neither hold up a gate on the others, nor make one pass on nothing.
    for sides in (["r"], ["r", "r"]):
        checks = {check["check"] for check in fairlap("compare", *sides, "--gate", "5%", "--json").json["gate"]}
        assert "decode_rate" in checks and "speed" not in checks
    record = store.load(Path("r"))
    record.header.cases, record.header.criteria = record.header.cases[:2], Criteria(gate=0.05)
    assert [(check.check, check.result) for check in build_report(record).gate] == [("speed", "undecided")]


def test_chunks_of_512_tokens_and_a_start_token(tiny_checkpoint, tiny_gguf, official, fairlap, tmp_path):
    starting = write_gguf(tiny_checkpoint, tmp_path / "bos.gguf", more=lambda writer: writer.add_add_bos_token(True))
    outcome = evaluate(fairlap, starting, tiny_gguf, "--limit", 3)
    assert scores(outcome)[0]["perplexity"] == pytest.approx(official(3, 512, start=0), rel=1e-3)
    assert scores(outcome)[1]["kl_divergence"] == 0 and "tokenizers-differ" in outcome.warnings
    alone = api.llm(tiny_gguf, data="text.txt", limit=2, prompt_tokens=4, time=0.1).cases[0]
    assert alone.metrics["perplexity"].value == pytest.approx(official(2, 512), rel=1e-3)
    assert alone.quality.score == "perplexity" and "kl_divergence" not in alone.metrics


def test_models_that_do_not_fit_together_get_the_same_scores(tiny_gguf, rounded, fairlap, monkeypatch):
    together = scores(evaluate(fairlap, tiny_gguf, rounded, "--limit", 2))
    monkeypatch.setattr("fairlap.devices.local.Local.free_memory", lambda self: 1)
    apart = scores(evaluate(fairlap, tiny_gguf, rounded, rounded, "--limit", 2))
    assert apart[0]["perplexity"] == together[0]["perplexity"]
    assert apart[1]["kl_divergence"] == apart[2]["kl_divergence"] == together[1]["kl_divergence"]


def test_gates(tiny_gguf, rounded, fairlap):
    outcome = evaluate(fairlap, rounded, tiny_gguf, "--max-kl", 1, "--save", "r")  # Random weights gain by rounding.
    kl, change = outcome.case["metrics"]["kl_divergence"], outcome.json["comparisons"][1]
    assert outcome.exit_code == 0 and change["metric"] == "perplexity"
    codes = [fairlap("compare", "r", "--max-kl", kl[end] * by).exit_code for end, by in (("low", 0.99), ("value", 1))]
    assert codes == [1, 4]
    worst = change["high"] / scores(outcome)[0]["perplexity"]
    assert [fairlap("compare", "r", "--max-drop", f"{100 * worst * by:f}%").exit_code for by in (1.01, 0.99)] == [0, 4]
    one = evaluate(fairlap, tiny_gguf, rounded, "--max-kl", 1, "--limit", 1)
    assert one.exit_code == 4 and "no interval from one chunk" in one.json["gate"][0]["reason"]


def test_two_records_share_a_perplexity_and_no_divergence(tiny_gguf, rounded, fairlap):
    first, second = (scores(evaluate(fairlap, m, "--save", name))[0] for m, name in ((tiny_gguf, "a"), (rounded, "b")))
    outcome = fairlap("compare", "a", "b", "--max-kl", 1, "--json")
    assert outcome.json["comparisons"][0]["difference"] == pytest.approx(second["perplexity"] - first["perplexity"])
    assert outcome.exit_code == 4 and "both models in one" in outcome.json["gate"][0]["reason"]
    assert "Measure the model with `fairlap llm --save`" in fairlap("compare", "a", rounded).stderr


def test_history_keeps_divergences_from_two_models_apart(tiny_gguf, rounded, fairlap, tmp_path):
    for place, first in enumerate((tiny_gguf, shutil.copy(rounded, tmp_path / "copy.gguf"))):
        evaluate(fairlap, first, rounded, "--limit", 2, "--save", f"{place}.fairlap")
    lines = [line for line in fairlap("history", ".", "--json").json["lines"] if line["name"] == "q4.gguf"]
    assert sorted(line["samples"] for line in lines) == [f"2 of text.txt against {n}.gguf" for n in ("copy", "tiny")]


def wider(tensors):
    return {name: np.vstack([each, each[:2]]) if len(each) == 288 else each for name, each in tensors.items()}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"tokens": lambda tokens: [*tokens, "<a>", "<b>"], "weights": wider}, "has 290 tokens, and that of"),
        ({"tokens": lambda tokens: tokens[:2] + tokens[:1:-1]}, "as large as that of tiny.gguf, with other tokens"),
    ],
)
def test_another_vocabulary_gets_no_divergence(tiny_checkpoint, tiny_gguf, fairlap, tmp_path, changes, cause):
    other = write_gguf(tiny_checkpoint, tmp_path / "other.gguf", **changes)
    outcome = evaluate(fairlap, tiny_gguf, other, "--limit", 2, "--max-kl", 1)
    assert all("perplexity" in each and "kl_divergence" not in each for each in scores(outcome))
    assert cause in next(each for each in outcome.json["warnings"] if each["code"] == "vocabularies-differ")["message"]
    same_tokens = "weights" in changes
    assert outcome.exit_code == 4 and (outcome.json["comparisons"][0]["metric"] == "perplexity") == same_tokens
    assert outcome.json["ranking"].get("score") == ("perplexity" if same_tokens else None)


def test_no_other_score_takes_the_gate_on_agreement(tiny_checkpoint, tiny_gguf, rounded, fairlap, tmp_path):
    other = write_gguf(tiny_checkpoint, tmp_path / "o.gguf", tokens=lambda each: [*each, "<a>", "<b>"], weights=wider)
    outcome = evaluate(fairlap, tiny_gguf, rounded, other, "--metric", "top_token_agreement", "--max-drop", "10%")
    found = [(check["check"], check["result"]) for check in outcome.json["gate"]]
    assert found == [("top_token_agreement", "fail"), ("measured", "undecided")]
    assert outcome.exit_code == 2 and "has no top_token_agreement" in outcome.case["error"]


def test_a_model_that_gives_nan_does_not_pass(tiny_checkpoint, tiny_gguf, fairlap, tmp_path):
    def spoiled(tensors):
        tensors["output.weight"][7] = np.nan
        return tensors

    outcome = evaluate(
        fairlap, tiny_gguf, write_gguf(tiny_checkpoint, tmp_path / "m.gguf", weights=spoiled), "--max-kl", 1
    )
    assert outcome.exit_code == 3 and "NaN or infinity in chunk 1" in outcome.case["error"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("short.txt", b"the ferry left", r"short.txt has \d tokens, which is less than one chunk of 512"),
        ("wide.txt", prose(900).encode("utf-16"), "not UTF-8"),
        ("rows.jsonl", b'{"text": "the ferry"}', "is a table"),
        ("long.txt", b"a " * 2_000_001, "over the limit of 4,000,000 characters"),
    ],
    ids=["short", "UTF-16", "table", "long"],
)
def test_a_text_that_cannot_be_scored(tiny_gguf, fairlap, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    outcome = fairlap("eval", tiny_gguf, "--data", name)
    assert outcome.exit_code == 2 and re.search(cause, outcome.stderr) and "Round" not in outcome.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("gguf", "--label", "x"), "no use for --label"),
        (("gguf", "--metric", "accuracy"), "choose from perplexity"),
        (("gguf", "--max-kl", 1), "nothing to compare with"),
        (("gguf", "checkpoint"), "as the first model of"),
        (("checkpoint", "gguf", "--gate", "5%"), "is not timed"),
        (("checkpoint", "--runtime", "a", "--runtime", "b", "--max-kl", 1), "give a model after it"),
        (("checkpoint", "gguf", "gguf", *("--runtime", "absent") * 2), "absent"),
        (("gguf", "--metric", "top_token_agreement"), "Give two"),
        (("absent/m.gguf", "gguf"), "does not exist. Check the path"),
    ],
)
def test_a_wrong_request(tiny_gguf, tiny_checkpoint, fairlap, arguments, cause):
    outcome = evaluate(fairlap, *({"gguf": tiny_gguf, "checkpoint": tiny_checkpoint}.get(a, a) for a in arguments))
    assert outcome.exit_code == 2 and cause in outcome.stderr


def test_the_samples_of_other_cases_are_no_text(tmp_path):
    cases = '[[cases]]\ncommand = "eval"\n[[cases]]\ncommand = "llm"\n[[cases]]\ncommand = "llm"\ndata = "a.txt"'
    (tmp_path / "s.toml").write_text(f'models = "m.pte"\ndata = "rows.csv"\nlimit = 5\n{cases}')
    found = [(table.spec.data, table.spec.limit) for table in read_suite(tmp_path / "s.toml")]
    assert found == [("rows.csv", 5), (None, None), ("a.txt", 5)]


def test_a_pte_with_the_logits_of_every_token(tiny_llama, fairlap):
    """Its scores are a token's row plus a position's, and it reads 24 tokens at once."""
    folder, tokenizer = exported(Path(__file__).with_name("full_logits.py")), companion(tiny_llama, "tokenizer")
    [found] = scores(evaluate(fairlap, folder / "m.pte", "--tokenizer", tokenizer, "--limit", 3))
    ids = np.reshape(Tokenizer.from_file(str(tokenizer)).encode(prose(900)).ids[: 3 * 64], (3, 64))
    tables = np.load(folder / "tables.npz")
    logs = special.log_softmax(tables["tokens"][ids] + tables["positions"], axis=-1)[:, 32:-1]
    assert found["perplexity"] == pytest.approx(np.exp(-np.take_along_axis(logs, ids[:, 33:, None], -1).mean()), 1e-5)


def test_a_suite_takes_folders_and_files(tiny_gguf, tiny_genai, rounded, fairlap, tmp_path):
    shutil.copytree(tiny_genai, tmp_path / "models" / "genai")
    shutil.copy(rounded, tmp_path / "models")
    lines = ['command = "llm"', f'baseline = "{tiny_gguf}"', 'models = "models/*"', 'data = "text.txt"', "limit = 4"]
    (tmp_path / "s.toml").write_text("\n".join([*lines, "max_kl = 0.001", "depth = 8", "new_tokens = 3", "time = 0.1"]))
    found = {check["new"]: check["result"] for check in fairlap("suite", "s.toml", "--json").json["gate"]}
    assert found == {"models/genai, llm, depth 8 on local": "pass", "models/q4.gguf, llm, depth 8 on local": "fail"}
