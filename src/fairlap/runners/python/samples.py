"""The loop of `each`: many samples from one file, and their outputs to one file each."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from .protocol import Answer, Command, Refusal

Output = tuple[Answer, bytes]  # Its shape, and its dtype unless the file always declares that; then its values.
SampleCall = Callable[[Sequence[bytes]], Sequence[Output | None]]  # From the inputs' bytes, in index order.

_BUFFER = 1 << 18


def run_each(command: Command, sizes: list[int], call: SampleCall) -> Answer:
    """Returns the answer to `each`. `sizes` are the bytes that each input takes of a sample."""
    count, file, prefix = command.number("count"), Path(command.text("file")), command.text("prefix")
    if count < 1 or file.stat().st_size != count * sum(sizes):
        raise Refusal("InvalidArgument", f"{file} doesn't hold exactly {count} samples, and at least one")
    with ExitStack() as files:
        read = files.enter_context(file.open("rb", _BUFFER)).read
        outputs = call([read(size) for size in sizes])
        written = [
            (index, output[0], files.enter_context(Path(f"{prefix}{index}").open("wb", _BUFFER)).write)
            for index, output in enumerate(outputs)
            if output
        ]
        for sample in range(count):
            if sample:
                outputs = call(list(map(read, sizes)))
            for index, first, write in written:
                output = outputs[index]
                if not output or output[0] != first:
                    raise shape_changed(index)
                write(output[1])
    return {"outputs": [output[0] if output else None for output in outputs]}


def shape_changed(index: int) -> Refusal:
    return Refusal("ShapeChanged", f"output {index} changes its shape between samples")
