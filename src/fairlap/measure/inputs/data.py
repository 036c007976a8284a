"""The feed of a case that has `--data`: its first sample to time, and a few more to check the outputs on."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from fairlap.formats.tensors import Array
from fairlap.measure.inputs.feed import Feed, Source, write_samples
from fairlap.measure.inputs.notation import Tensor
from fairlap.record.model import Method
from fairlap.samples.reader import SampleStream, open_samples
from fairlap.spec.options import Spec

_CHECKED = 64
_CHECKED_BESIDE_A_SCORE = 4  # The score runs them all anyway.
_MOST_CHECKED = 1000
_MAX_BYTES = 256 << 20  # Of one case's inputs and outputs on disk, at four bytes a value.


def samples_to_check(spec: Spec, methods: Sequence[Method]) -> int:
    """Returns how many samples' outputs are checked, which is the same for all the methods."""
    wanted = min(spec.limit or _CHECKED, _MOST_CHECKED)
    if spec.command == "eval" or spec.max_drop is not None:
        wanted = _CHECKED_BESIDE_A_SCORE
    values = max(sum(slot.elements for slot in (*method.inputs, *method.outputs)) for method in methods)
    return max(1, min(wanted, _MAX_BYTES // (4 * values + 1)))


def feed_from_data(spec: Spec, model: Path, method: Method, scratch: Path, most: int) -> tuple[Source, Feed]:
    """Returns up to `most` samples, each through this model's own preprocessing and in the source's order."""
    stream = open_samples(spec, model, method, scratch, scored=False)
    stream.keep(most)
    found = sorted(islice(_each(stream), most), key=lambda sample: sample[0])
    described, names = stream.describe(), tuple(stream.name(row) for row, _ in found)
    timed = names[0] if names[0] == described.source else f"{described.source}: {names[0]}"
    source = Source(method, [], [], seed=0, names=names)
    feed = write_samples(([Tensor(timed, each) for each in inputs] for _, inputs in found), source, method, scratch)
    # The hash is that of the samples as the user keeps them, so that it is alike for models that prepare them unlike.
    inputs = replace(feed.inputs, generated=False, sha256=described.sha256, data=described)
    return source, Feed(feed.samples, inputs, stream.files)


def _each(stream: SampleStream) -> Iterator[tuple[int, list[Array]]]:
    for batch in stream:
        for place, row in enumerate(batch.rows.tolist()):
            yield row, [values[place, ...] for values in batch.inputs]
