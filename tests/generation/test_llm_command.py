"""`fairlap llm` on ExecuTorch's real text runner, with a tiny Llama."""

import json
import os
import re
import shutil
import struct
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conformance import play
from tokenizers import Tokenizer, models, pre_tokenizers

from fairlap.devices.local import Local
from fairlap.errors import InputError
from fairlap.formats.companions import companion
from fairlap.formats.flatbuffer import FlatTable
from fairlap.generation.prompts import exact_prompt
from fairlap.generation.workload import fit_new_tokens
from fairlap.protocol import Conversation, Counted, Generated, Ready, Timed
from fairlap.record import store
from fairlap.runtimes.executorch.formats import pte
from fairlap.runtimes.executorch.text import describe_text_model, prepare_text
from fairlap.runtimes.target import Target

pytestmark = pytest.mark.llm
QUICK = ("--threads", "1", "--time", "0.1")
CONTEXT, VOCABULARY = 64, 288


def altered(model, path, *replacements):
    """A copy of the model and its tokenizer, with some bytes changed."""
    data = model.read_bytes()
    for old, new in replacements:
        assert old in data and len(old) == len(new)
        data = data.replace(old, new)
    path.write_bytes(data)
    shutil.copy(companion(model, "tokenizer"), companion(path, "tokenizer"))
    return path


def ending_at(token, model, path):
    """A copy whose texts end at this token."""
    data = bytearray(model.read_bytes())
    plan = next(plan for plan in FlatTable.root(data).tables(1) if plan.text(0) == "get_eos_ids")
    struct.pack_into("<q", data, plan.tables(2)[0].required(1)._field(0), token)
    altered(model, path).write_bytes(data)
    return path


@pytest.fixture(scope="module")
def endless(tiny_llama, tmp_path_factory):
    """Random weights choose the end of the text now and then."""
    return ending_at(VOCABULARY, tiny_llama, tmp_path_factory.mktemp("llm") / "endless.pte")


def silenced(model, path):
    """Without an embedding every score is 0, so it writes token 0, which here ends a text."""
    plan = next(plan for plan in pte.read_program(model).plans if plan.name == "forward")
    table = next(v.data for v in plan.values if isinstance(v, pte.PteTensor) and v.data and v.shape == (VOCABULARY, 64))
    embedding = model.read_bytes()[table.offset : table.offset + table.size]
    return ending_at(0, altered(model, path.with_stem("zeros"), (embedding, bytes(table.size))), path)


def runner_of(model):
    return prepare_text(Target(model), describe_text_model(model), companion(model, "tokenizer"))


@pytest.fixture(scope="module")
def worker(endless):
    runner, device = runner_of(endless), Local()
    with closing(device.start(runner, 1)) as channel:
        talk = Conversation(runner, channel, device.platform.stage, 120)
        assert talk.greet().abilities == ["generate", "steady", "depth", "logits"]
        talk.ask("", Ready, "setup", {"threads": 1})
        talk.ask("", Timed, "load", {**runner.load, "verify": True})
        yield talk, channel


def test_one_model_and_its_record(endless, fairlap):
    outcome = fairlap("llm", endless, "--prompt-tokens", 20, "--new-tokens", 40, "--save", "r", "--json", *QUICK)
    assert outcome.exit_code == 0
    metrics, generation = outcome.case["metrics"], outcome.case["generation"]
    assert (metrics["prompt_tokens"]["value"], metrics["decoded_tokens"]["value"]) == (20, 39)
    timed = ("time_to_first_token", "prefill_rate", "decode_rate", "token_latency", "load_time", "tokenizer_load_time")
    for name in timed:
        assert 0 < metrics[name]["low"] <= metrics[name]["value"] <= metrics[name]["high"]
    assert metrics["token_latency"]["count"] == 39 * generation["generations"]
    assert metrics["token_latency"]["value"] <= metrics["token_latency_p99"]["value"]
    assert 0 < metrics["model_memory"]["value"] < metrics["base_memory"]["value"] < metrics["peak_memory"]["value"]
    assert 0 < metrics["steady_memory"]["value"] <= metrics["model_memory"]["value"]
    assert outcome.case["settings"]["weight_cache"]
    assert [token["context"] for token in generation["tokens"]] == list(range(20, 60))
    assert "".join(token["text"] for token in generation["tokens"]) == generation["text"]

    assert fairlap("report", "r", "--json").json == outcome.json
    shown = " ".join(fairlap("report", "r").stdout.split())
    assert re.search(r"\d+ MB of the \d+ MB peak is the worker's own Python and libraries", shown)

    record = store.load(Path("r"))
    kept = record.header.cases[0].generation
    columns = dict(zip(kept.fields, record.array(kept.statistics).T, strict=True))
    assert {"token_encode_end_ms", "model_execution_start_ms", "SCALING_FACTOR_UNITS_PER_SECOND"} < set(columns)
    assert columns["generated_tokens"].tolist() == [39] * generation["generations"]
    assert (np.diff(columns["inference_start_ms"]) >= 0).all()


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's /proc")
def test_no_user_gets_the_weights_locked(worker):
    """Any user may lock a file this small, so this fails for all of them if the bindings get their way."""
    assert re.search(r"VmLck:\s+0 kB", Path(f"/proc/{worker[1].pid}/status").read_text())


