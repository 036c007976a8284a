"""`fairlap llm` on the real llama.cpp and ONNX Runtime GenAI, with the tiny Llama that ExecuTorch's tests use."""

import json
import re
import shutil
from contextlib import closing
from dataclasses import replace
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from conformance import play
from language_models import write_gguf

from fairlap.devices.local import Local
from fairlap.errors import InputError
from fairlap.platforms import HERE
from fairlap.protocol import Conversation, Generated, Ready, Timed
from fairlap.record import store
from fairlap.runtimes import describe_text_model, find_tokenizer, text_runner_for
from fairlap.runtimes.llama_cpp.build import Described, find_build, runtime_of
from fairlap.runtimes.target import Target
from fairlap.runtimes.workers import installed_version

pytestmark = pytest.mark.llm
QUICK = ("--threads", "1", "--time", "0.1")


@pytest.fixture(autouse=True)
def one_round(monkeypatch):
    monkeypatch.setattr("fairlap.measure.rounds.MIN_ROUNDS", 2)


def runner_of(model):
    return text_runner_for(Target(model), describe_text_model(model), find_tokenizer(model, None))


def values(case):
    return {name: metric["value"] for name, metric in case["metrics"].items()}


def test_three_runtimes_do_the_same_work(tiny_gguf, tiny_genai, tiny_llama, fairlap):
    lengths = ("--prompt-tokens", 9, "--new-tokens", 12, "--depth", 20)
    outcome = fairlap("llm", tiny_gguf, tiny_genai, tiny_llama, *lengths, "--json", *QUICK)
    assert outcome.exit_code == 0
    cases = outcome.json["cases"]
    assert [case["runtime"]["name"] for case in cases] == ["llama.cpp", "ONNX Runtime GenAI", "ExecuTorch"]
    for case in cases:
        assert (values(case)["prompt_tokens"], values(case)["decoded_tokens"], case["threads"]) == (9, 11, 1)
        assert case["inputs"]["sha256"] == cases[0]["inputs"]["sha256"] and case["settings"]["depth"] == 20
        assert [token["context"] for token in case["generation"]["tokens"]] == list(range(29, 41))
    compared = {(each["new"], each["metric"]) for each in outcome.json["comparisons"] if "verdict" in each}
    assert {("genai", "decode_rate"), (tiny_llama.name, "prefill_rate"), ("genai", "model_memory")} <= compared
    assert all(metric != "peak_memory" for _, metric in compared), "it holds each runtime's own libraries"


@pytest.mark.parametrize("model", ["tiny_gguf", "tiny_genai", "tiny_llama"])
def test_earlier_tokens_are_in_the_context(model, request):
    """So the text goes on as it does after one long prompt, and otherwise than after the short one."""
    runner, device = runner_of(request.getfixturevalue(model)), Local()
    with closing(device.start(runner, 1)) as channel:
        talk = Conversation(runner, channel, device.platform.stage, 120)
        assert talk.greet().abilities == ["generate", "steady", "depth", "logits"]
        talk.ask("", Ready, "setup", {"threads": 1, **runner.setup})
        talk.ask("", Timed, "load", runner.load)
        earlier, prompt, asked = "the children counted the lights", " along the", {"tokens": 6, "temperature": 0}
        whole, deep, short, again = (
            talk.ask("", Generated, "generate", asked | texts)
            for texts in (
                {"prompt": earlier + prompt},
                {"prompt": prompt, "earlier": earlier},
                *[{"prompt": prompt}] * 2,
            )
        )
        hot = [talk.ask("", Generated, "generate", {"prompt": prompt, "tokens": 30, "temperature": 1}) for _ in "ab"]
    assert whole.pieces == deep.pieces != short.pieces == again.pieces
    assert deep.stats["prompt_tokens"] == short.stats["prompt_tokens"] < whole.stats["prompt_tokens"]
    assert hot[0].pieces != hot[1].pieces and len(hot[0].times) == len(hot[1].pieces) == 30


def test_filling_the_context_is_in_no_total_of_a_pte():
    """The figures are a real model's, since a tiny one takes under a tick."""
    from fairlap.runners.python.executorch_text import _joined

    filling = {"aggregate_model_execution_time_ms": 4610, "inference_end_ms": 4618}
    text = {"aggregate_model_execution_time_ms": 5176, "inference_end_ms": 5191, "prompt_tokens": 41}
    found = _joined([text | {"generated_tokens": 3}], filling)
    assert found == text | {"aggregate_model_execution_time_ms": 566, "generated_tokens": 3}


