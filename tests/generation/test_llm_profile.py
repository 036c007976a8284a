"""`profile` and `run` on a language model, whose custom operators need the Python worker."""

import numpy as np
import pytest
from conformance import play, prepare
from safetensors.numpy import load_file

from fairlap.formats.companions import companion
from fairlap.profiling.steps import split_steps
from fairlap.runtimes.target import Target
from fairlap.spec.options import Spec

pytestmark = pytest.mark.llm


def test_prefill_and_decode_are_profiled_apart(tiny_llama, fairlap, monkeypatch):
    monkeypatch.setattr("fairlap.measure.rounds.MIN_ROUNDS", 1)  # Each launch imports torch.
    outcome = fairlap("profile", tiny_llama, "--prompt-tokens", 48, "--threads", 1, "--time", 0.1, "--json")
    assert outcome.exit_code == 0, outcome.stderr
    prefill, decode = outcome.json["cases"]
    assert (prefill["label"], decode["label"]) == (f"{tiny_llama.name}, prefill", f"{tiny_llama.name}, decode")
    assert [each["shape"] for each in prefill["inputs"]["timed"]] == [[1, 48], [1]]
    assert [each["source"] for each in decode["inputs"]["timed"]] == ["integers:0,288@1x1", "full:48@1"]
    for case in (prefill, decode):
        assert case["runtime"]["runner"] == "python" and case["metrics"]["latency"]["value"] > 0
        assert any("sdpa" in operator.get("op", "") for operator in case["operators"])
        assert any(".mlp" in operator.get("module", "") for operator in case["operators"])
        assert not any("metadata_hook" in operator.get("module", "") for operator in case["operators"])
        assert 0 < sum(operator["share"] for operator in case["operators"]) <= 1


def test_the_worker_computes_what_pytorch_does(tiny_llama, tmp_path):
    runner, given = prepare(Target(tiny_llama)), load_file(companion(tiny_llama, "inputs"))
    commands = [("setup", {"threads": 1, **runner.setup}), ("load", runner.load)]
    for index, values in given.items():
        (tmp_path / index).write_bytes(values.tobytes())
        commands.append(("input", {"index": index, "dtype": "int64", "shape": values.shape, "file": tmp_path / index}))
    commands += [("run", {"count": 3}), ("overhead", {}), ("outputs", {"prefix": tmp_path / "out"})]
    ran, overhead, _ = play(runner, commands)[-3:]
    assert len(ran["samples"]) == 3 and overhead["time"] > 0
    expected = load_file(companion(tiny_llama, "expected"))["0"].ravel()
    assert np.corrcoef(np.fromfile(tmp_path / "out0", np.float32), expected)[0, 1] > 0.9  # Its weights have 4 bits.


def test_own_inputs_and_other_models_stay_one_step(tiny_llama):
    own_inputs = Spec(command="profile", models=(tiny_llama,), inputs=("ones", "zeros"))
    for spec in (own_inputs, Spec(command="profile", models=(tiny_llama.with_name("cnn.pte"),))):
        assert split_steps(spec) == {"": spec}


def test_steps_that_cannot_be_taken(tiny_llama, fairlap):
    outcome = fairlap("profile", tiny_llama, "--prompt-tokens", 64)
    assert outcome.exit_code == 2 and "takes at most 63" in outcome.stderr
    outcome = fairlap("profile", tiny_llama.with_name("cnn.pte"), "--prompt-tokens", 8)
    assert outcome.exit_code == 2 and "not a text model" in outcome.stderr


def test_a_missing_kernel_is_named(tiny_llama, fairlap, tmp_path):
    (tmp_path / "m.pte").write_bytes(tiny_llama.read_bytes().replace(b"llama::custom_sdpa", b"llama::absent_sdpa"))
    outcome = fairlap("profile", "m.pte", "--input", "ones", "--input", "zeros")
    assert outcome.exit_code == 2 and "no kernel for llama::absent_sdpa" in outcome.stderr
