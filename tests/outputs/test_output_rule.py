"""The rule for outputs, on arrays: what is broken fails, and what is sound passes."""

import tracemalloc

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, log_softmax, softmax

from fairlap.measure.inputs.stored import Inputs
from fairlap.outputs.agreement import difference
from fairlap.outputs.document import worth_listing
from fairlap.outputs.judging import in_words, judge
from fairlap.outputs.stored import Difference, Output
from fairlap.record.model import Method
from fairlap.record.observations import Case, Criteria, Runtime
from fairlap.reports import OutputReport


def judged(right, actual, precision="quantized", generated=False, tolerance="auto"):
    method = Method(name="forward", inputs=[], outputs=[], precision=precision)
    inputs = Inputs(timed=[], generated=generated, sha256="", samples=len(right))
    case = Case(label="a", runtime=Runtime(name=""), method=method, inputs=inputs)
    found = difference(zip(right, actual, strict=True))
    stored = msgspec.json.decode(msgspec.json.encode(found), type=Difference)
    output = Output(dtype=right[0].dtype.name, shape=right[0].shape, sha256="")
    return judge(output, stored, "a", [case], Criteria(tolerance=tolerance))


def detections(logits):
    return np.concatenate([320 + 100 * logits[..., :4, :], expit(2 * logits[..., 4:, :] - 6)], axis=-2)


def padded(logits):
    return np.where(np.arange(logits.shape[-2])[:, None] < 5, 3 * logits, -1e9)


# For each kind of output: its shape, and how it follows from standard normal values.
KINDS = {
    "embedding": ((1, 384), lambda x: x / np.linalg.norm(x, axis=-1, keepdims=True)),
    "features": ((1, 512), lambda x: np.maximum(x + np.linspace(-3, 2, 512), 0)),
    "two logits": ((1, 2), lambda x: 3 * x),
    "log-probabilities": ((1, 1000), lambda x: log_softmax(x, axis=-1)),
    "probabilities": ((1, 10), lambda x: softmax(4 * x, axis=-1)),
    "sigmoids": ((1, 20), lambda x: expit(3 * x - 4)),
    "one sigmoid": ((1, 1), lambda x: expit(3 * x - 3)),
    "one number": ((1, 1), lambda x: 1000 + x),
    "numbers": ((1, 3), lambda x: x * [1, 50, 0.1] + [1000, -300, 20]),
    "tokens": ((1, 16, 200), padded),
    "detector": ((1, 14, 200), detections),
    "class maps": ((1, 5, 16, 16), lambda x: 3 * x - 20),
    "soft mask": ((1, 1, 32, 32), lambda x: expit(4 * x - 6)),
    "mask": ((1, 32, 32), lambda x: x > 1.5),
    "float mask": ((1, 1, 32, 32), lambda x: np.float32(x > 1.5)),
    "8-bit picture": ((1, 3, 16, 16), lambda x: np.uint8(np.clip(128 + 40 * x, 0, 255))),
    "8-bit logits": ((1, 10), lambda x: np.int8(np.clip(30 * x, -128, 127))),
    "16-bit sound": ((1, 400), lambda x: np.int16(3000 * x)),
    "label map": ((1, 32, 32), lambda x: np.digitize(x, [1, 1.5, 2])),
}


def outputs(kind, samples, noise_db, seed=0):
    shape, head = KINDS[kind]
    values, noise = np.random.default_rng(seed).normal(size=(2, samples, *shape))
    return head(values), head(values + noise * 10 ** (-noise_db / 20))


@pytest.mark.parametrize("samples", [1, 2, 5, 20, 600])
@pytest.mark.parametrize("kind", KINDS)
def test_sound_noise_breaks_nothing(kind, samples):
    for seed in range(1 if samples > 20 else 5):
        report = judged(*outputs(kind, samples, 28, seed))
        assert not report.broken and (report.result == "pass" or report.constant)


@pytest.mark.parametrize(("precision", "dtype"), [("half", np.float16), ("full", np.float32)])
@pytest.mark.parametrize("kind", ["embedding", "log-probabilities", "probabilities", "detector", "soft mask"])
def test_rounding_passes(kind, precision, dtype):
    right, _ = outputs(kind, 20, 0)
    assert judged(right, right.astype(dtype), precision).result == "pass"


@pytest.mark.parametrize("samples", [5, 100])
@pytest.mark.parametrize("kind", KINDS)
def test_answers_to_other_inputs_fail(kind, samples):
    right, _ = outputs(kind, samples, 0)
    assert judged(right, np.roll(right, 1, axis=0)).result == "fail"