def test_a_gguf_has_its_rates_from_the_runtimes_counters(tiny_gguf, fairlap):
    case = fairlap("llm", tiny_gguf, "--prompt-tokens", 1, "--new-tokens", 9, "--save", "r", "--json", *QUICK).case
    record = store.load(Path("r"))
    [kept] = record.header.cases
    stats = dict(zip(kept.generation.fields, record.array(kept.generation.statistics).T, strict=True))
    assert stats["prompt_eval_ns"].min() > 0 and stats["eval_ns"].min() > 0
    decoding = stats["eval_ns"] + stats["sampling_ns"] - stats["first_sampling_ns"]
    assert record.array(kept.series["decode_rate"].samples) == pytest.approx(8e9 / decoding)
    gaps = record.array(kept.series["token_latency"].samples).reshape(-1, 8).sum(axis=1)
    assert (decoding <= gaps + 8000).all(), "the counters are whole µs, within the worker's own clock"
    assert case["runtime"]["features"] and "unused_features" not in case["runtime"]


def test_no_token_ends_a_gguf(tiny_checkpoint, fairlap, tmp_path):
    """Without an output layer every score is 0, so it writes token 0, which here ends a text."""
    model = write_gguf(
        tiny_checkpoint,
        tmp_path / "m.gguf",
        weights=lambda tensors: tensors | {"output.weight": np.zeros_like(tensors["output.weight"])},
        more=lambda writer: writer.add_eot_token_id(0),
    )
    assert fairlap("llm", model, "--new-tokens", 5, "--json", *QUICK).case["generation"]["text"] == "<s>" * 5


def test_a_sweep_of_depths(tiny_gguf, fairlap):
    outcome = fairlap("llm", tiny_gguf, "--depth", "300,0", "--new-tokens", 3, "--save", "r", "--json", *QUICK)
    found = {
        case["label"]: (case["settings"].get("depth"), values(case)["prompt_tokens"]) for case in outcome.json["cases"]
    }
    assert found == {"tiny.gguf, depth 0": (None, 128), "tiny.gguf, depth 300": (300, 128)}
    assert "As the context fills" in fairlap("report", "r").stdout


def test_a_prompt_of_unlike_length_on_two_tokenizers(tiny_checkpoint, tiny_gguf, fairlap, tmp_path):
    other = write_gguf(tiny_checkpoint, tmp_path / "b.gguf", more=lambda writer: writer.add_token_merges(["t h"]))
    outcome = fairlap("llm", tiny_gguf, other, "--prompt", "the ferry left", "--new-tokens", 2, "--json", *QUICK)
    assert "prompts-differ" in outcome.warnings


def test_a_build_is_named_by_its_folder(tiny_gguf, fairlap, tmp_path):
    shutil.copytree(Path(find_spec("llama_cpp").origin).parent / "lib", tmp_path / "own" / "build" / "bin")
    assert fairlap("llm", tiny_gguf, "--runtime", "own", "--new-tokens", 2, *QUICK).exit_code == 0
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "libllama.so").write_bytes(b"no library")
    refused = fairlap("llm", tiny_gguf, "--runtime", "broken")
    assert refused.exit_code == 2 and "in broken can't be loaded" in refused.stderr


@pytest.mark.parametrize("module", ["torch", "onnxruntime", "onnxruntime_genai"])
def test_a_version_is_not_that_of_a_wheel_with_a_longer_name(module):
    assert installed_version(None, HERE, module, module, "") == version(module)


def described(system, flags):
    return Described(folder="", version="1", sha256="0" * 64, system=system, cpu_flags=flags.split())


def test_features_against_the_cpus():
    found = runtime_of(described("CUDA : ARCHS = 890 | CPU : NEON = 1 | REPACK = 1 | ", "fp asimd asimddp i8mm"))
    assert (found.features, found.unused_features) == (["CUDA", "NEON", "REPACK"], ["DOTPROD", "MATMUL_INT8"])
    assert not runtime_of(described("CPU : AVX512_VNNI = 1 | ", "avx_vnni avx512_vnni")).unused_features
    assert not runtime_of(described("CPU : DOTPROD = 1 | ", "")).unused_features, "macOS has no such list"
    with pytest.raises(InputError, match=r"built for another CPU\. It uses AVX512,"):
        runtime_of(described("CPU : AVX2 = 1 | AVX512 = 1 | ", "avx2"))


def test_a_build_without_the_cpus_features_gets_a_warning(tiny_gguf, fairlap, monkeypatch):
    plain = replace(find_build(Target(tiny_gguf)), runtime=runtime_of(described("CPU : SSE3 = 1 | ", "sse3 avx2")))
    monkeypatch.setattr("fairlap.runtimes.llama_cpp.find_build", lambda target: plain)
    outcome = fairlap("llm", tiny_gguf, "--new-tokens", 2, "--json", *QUICK)
    found = {each["code"]: each["message"] for each in outcome.json["warnings"]}
    assert "built without AVX2, which the CPU has" in found["cpu-features-unused"]