def test_the_text_runner_cannot_be_told_to_read_its_file(endless, fairlap):
    refused = fairlap("llm", endless, "--load-mode", "read", *QUICK)
    assert refused.exit_code == 2 and "always maps its file" in " ".join(refused.stderr.split())


def test_the_worker_gives_the_statistics_that_the_runner_prints(worker):
    talk, channel = worker
    asked = {"prompt": "the ferry left", "tokens": 40, "temperature": 0}
    first, second, _ = (talk.ask("", Generated, "generate", asked) for _ in range(3))
    printed = [json.loads(line) for line in re.findall(r"PyTorchObserver (\{.*\})", channel.log())]
    official = [{name: value for name, value in each.items() if not name.endswith("_per_sec")} for each in printed]
    assert any(each.items() <= second.stats.items() for each in official)
    assert len(second.times) == len(second.pieces) == second.stats["generated_tokens"] + 1 == 40
    assert first.pieces == second.pieces, "each generation starts afresh"


def test_a_token_may_hold_part_of_a_character(worker):
    """The official bindings raise UnicodeDecodeError on one. Random weights write many."""
    asked = {"prompt": "the children counted", "tokens": 50, "temperature": 1}
    pieces = worker[0].ask("", Generated, "generate", asked).pieces
    assert len(pieces) == 50 and any(len(piece) == 1 and piece[0] > 127 for piece in pieces)


def test_exact_prompts_by_another_tokenizers_count(worker, tiny_llama):
    lengths = [1, 2, 3, 7, 31, 63, 5000]
    prompts = [
        exact_prompt(lambda text: worker[0].ask("", Counted, "count", {"text": text}).tokens, length)
        for length in lengths
    ]
    tokenizer = Tokenizer.from_file(str(companion(tiny_llama, "tokenizer")))
    assert [len(tokenizer.encode(prompt).ids) for prompt in prompts] == lengths


def test_a_prompt_file_is_utf8_in_any_locale(tiny_llama, tmp_path):
    text = "café " * 20
    (tmp_path / "prompt.txt").write_bytes(text.encode())
    command = [sys.executable, "-m", "fairlap", "llm", tiny_llama, "--prompt-file", "prompt.txt"]
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | locale, capture_output=True, check=False)
    tokens = len(Tokenizer.from_file(str(companion(tiny_llama, "tokenizer"))).encode(text).ids)
    assert done.returncode == 2 and not (tmp_path / ".fairlap").exists()
    assert re.search(f"The prompt has {tokens} tokens, and .* takes at most 63", done.stderr.decode())


def test_the_worker_survives_commands_out_of_order(tiny_llama):
    runner, generate = runner_of(tiny_llama), ("generate", {"prompt": "the", "tokens": 2, "temperature": 0})
    setup, load = ("setup", {"threads": 1}), ("load", runner.load)
    commands = [
        generate,
        load,
        ("setup", {"threads": 0}),
        setup,
        load,
        load,
        setup,
        ("count", {"text": "the"}),
        generate,
    ]
    refused = ["error" in answer for answer in play(runner, commands)[1:]]
    assert refused == [True, True, True, False, False, True, True, True, False]


def test_a_text_goes_on_past_its_end(endless, fairlap, tmp_path, monkeypatch):
    monkeypatch.setattr("fairlap.measure.rounds.MIN_ROUNDS", 1)  # Each launch imports torch.
    short = silenced(endless, tmp_path / "short.pte")
    (tmp_path / "prompt.txt").write_bytes("\ufeffthe ferry\r\nleft".encode())
    outcome = fairlap("llm", endless, short, "--prompt-file", "prompt.txt", "--json", *QUICK)
    base, new = outcome.json["cases"]
    prompt = len(Tokenizer.from_file(str(companion(short, "tokenizer"))).encode("the ferry\nleft").ids)
    assert base["metrics"]["prompt_tokens"]["value"] == prompt
    assert base["metrics"]["decoded_tokens"]["value"] == CONTEXT - prompt - 1, "by default, all that there is room for"
    assert new["metrics"]["decoded_tokens"]["value"] == CONTEXT - prompt - 1 and "ended-early" not in outcome.warnings
    assert new["generation"]["parting"]["token"] == 1 and new["generation"]["text"] == "<s>" * (CONTEXT - prompt)
    assert outcome.exit_code == 0
    assert "the ferry" not in json.dumps(outcome.json)


