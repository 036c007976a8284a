"""A memory plan's part of a document, which `profile` and `inspect` both show."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from fairlap.catalog.units import count_of, quantity
from fairlap.profiling.report import MemorySplit, TensorMemory
from fairlap.record.trace import PlannedTensor
from fairlap.view.charts import Axis, Plot, axis
from fairlap.view.document import Card, Chart, Columns, Extra, Figure, Key, Section, Table, Term, Text, named

_LISTED_TENSORS, _DRAWN_TENSORS = 5, 1000


def memory_section(memory: TensorMemory, split: MemorySplit | None = None) -> Section:
    """Returns the plan's tensors over time, those that are alive at its peak, and the parts of a measured peak."""
    rows: Iterator[Sequence[Text]] = (
        [
            Figure(_size(tensor.size), share=tensor.size / (memory.peak or 1), colour="c1"),
            _type_and_shape(tensor),
            Figure(_steps(tensor)),
            named(_maker(tensor)),
        ]
        for tensor in (memory.tensors[index] for index in memory.at_peak)
    )
    at_peak = Card(
        "Alive at the peak", Table([Term("tensor_memory", "Size"), "Tensor", "Steps", "From"], rows, _LISTED_TENSORS)
    )
    tables = Columns([at_peak, _split_card(split) if split else None], "uneven")
    planned = f"{_size(sum(memory.arenas))} planned in {count_of(len(memory.arenas), 'arena')}"
    about = f"{planned}; at most {_size(memory.peak)} alive, at step {memory.peak_step}"
    return Section("Memory", [Extra(_plan_card(memory)), tables], about)


def _plan_card(memory: TensorMemory) -> Iterator[Card]:
    """Yields the chart of the plan, in which the arenas lie one over the other."""
    if not memory.tensors:
        return
    starts, at_peak, steps = [0, *accumulate(memory.arenas)], set(memory.at_peak), len(memory.alive)
    ticks = {step + 0.5: text for step, text in axis([0, steps - 1], "count", pad=0).ticks.items() if step < steps}
    places = axis([0, starts[-1], memory.peak], "bytes", pad=0.02)
    plot = Plot("Tensors by step and place in memory", Axis(0, steps, ticks, "Step"), places, height=240)
    for index, tensor in sorted(enumerate(memory.tensors), key=lambda each: -each[1].size)[:_DRAWN_TENSORS]:
        offset = starts[tensor.arena] + tensor.offset
        tip = f"{_type_and_shape(tensor)}, {_size(tensor.size)}\nfrom {_maker(tensor)}\nsteps {_steps(tensor)}"
        style = "bin.c1" if index in at_peak else "bin.sheer.c0"
        plot.box((tensor.first, tensor.last + 1), (offset, offset + tensor.size), style, tip)
    plot.line(((step + end, size) for step, size in enumerate(memory.alive) for end in (0, 1)), "ink")
    plot.upright(memory.peak_step + 0.5, f"peak {_size(memory.peak)}", "grey")
    legend = [Key("c0", "tensor"), Key("c1", "alive at the peak"), Key("thick.ink", "bytes alive")]
    caption = "A tensor's box spans the steps during which it holds a value, and its place in the arena."
    if len(memory.tensors) > _DRAWN_TENSORS:
        caption += f" The {_DRAWN_TENSORS:,} largest of {len(memory.tensors):,} are drawn."
    yield Card(Term("tensor_memory"), Chart(plot, legend, caption))


def _split_card(split: MemorySplit) -> Card:
    parts = [
        (Term("constant_memory", "Weights"), split.weights),
        (Term("planned_memory"), split.planned),
        (Term("memory_split", "The runner and the rest"), split.rest),
    ]
    whole = sum(size for _, size in parts) or 1
    rows = [(name, Figure(_size(size), share=size / whole)) for name, size in parts]
    return Card(Term("memory_split"), Table(["Part", Term("peak_memory", "Size")], rows))


def _maker(tensor: PlannedTensor) -> str:
    return f"{tensor.module} ({tensor.made_by})" if tensor.module else tensor.made_by


def _type_and_shape(tensor: PlannedTensor) -> str:
    return f"{tensor.dtype}{list(tensor.shape)}"


def _steps(tensor: PlannedTensor) -> str:
    return f"{tensor.first}–{tensor.last}"


def _size(size: float) -> str:
    return quantity(size, "bytes")