def split(writer):
    writer.add_uint16("split.count", 3)
    writer.add_uint16("split.no", 1)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"architecture": "llama99"}, "lacked the model's architecture, 'llama99'. Upgrade"),
        ({"more": lambda writer: writer.add_tokenizer_pre("new")}, "lacked the model's tokenizer, 'new'"),
        ({"more": split}, "part 2 of a GGUF that is split into 3.* --merge m-00001-of-00003.gguf"),
        ({"more": lambda writer: writer.add_type("adapter")}, "its type is 'adapter'"),
        ({"more": lambda writer: writer.add_causal_attention(False)}, "it makes embeddings"),
        ({"weights": lambda tensors: dict(list(tensors.items())[:-1])}, "(?s)rejected the model.*output_norm"),
    ],
)
def test_a_gguf_that_cannot_write(tiny_checkpoint, fairlap, tmp_path, changes, cause):
    outcome = fairlap("llm", write_gguf(tiny_checkpoint, tmp_path / "m-00002-of-00003.gguf", **changes))
    assert outcome.exit_code == 2 and re.search(cause, outcome.stderr)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--depth", 500, "--prompt-tokens", 10, "--new-tokens", 4), "Give at most --depth 498"),
        (("--depth", 8, "--energy"), "--energy would count the filling"),
        (("--tokenizer", "a.json"), "holds its own tokenizer"),
        (("--accelerator", "gpu"), "every backend that it was built with"),
        (("--load-mode", "read"), "maps its file"),
    ],
)
def test_a_wrong_request(tiny_gguf, fairlap, arguments, cause):
    outcome = fairlap("llm", tiny_gguf, *arguments)
    assert outcome.exit_code == 2 and cause in outcome.stderr


def configured(**changes):
    def change(folder):
        config = json.loads((folder / "genai_config.json").read_text())
        config["model"] |= changes
        (folder / "genai_config.json").write_text(json.dumps(config))

    return change


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "model.onnx.data").unlink(), "model.onnx.data, which is not beside it"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "has no tokenizer.json"),
        (lambda folder: (folder / "genai_config.json").write_text('{"model": {'), "cut short"),
        (configured(decoder={"filename": "../model.onnx"}), "outside its folder"),
        (configured(vision={"filename": "vision.onnx"}), "several graphs"),
        (configured(type="llama99"), "(?s)rejected the model.*llama99"),
    ],
)
def test_a_folder_that_cannot_write(tiny_genai, fairlap, tmp_path, damage, cause):
    damage(shutil.copytree(tiny_genai, tmp_path / "m"))
    outcome = fairlap("llm", "m")
    assert outcome.exit_code == 2 and re.search(cause, outcome.stderr)


def test_a_folders_own_search_changes_nothing(tiny_genai, fairlap, tmp_path):
    file = shutil.copytree(tiny_genai, tmp_path / "m") / "genai_config.json"
    config = json.loads(file.read_text())
    config["search"] |= {"batch_size": 2, "no_repeat_ngram_size": 1}
    file.write_text(json.dumps(config))
    plain, own = fairlap("llm", tiny_genai, "m", "--json", *QUICK).json["cases"]
    assert own["generation"]["text"] == plain["generation"]["text"]


def test_compare_takes_a_folder_for_a_model(tiny_genai, fairlap):
    assert "Measure it with `fairlap llm`" in fairlap("compare", tiny_genai, tiny_genai).stderr


def test_the_worker_survives_commands_out_of_order(tiny_gguf):
    runner, generate = runner_of(tiny_gguf), ("generate", {"prompt": "the", "tokens": 2, "temperature": 0})
    setup, load = ("setup", runner.setup), ("load", runner.load)
    beyond = ("logits", {"tokens": (1, 288), "first": 0, "file": "unwritten"})
    refused = ["error" in answer for answer in play(runner, [generate, load, setup, load, load, beyond, generate])[1:]]
    assert refused == [True, True, False, False, True, True, False]


def test_the_operators_of_a_gguf(tiny_gguf, fairlap):
    outcome = fairlap("profile", tiny_gguf, "--prompt-tokens", 16, "--json", *QUICK)
    for case, tokens in zip(outcome.json["cases"], (16, 1), strict=True):
        products = {each["module"]: each["operations"] for each in case["operators"] if each["op"] == "MUL_MAT"}
        assert products["blk.0.attn_k"] == 2 * tokens * 64 * 32 and products["output"] == 2 * 64 * 288
        assert all(each["time"] > 0 for each in case["operators"])
        assert {each["module"] for each in case["operators"] if each["op"] == "ROPE"} == {"blk.0"}