def wide_tokenizer(pre_tokenizer=None):
    tokenizer = Tokenizer(models.BPE({f"w{number}": number for number in range(1000)}, []))
    tokenizer.pre_tokenizer = pre_tokenizer
    return tokenizer.to_str().encode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (wide_tokenizer(), "it has 1,000 tokens, and the model has 288"),
        (wide_tokenizer(pre_tokenizers.Metaspace()), "a Metaspace step, which ExecuTorch lacks"),
        (b'{"model_max_length": 2048, "tokenizer_class": "GPT2Tokenizer"}', "not to be a tokenizer that ExecuTorch"),
        (bytes(range(255, 0, -1)) * 50, "not to be a tokenizer that ExecuTorch"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
    ids=["another model's", "Mistral's", "settings", "junk", "pointer"],
)
def test_a_wrong_tokenizer(tiny_llama, fairlap, tmp_path, content, cause):
    (tmp_path / "tokenizer.json").write_bytes(content)
    outcome = fairlap("llm", tiny_llama, "--tokenizer", tmp_path)
    assert outcome.exit_code == 2 and cause in outcome.stderr and "tokenizer.json" in outcome.stderr


def test_a_missing_tokenizer(tiny_llama, fairlap, tmp_path):
    shutil.copy(tiny_llama, "m.pte")
    (tmp_path / "tokenizer.model").touch()
    outcome = fairlap("llm", "m.pte")
    assert outcome.exit_code == 2 and "--tokenizer. Beside the model: tokenizer.model" in outcome.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--prompt-tokens", "8,64"), "has 64 tokens, and .* takes at most 63"),
        (("--prompt-tokens", 60, "--new-tokens", 5), "don't fit the context .* Give --new-tokens 4"),
        (("--prompt", ""), "--prompt is empty"),
        (("--prompt", "caf\udce9"), "not UTF-8"),
        (("--prompt", "a", "--prompt-tokens", 4), "Use one of them"),
        (("--prompt-file", "utf16.txt"), "utf16.txt is not UTF-8"),
        (("--prompt-file", "absent.txt"), "absent.txt: No such file"),
        (("--tokenizer", "."), "folder with no tokenizer.json"),
        (("--gate", "5%"), "Give a second model"),
        (("--tokenizer", "a", "--tokenizer", "b"), "Give one, or one for each"),
    ],
)
def test_a_wrong_request(tiny_llama, fairlap, tmp_path, arguments, cause):
    (tmp_path / "utf16.txt").write_text("the ferry", encoding="utf-16-le")
    outcome = fairlap("llm", tiny_llama, *arguments)
    assert outcome.exit_code == 2 and re.search(cause, outcome.stderr)
    assert not (tmp_path / ".fairlap").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"get_max_seq_len", b"get_max_seq_lem", "has no method get_max_seq_len"),
        (b"llama::custom_sdpa", b"llama::absent_sdpa", "no kernel for llama::absent_sdpa"),
        (b"XnnpackBackend", b"MissingBackend", "no backend MissingBackend"),
    ],
)
def test_a_model_that_the_runner_cannot_use(tiny_llama, fairlap, tmp_path, old, new, cause):
    outcome = fairlap("llm", altered(tiny_llama, tmp_path / "m.pte", (old, new)))
    assert outcome.exit_code == 2 and cause in outcome.stderr and "Generation failed" not in outcome.stderr


def test_a_model_that_is_not_for_text(tiny_llama, fairlap):
    outcome = fairlap("llm", tiny_llama.with_name("cnn.pte"), "--tokenizer", companion(tiny_llama, "tokenizer"))
    assert outcome.exit_code == 2 and "is not a text model: it takes float32[" in outcome.stderr
    outcome = fairlap("llm", tiny_llama.parents[1] / "tiny-llama")
    assert outcome.exit_code == 2 and "export it first" in outcome.stderr


def test_a_prompt_that_fits_the_context_but_not_one_step(tiny_llama):
    """export_llm declares one token more than its input takes, so the runner can't cut a prompt into chunks."""
    model = replace(describe_text_model(tiny_llama), longest_prompt=15)
    with pytest.raises(InputError, match=r"at most 15 .* larger max_seq_length"):
        fit_new_tokens(model, 16, None)
