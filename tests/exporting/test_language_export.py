"""Quantized language models: their rounding, their text and their check, and whole exports in the real runtime."""

import json
from pathlib import Path
from statistics import fmean

import msgspec
import pytest
from conftest import TESTS, Outcome, exported

from fairlap.errors import InputError
from fairlap.exporting.document import ExportResult
from fairlap.exporting.job import ExportJob
from fairlap.spec.values import SHARE
from fairlap.tuning.language import LADDER

torch = pytest.importorskip("torch")
from checkpoints import WORDS, language_model, tokenizer  # noqa: E402

from fairlap.runners.export import llama, text_model, text_scores  # noqa: E402
from fairlap.runners.export.rounding import round_calibrated, round_nearest  # noqa: E402
from fairlap.runners.export.text_balance import balance, observe, set_weight  # noqa: E402
from fairlap.runners.export.text_chunks import Chunks, read_chunks, sample_chunks  # noqa: E402
from fairlap.runners.export.text_variants import TextVariants  # noqa: E402

pytestmark = pytest.mark.export


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def exports():
    here, package = Path(__file__).parent, TESTS.parent / "src" / "fairlap"
    code = sorted(path for folder in ("runners/export", "exporting") for path in package.glob(f"{folder}/*.py"))
    return exported(here / "language_exports.py", here / "checkpoints.py", *code)


def outcome(exports, label):
    return Outcome(**json.loads((exports / f"{label}.json").read_text()))


def job(**options):
    return ExportJob(kind="hub", source="tiny", stem="tiny", **options)


def random_chunks():
    tokens = torch.randint(288, (20, 32), generator=torch.Generator().manual_seed(0))
    return Chunks(tokens[:16], tokens[16:])


def variants_of(model):
    return TextVariants(model, random_chunks(), lambda event: None)


def simulated_kl(variants, job):
    scores = text_scores.simulated_scores(variants.quantized(job), variants.chunks.held_out)
    return text_scores.kl_divergence(variants.float_scores, scores)