@pytest.mark.parametrize("kind", [kind for kind, (shape, _) in KINDS.items() if np.prod(shape) > 2])
def test_one_ruined_sample_in_a_hundred_is_named(kind):
    right, actual = outputs(kind, 100, 35)
    shape, head = KINDS[kind]
    actual[41] = head(-np.random.default_rng(0).normal(size=(2, 100, *shape))[0])[41]
    report = judged(right, actual)
    assert report.result == "fail" and "1 of 100 samples broke (sample 42)" in " ".join(report.broken)


def test_one_quiet_sample_that_rounds_to_zero_is_named():
    right, actual = outputs("embedding", 600, 35)
    right[555], actual[555] = right[555] / 1000, 0
    assert "sample 556" in in_words(0, judged(right, actual))


def test_a_dead_channel_is_named():
    right, actual = outputs("embedding", 30, 35)
    actual[..., 7] = 0
    assert "1 of 384 parts along axis 1 broke (index 7)" in in_words(0, judged(right, actual))


@pytest.mark.parametrize("samples", [1, 10])
@pytest.mark.parametrize("factor", [0, 0.55])
def test_scores_are_not_hidden_by_their_boxes(samples, factor):
    right, actual = outputs("detector", samples, 35)
    actual[:, :, 4:] *= factor
    report = judged(right, actual)
    assert report.sqnr_db > 30 and report.result == "fail"
    assert judged(right, actual, generated=True).result != "pass"


def test_clipped_logits_lose_their_top_class():
    right, _ = outputs("log-probabilities", 50, 0)
    report = judged(right, np.minimum(right, np.quantile(right, 0.99)))
    assert report.centered_db > 20 and "top classes changed" in in_words(0, report)


def test_a_small_object_that_vanishes_from_logits_fails():
    right = np.random.default_rng(0).normal(-8, 2, size=(5, 1, 1, 64, 64))
    right[..., :6, :6] = 3
    assert "rarer sign" in in_words(0, judged(right, np.minimum(right, 0)))


def test_a_lost_label_is_named():
    right, _ = outputs("label map", 5, 0)
    assert "label 3" in in_words(0, judged(right, np.where(right == 3, 0, right)))


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32])
def test_a_label_that_becomes_its_neighbour_is_no_small_error(dtype):
    right = np.random.default_rng(0).choice([0, 40, 41, 149], size=(5, 1, 32, 32), p=[0.7, 0.14, 0.02, 0.14])
    assert "label 41" in in_words(0, judged(right.astype(dtype), np.where(right == 41, 40, right).astype(dtype)))


def test_characters_that_are_all_off_by_one_are_no_small_error():
    right = np.random.default_rng(0).integers(0, 200, size=(20, 1, 30), dtype=np.uint8)
    assert judged(right, right + 1).result == "fail"


@pytest.mark.parametrize("dtype", [bool, np.int64, np.float32])
@pytest.mark.parametrize(("lost", "result"), [(1, "pass"), (6, "fail")])
def test_large_objects_do_not_hide_small_ones(dtype, lost, result):
    right = np.zeros((20, 1, 256, 256), dtype)
    right[:8, :, :90, :90] = right[8:, :, :8, :8] = 1
    actual = right.copy()
    actual[-lost:] = 0
    assert judged(right, actual).result == result


@pytest.mark.parametrize(("shift", "result"), [(2, "pass"), (20, "fail")])
@pytest.mark.parametrize("notation", ["corners", "centres", "centres from 0 to 1", "centres before scores"])
def test_boxes_are_held_to_their_own_size(notation, shift, result):
    random = np.random.default_rng(0)
    places, sizes = random.uniform(20, 600, (20, 1, 30, 2)), random.uniform(12, 30, (20, 1, 30, 2))
    scores = random.uniform(size=(20, 1, 30, 9))

    def boxes(at):
        if notation == "centres before scores":
            return np.concatenate([at, sizes, scores], -1).swapaxes(-1, -2)
        found = np.concatenate([at, at + sizes if notation == "corners" else sizes], -1)
        return found / 640 if notation == "centres from 0 to 1" else found

    report = judged(boxes(places), boxes(places + shift))
    assert report.result == result and (result == "pass" or "boxes moved" in " ".join(report.broken))


def test_quantiles_and_unlike_measures_are_not_taken_for_boxes():
    values, noise = np.random.default_rng(0).normal(size=(2, 30, 1, 4))
    for head in (lambda x: 5 * x[..., :1] + [20, 20.3, 20.6, 20.9], lambda x: (1 + x / 5) * [1000, 300, 3, 0.5]):
        assert judged(head(values), head(values + noise / 10)).result == "pass"


