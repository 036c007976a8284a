"""The memory plan, as tensors over time."""

from collections.abc import Iterator
from itertools import accumulate

from fairlap.catalog.units import quantity
from fairlap.profiling.report import MemorySplit, TensorMemory
from fairlap.record.trace import PlannedTensor
from fairlap.render.html.markup import (
    Cells,
    Figure,
    Part,
    Section,
    card,
    columns,
    legend,
    meter,
    note,
    swatch,
    table,
    tag,
    term,
)
from fairlap.render.html.plot import Axis, Plot, axis
from fairlap.render.profile import about_arenas, about_maker

_DRAWN = 1000


def memory_section(memory: TensorMemory, split: MemorySplit | None = None) -> Section:
    rows: Iterator[Cells] = (
        [
            meter(each.size / (memory.peak or 1), _size(each.size), "c1"),
            _kind(each),
            _steps(each),
            tag("span.name", about_maker(each)),
        ]
        for each in (memory.tensors[index] for index in memory.at_peak)
    )
    at_peak = card(
        "Alive at the peak", table([term("tensor_memory", "Size"), "Tensor", "Steps", "From"], rows, first=5)
    )
    below = columns(at_peak, _split(split) if split else None, style="uneven")
    return Section("Memory", [_plan(memory), below], about_arenas(memory))


def _plan(memory: TensorMemory) -> Part:
    """Arenas lie one over the other."""
    if not memory.tensors:
        return None
    starts, at_peak = [0, *accumulate(memory.arenas)], set(memory.at_peak)
    steps = len(memory.alive)
    ticks = {step + 0.5: text for step, text in axis([0, steps - 1], "count", pad=0).ticks.items() if step < steps}
    up = axis([0, starts[-1], memory.peak], "bytes", pad=0.02)
    plot = Plot("Tensors by step and place in memory", Axis(0, steps, ticks, "Step"), up, height=240)
    largest = sorted(range(len(memory.tensors)), key=lambda index: -memory.tensors[index].size)[:_DRAWN]
    for index in largest:
        tensor = memory.tensors[index]
        offset = starts[tensor.arena] + tensor.offset
        tip = f"{_kind(tensor)}, {_size(tensor.size)}\nfrom {about_maker(tensor)}\nsteps {_steps(tensor).text}"
        style = "bin.c1" if index in at_peak else "bin.sheer.c0"
        plot.box((tensor.first, tensor.last + 1), (offset, offset + tensor.size), style, tip)
    plot.line(((step + end, size) for step, size in enumerate(memory.alive) for end in (0, 1)), "ink")
    plot.upright(memory.peak_step + 0.5, f"peak {_size(memory.peak)}", "grey")
    keys = legend(swatch("c0", "tensor"), swatch("c1", "alive at the peak"), swatch("thick.ink", "bytes alive"))
    remark = "A tensor's box spans the steps during which it holds a value, and its place in the arena."
    cut = f" The {_DRAWN:,} largest of {len(memory.tensors):,} are drawn." * (len(memory.tensors) > _DRAWN)
    return card(term("tensor_memory"), keys, plot.draw(), note(remark, cut))


def _split(split: MemorySplit) -> Part:
    sizes = {
        term("constant_memory", "Weights"): split.weights,
        term("planned_memory"): split.planned,
        term("memory_split", "The rest"): split.rest,
    }
    rows: Iterator[Cells] = ([name, meter(size / sum(sizes.values()), _size(size))] for name, size in sizes.items())
    return card(term("memory_split"), table(["Part", term("peak_memory", "Size")], rows))


def _kind(tensor: PlannedTensor) -> str:
    return f"{tensor.dtype}{list(tensor.shape)}"


def _steps(tensor: PlannedTensor) -> Figure:
    return Figure(f"{tensor.first}–{tensor.last}")


def _size(size: float) -> str:
    return quantity(size, "bytes")