def test_calibrated_rounding_is_gptq_as_published():
    """The oracle takes the inverse afresh for each column, as Optimal Brain Quantization does."""
    torch.manual_seed(0)
    weight, inputs = torch.randn(8, 96), torch.randn(500, 96) @ (torch.randn(96, 96) * torch.logspace(0, -2, 96)).T
    moments = inputs.T @ inputs / 500
    rounded = round_calibrated(weight, moments)
    damped = moments.double() + 0.01 * moments.diagonal().mean() * torch.eye(96)
    left, order = weight.double(), moments.diagonal().argsort(descending=True)
    levels = torch.zeros(8, 96)
    for place, column in enumerate(order):
        scale, rest = rounded.scale[:, column // 32], order[place:]
        levels[:, column] = (left[:, column] / scale).round().clamp(-8, 7)
        inverse = damped[rest][:, rest].inverse()[0]
        left[:, rest] -= torch.outer(left[:, column] - levels[:, column] * scale, inverse / inverse[0])
    assert torch.equal(rounded.qdata, levels.to(torch.int8))
    assert torch.equal(rounded.scale, rounded.scale.bfloat16().float())  # As XNNPACK stores them.
    calibrated, nearest = (
        (inputs @ (each.dequantize() - weight).T).norm() for each in (rounded, round_nearest(weight, 4))
    )
    assert calibrated < 0.7 * nearest


def test_dead_inputs_and_weights_round_to_something():
    weight = torch.cat([torch.zeros(1, 32), torch.ones(1, 32)])
    for rounded in (round_calibrated(weight, torch.zeros(32, 32)), round_nearest(weight, 8)):
        assert (rounded.scale > 0).all()  # XNNPACK refuses any other.
        torch.testing.assert_close(rounded.dequantize(), weight, atol=0.01, rtol=0)


@pytest.mark.parametrize(
    ("family", "changes"), [("Llama", {"tie_word_embeddings": True, "mlp_bias": True}), ("Qwen3", {})]
)
def test_balancing_leaves_the_logits_alone(family, changes):
    model, tokens = language_model(family, **changes), random_chunks().calibration[:2]
    for weight in model.parameters():
        weight.add_(torch.randn_like(weight) / 10)
    before, weight = model(tokens).logits, model.lm_head.weight
    balance(model, observe(model, tokens))
    assert not torch.allclose(model.lm_head.weight, weight, rtol=0.01)
    torch.testing.assert_close(model(tokens).logits, before, atol=1e-4, rtol=1e-4)


def test_8_bits_go_to_the_modules_that_4_would_hurt_most():
    """The oracle rounds one module at a time."""
    model, chunks = language_model(num_hidden_layers=2), random_chunks().calibration
    bits, exact = variants_of(model).bits(job(int8_share=0.2)), text_scores.simulated_scores(model, chunks)
    harm = {4: [], 8: []}
    for name in filter(lambda name: "layers" in name, bits):
        module = model.get_submodule(name)
        weight = module.weight
        set_weight(module, round_nearest(weight, 4).dequantize())
        lost = text_scores.kl_divergence(exact, text_scores.simulated_scores(model, chunks))
        harm[bits[name]].append(lost / weight.numel())
        set_weight(module, weight)
    assert max(harm[8]) > max(harm[4]) and fmean(harm[8]) > 2 * fmean(harm[4])


def test_a_width_that_groups_do_not_divide_gets_8_bits():
    variants = variants_of(language_model(intermediate_size=100))
    assert variants.bits(job(int8_share=0))["model.layers.0.mlp.down_proj"] == 8
    assert 0 < simulated_kl(variants, job(int8_share=0)) < 0.05


def test_each_rung_of_the_ladder_is_closer_to_float():
    variants = variants_of(language_model(num_hidden_layers=2))
    jobs = (job(quantize=each.quantize, int8_share=each.int8_share and SHARE("", each.int8_share)) for each in LADDER)
    found = [simulated_kl(variants, each) for each in jobs]
    assert found == sorted(set(found), reverse=True)


def test_sampled_text_is_the_models_own_and_the_same_each_time():
    model = language_model(initializer_range=0.3, max_position_embeddings=48)
    chunks, again = (sample_chunks(model, tokenizer(), 32) for _ in range(2))
    assert torch.equal(chunks.calibration, again.calibration) and chunks.held_out.shape == (8, 32)
    assert len(torch.cat([chunks.calibration[:, :32], chunks.held_out]).unique(dim=0)) == 40
    # Only text drawn from a model surprises it as much as its entropy says.
    scores = text_scores.simulated_scores(model, chunks.calibration)
    entropy = -(scores.exp() * scores).sum(1).mean()
    assert text_scores.perplexity(scores, chunks.calibration) == pytest.approx(float(entropy.exp()), rel=0.15)


def test_scores_are_those_of_transformers_and_pytorch():
    model, other, chunks = language_model(), language_model(initializer_range=0.2), random_chunks().held_out
    scores, others = (text_scores.simulated_scores(each, chunks) for each in (model, other))
    labels = chunks.clone()
    labels[:, :17] = -100
    assert text_scores.perplexity(scores, chunks) == pytest.approx(float(model(chunks, labels=labels).loss.exp()), 1e-4)
    expected = torch.nn.functional.kl_div(others, scores, reduction="batchmean", log_target=True)
    assert text_scores.kl_divergence(scores, others) == pytest.approx(float(expected), 1e-4)
    torch.testing.assert_close(text_scores.decoded_scores(llama.Rebuilt(model, 32), chunks), scores)


@pytest.mark.parametrize(
    ("chunks", "limit", "split"), [(2, None, (1, 1)), (10, None, (8, 2)), (30, None, (16, 4)), (30, 3, (3, 4))]
)
def test_given_text_is_split_with_no_chunk_in_both(tmp_path, chunks, limit, split):
    config, words = language_model(max_position_embeddings=16).config, tokenizer()
    tokens = words.encode(" ".join(f"{number} {WORDS.split()[number % 16]}" for number in range(300)))[
        : chunks * 16 + 5
    ]
    (tmp_path / "text.txt").write_text(words.decode(tokens))
    found = read_chunks(job(calibration=[str(tmp_path / "text.txt")], limit=limit), config, words, 16)
    assert (len(found.calibration), len(found.held_out)) == split
    assert torch.cat([found.calibration, found.held_out]).flatten().tolist() == tokens[: sum(split) * 16]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"calibration": ["short.txt"]}, "has 2 tokens, and a language model needs 1,024"),
        ({"calibration": ["numbers.npy"]}, "holds tensors.*Give --data a text"),
        ({"calibration": ["short.txt"], "limit": 129}, "at most 128 chunks"),
        ({"calibration": ["short.txt"], "quantize": "none"}, "Only static int8 is calibrated, or a quantized language"),
        ({"keep_int8": ["down_proj"]}, "--keep-int8 'down_proj' names no module.*model.layers.0.mlp.down_proj"),
        ({"keep_float": ["lm_head"], "delegate": False}, "no use for --keep-float"),
        ({"int8_share": 0.0, "quantize": "int8-dynamic"}, "no use for --int8-share"),
    ],
)
def test_wrong_options_are_refused_before_the_slow_steps(tmp_path, monkeypatch, options, cause):
    import numpy as np

    monkeypatch.chdir(tmp_path)
    (model := language_model()).save_pretrained("tiny")
    tokenizer().save_pretrained("tiny")
    Path("short.txt").write_text("the the")
    np.save("numbers.npy", np.zeros((4, 3)))
    with pytest.raises(InputError, match=cause):
        text_model.export(job(**options), model.config, lambda event: None)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--int8-share", "101%"], "over 100%"),
        (["--int8-share", "half"], "Give a percentage"),
        (["--keep-int8", "lm_head", "--quantize", "int8"], "no use for --keep-int8"),
    ],
)
def test_wrong_options_are_refused_before_loading(fairlap, arguments, cause):
    done = fairlap("export", "owner/model", "-o", "out", *arguments)
    assert done.exit_code == 2 and cause in done.stderr


