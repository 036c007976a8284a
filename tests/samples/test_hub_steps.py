"""fairlap's own preprocessing, against that of transformers."""

import json

import numpy as np
import pytest
from sample_kit import Image, slot

from fairlap.errors import InputError
from fairlap.samples.hub import BY_MODEL_TYPE, PROCESSORS, describe_hub_model
from fairlap.samples.notes import SampleNotes
from fairlap.samples.pictures import prepare_picture
from fairlap.samples.sounds import prepare_sound
from fairlap.samples.texts import TextEncoder

transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.export
PICTURES = [
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size, 3), "uint8")) for size in ((41, 66), (75, 34))
]


def described(folder, name="preprocessor_config.json", **config):
    (folder / name).write_text(json.dumps(config))
    return describe_hub_model(str(folder))


@pytest.mark.parametrize("family", PROCESSORS)
@pytest.mark.parametrize(
    "config",
    [{}, {"size": 31, "crop_size": 24, "resample": 3}, {"size": 20, "do_center_crop": False, "do_rescale": False}],
)
def test_pictures_are_those_of_transformers(tmp_path, family, config):
    config = {"size": {"height": 31, "width": 20}} if family == "Siglip" and config else config
    steps = described(tmp_path, image_processor_type=f"{family}ImageProcessor", **config).picture
    processor = getattr(transformers, f"{family}ImageProcessorPil").from_pretrained(tmp_path)
    for picture in PICTURES:
        np.testing.assert_allclose(prepare_picture(picture, steps), processor(picture)["pixel_values"][0], atol=2e-4)


def test_a_file_that_names_no_processor_gets_the_one_that_transformers_takes():
    from transformers.models.auto.feature_extraction_auto import FEATURE_EXTRACTOR_MAPPING_NAMES
    from transformers.models.auto.image_processing_auto import IMAGE_PROCESSOR_MAPPING_NAMES

    for model_type, family in BY_MODEL_TYPE.items():
        if model_type in IMAGE_PROCESSOR_MAPPING_NAMES:
            assert f"'{family}ImageProcessor'" in repr(IMAGE_PROCESSOR_MAPPING_NAMES[model_type])
        else:
            assert FEATURE_EXTRACTOR_MAPPING_NAMES[model_type] == f"{family}FeatureExtractor"


@pytest.mark.parametrize("mode", ["center", "squash"])
def test_pictures_are_those_of_timm(tmp_path, mode):
    timm = pytest.importorskip("timm")
    config = {"input_size": [3, 30, 30], "crop_pct": 0.9, "crop_mode": mode, "interpolation": "bicubic"}
    config |= {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.4]}
    steps = described(tmp_path, "config.json", pretrained_cfg=config).picture
    for picture in PICTURES:
        np.testing.assert_allclose(
            prepare_picture(picture, steps), timm.data.create_transform(**config)(picture), atol=1e-5
        )


@pytest.mark.parametrize("lower", [True, False])
def test_tokens_are_those_of_transformers(tmp_path, lower):
    words = ["[UNK]", "[CLS]", "[SEP]", "[MASK]", "[PAD]", "cafe", "Café", "the", "##s", "!", "中"]
    (tmp_path / "vocab.txt").write_text("\n".join(words))
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": lower}))
    steps = described(tmp_path, "config.json", model_type="bert", id2label={"1": "yes", "0": "no"})
    tokenizer, names = (
        transformers.AutoTokenizer.from_pretrained(tmp_path),
        ["token_type_ids", "input_ids", "attention_mask"],
    )
    encoder = TextEncoder(steps.text, [slot(1, 9, dtype="int64", name=name) for name in names], "m", SampleNotes())
    for texts in (["The Cafés!"], ["中中 [MASK]"], ["the " * 7], ["the " * 8], ["the " * 9, "cafe cafes"]):
        expected, told = tokenizer(*texts, padding="max_length", truncation=True, max_length=9), []
        assert [row.tolist() for row in encoder.encode(texts, told.append)] == [expected[name] for name in names]
        assert bool(told) == (len(tokenizer(*texts)["input_ids"]) > 9)
    assert steps.class_names == ["no", "yes"]


def test_waveforms_are_those_of_transformers(tmp_path):
    steps = described(tmp_path, feature_extractor_type="Wav2Vec2FeatureExtractor", sampling_rate=16_000).sound
    wave = np.random.default_rng(0).uniform(0, 1, 1000).astype("float32")
    expected = transformers.Wav2Vec2FeatureExtractor()(wave, sampling_rate=16_000)["input_values"]
    np.testing.assert_allclose(prepare_sound(wave, 16_000, steps, [slot(1, 1000)], print)[0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"image_processor_type": "DetrImageProcessor"}, "its processor is Detr"),
        ({"image_processor_type": "ViTImageProcessor", "do_pad": True}, "the step pad"),
        ({"image_processor_type": "ViTImageProcessor", "size": {"longest_edge": 9}}, "resizes by longest_edge"),
        ({"feature_extractor_type": "ClapFeatureExtractor", "sampling_rate": 48_000}, "Clap"),
    ],
)
def test_a_step_that_cannot_be_reproduced_is_refused(tmp_path, config, cause):
    with pytest.raises(InputError, match=f"{cause}.*file.py:function"):
        described(tmp_path, **config)
