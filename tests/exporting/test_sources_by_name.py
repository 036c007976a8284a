"""What `export` made of a Whisper, a sound classifier and a module, in the real runtime."""

import json
from pathlib import Path

import pytest
from conftest import exported, strict_json

import fairlap as api
from fairlap.errors import InputError
from fairlap.exporting.command import job_for
from fairlap.exporting.decoding import decode, join_parts
from fairlap.exporting.publishing import publish_together

torch = pytest.importorskip("torch")
import transformers  # noqa: E402
from sounds_and_pairs import tone  # noqa: E402

pytestmark = pytest.mark.export
HERE, PACKAGE = Path(__file__).parent, Path(api.__file__).parent


@pytest.fixture(scope="module")
def folder():
    names = "attention", "simplify", "audio", "caller", "encoder_decoder", "parts", "hub"
    code = [PACKAGE / "runners" / "export" / f"{name}.py" for name in names] + [PACKAGE / "exporting" / "decoding.py"]
    return exported(HERE / "sources_by_name.py", HERE / "sounds_and_pairs.py", *code)


def pair(folder):
    return [folder / "out" / f"whisper-{part}.pte" for part in ("encoder", "decoder")]


def test_a_greedy_decode_in_the_runtime_gives_transformers_tokens(folder):
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder / "whisper")
    features = transformers.AutoFeatureExtractor.from_pretrained(folder / "whisper")(tone(200), return_tensors="pt")
    # Whisper's own generate() adds a prompt, and suppresses some tokens.
    [wanted] = transformers.GenerationMixin.generate(model, **features, max_new_tokens=6, do_sample=False).tolist()
    assert len(set(wanted)) > 3 and decode(*pair(folder), wanted[0], 6) == wanted


def test_the_report_has_both_parts_and_says_how_to_profile_each(folder):
    report, shown = strict_json((folder / "whisper.json").read_text()), (folder / "whisper.txt").read_text()
    assert (report["decoded_tokens"], report["same_tokens"]) == (7, 7)
    assert report["decoder"]["inputs"][:3] == ["int64[1, 1]", "int64[1]", "float32[1, 2, 12, 8]"]
    assert all(f"fairlap profile out/{model.name}" in shown for model in pair(folder))


def test_other_tokens_than_pytorchs_are_refused(folder):
    report = type("Report", (), {"quantize": None})
    with pytest.raises(InputError, match=r"where PyTorch decodes \[0, 999\]"):
        join_parts("whisper", [report, report], pair(folder), [0, 999], strict=True)


def test_a_users_file_in_the_decoders_way_keeps_the_encoder_out_too(folder, tmp_path):
    staged = [tmp_path / model.stem / model.name for model in pair(folder)]
    for model in staged:
        model.parent.mkdir()
        for file in (folder / "out").glob(f"{model.stem}.*"):
            (model.parent / file.name).write_bytes(file.read_bytes())
    (tmp_path / "whisper-decoder.preprocessing.json").write_text("mine")
    with pytest.raises(InputError, match=r"whisper-decoder\.preprocessing\.json"):
        publish_together(staged, tmp_path)
    assert not list(tmp_path.glob("*.pte"))


def test_one_part_is_named_after_a_colon():
    job = job_for("openai/whisper-tiny:decoder")
    assert (job.source, job.part, job.file_for("int8")) == (
        "openai/whisper-tiny",
        "decoder",
        "whisper-tiny-decoder-int8.pte",
    )
    with pytest.raises(InputError, match="does not exist"):
        job_for("openai/whisper-tiny:encoder:decoder")


def test_sounds_go_to_an_encoder_and_not_to_its_decoder(fairlap, folder):
    encoder, decoder = (fairlap("run", model, "--data", folder / "sounds", "--time", "0.1") for model in pair(folder))
    assert (encoder.exit_code, decoder.exit_code) == (0, 2) and "takes the encoder's outputs" in decoder.stderr


def test_a_sound_classifier_is_scored_as_transformers_scores_it(fairlap, folder):
    assert (
        json.loads((folder / "wav2vec2.json").read_text())["inputs"][0] == "float32[1, 12000]"
    )  # Its example's length.
    model = transformers.AutoModelForAudioClassification.from_pretrained(folder / "wav2vec2")
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder / "wav2vec2")
    logits = model(**extractor([tone(200), tone(300), tone(3000)], return_tensors="pt")).logits
    right = (logits.argmax(1) == torch.tensor([0, 0, 1])).float().mean().item()
    case = fairlap("eval", folder / "out" / "wav2vec2.pte", "--data", folder / "sounds", "--json").case
    assert case["metrics"]["accuracy"]["value"] == pytest.approx(right)


def test_a_module_of_main_is_exported_with_its_masked_rows_right(folder):
    report = strict_json((folder / "module.json").read_text())
    assert (report["model"], report["outputs"][0]["result"]) == ("out/Attending.pte", "pass")
    assert json.loads((folder / "out" / "Attending.preprocessing.json").read_text())["inputs"] == ["rows", "mask"]


def test_tensors_are_an_example_only_for_a_module(tmp_path):
    with pytest.raises(InputError, match="example is a path, unless"):
        api.export("some/name", tmp_path, example=torch.ones(1))
    with pytest.raises(InputError, match="can't be a function"):
        api.export(lambda: None, tmp_path)


def test_a_decoders_profile_names_its_modules_inside_and_outside_the_delegates(fairlap, folder):
    done = fairlap("profile", pair(folder)[1], "--time", "0.1", "--json")
    assert "no-modules" not in done.warnings
    ends = {(each["op"], each.get("module", "").rpartition(".")[2]) for each in done.case["operators"]}
    assert {("linear", "proj_out"), ("native_layer_norm", "final_layer_norm"), ("index_put", "self_attn")} <= ends
    assert {name for op, name in ends if op == "embedding"} == {"embed_tokens"}