def test_a_mixed_export_is_judged_on_the_users_text(exports):
    done = outcome(exports, "mixed")
    report, quality = done.json, done.json["quality"]
    assert report["model"] == "out/mixed-8da4w-share0-mixed.pte" and done.warnings == []
    assert report["int8_modules"] == ["lm_head", "model.layers.0.mlp.up_proj"]
    assert (report["calibration_samples"], quality["text"], quality["tokens"]) == (2, "data", 4 * 31)
    assert quality["kl_divergence"] == pytest.approx(quality["simulated_kl_divergence"], rel=0.05)
    assert b"embedding_byte" not in (exports / report["model"]).read_bytes()
    shown = str(msgspec.convert(report, ExportResult))
    assert "Perplexity" in shown and "KL divergence" in shown and " dB" not in shown


def test_a_ruined_model_is_written_with_a_warning(exports):
    done = outcome(exports, "ruined")
    assert (done.exit_code, done.warnings) == (0, ["quantization-hurt"])
    assert "KL divergence" in done.json["warnings"][0]["message"]
    assert b"embedding_byte" in (exports / done.json["model"]).read_bytes()


def test_a_program_that_is_not_its_simulation_is_refused(exports):
    done = outcome(exports, "wrong")
    assert done.exit_code == 2 and "rounding the activations accounts for" in done.stderr
    assert not list(exports.glob("out/wrong*"))


def test_a_float_export_gives_the_originals_logits(exports):
    report = outcome(exports, "float").json
    assert "quality" not in report and report["outputs"][0]["sqnr_db"] > 100