def test_a_class_that_never_wins_any_more_is_named():
    right, rows = np.random.default_rng(0).normal(size=(120, 1, 40)), np.arange(120)
    right[rows, 0, rows % 40], right[rows, 0, (rows + 1) % 40] = 8, 6
    actual = right * np.where(np.arange(40) == 11, 0.7, 1)
    assert "3 of 3 top classes changed without being close at index 11" in in_words(0, judged(right, actual))


def test_the_tolerance_moves_every_limit():
    right, actual = outputs("log-probabilities", 20, 6)
    assert [judged(right, actual, tolerance=each).result for each in (3, "auto", "off")] == ["pass", "fail", None]


@pytest.mark.parametrize("values", [np.zeros((3, 1, 4)), np.full((1, 5), 7), np.zeros((2, 0, 4)), np.zeros((1, 1))])
def test_constant_or_empty_outputs_prove_nothing(values):
    report = judged(values, values)
    assert report.result == "undecided" and "proves nothing" in in_words(0, report)


@given(st.integers(0, 1000), st.sampled_from([0, 50, -3000, 1e6]))
def test_no_offset_moves_a_ratio(seed, offset):
    right, noise = np.random.default_rng(seed).uniform(-9, 9, size=(2, 31, 1, 200))
    found = difference(zip(right + offset, right + offset + noise, strict=True))
    assert found.centered_db == pytest.approx(10 * np.log10(right.var() / (noise**2).mean()), abs=0.01)
    by_sample = 10 * np.log10(right.var(axis=(1, 2)) / (noise**2).mean(axis=(1, 2))) + 30 / 199
    worst = found.pieces[0].worst[0]
    assert (worst.index, worst.db) == (by_sample.argmin(), pytest.approx(by_sample.min(), abs=1e-6))


@pytest.mark.parametrize(
    ("precision", "base_db", "new_db", "between_db", "result"),
    [
        ("full", 130, 130, 130, "pass"),  # Threads that sum in another order.
        ("full", 130, 130, 40, "fail"),
        ("full", 40, 40, 40, "undecided"),
        ("full", 40, 40, 0, "fail"),
        ("quantized", 300, 28, 28, "fail"),
    ],
)
def test_randomness_is_told_from_rounding_and_from_a_fault(precision, base_db, new_db, between_db, result):
    def apart(noise_db):
        return difference(zip(*outputs("embedding", 1, noise_db), strict=True))

    def case(noise_db):
        output = Output(dtype="float32", shape=(1, 384), sha256="", from_repeat=apart(noise_db))
        method = Method(name="forward", inputs=[], outputs=[], precision=precision)
        return Case(label="a", runtime=Runtime(name=""), method=method, outputs=[output])

    sides = [case(base_db), case(new_db)]
    assert judge(sides[1].outputs[0], apart(between_db), "a", sides, Criteria()).result == result


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.uint64, np.complex64, bool])
@pytest.mark.parametrize("shape", [(), (1,), (3, 1), (2, 2, 2, 3, 4)])
def test_any_type_and_shape_is_judged(dtype, shape):
    assert judged([np.ones(shape, dtype)] * 3, [np.zeros(shape, dtype)] * 3).result == "fail"


def test_samples_may_differ_in_shape():
    right = [np.random.default_rng(rows).normal(size=(1, rows, 6)) for rows in (0, 9, 1, 0, 30, 12)]
    assert judged(right, [each * 1.01 for each in right]).result == "pass"
    assert "index 2" in in_words(0, judged(right, [each * (np.arange(6) != 2) for each in right]))


def test_memory_does_not_grow_with_the_samples():
    def peak(samples):
        random = np.random.default_rng(0)
        tracemalloc.start()
        difference(tuple(random.normal(size=(2, 1, 10))) for _ in range(samples))
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(1600) < 1.2 * peak(600)


def test_of_many_outputs_only_the_first_and_those_in_doubt_get_a_line():
    results = ["pass"] * 6 + ["fail", "pass", "undecided"]
    outputs = [OutputReport(dtype="float32", shape=(1,), against="expected", result=each) for each in results]
    listed, rest = worth_listing(outputs)
    assert [index for index, _ in listed] == [0, 1, 2, 3, 6, 8] and rest == "and 3 more, which match"
    assert worth_listing([OutputReport(dtype="float32", shape=(1,))] * 9)[1] == "and 5 more"
