"""Where the values of a method's inputs go, in the same terms for every runtime."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

# work:     the value sets a size, a branch or the turns of a loop.
# length:   it can only be the length of a sequence.
# end:      it is where a run of places ends, as a length is.
# position: it is where reading or writing starts.
# turns:    it counts the turns of a loop.
# hides:    where it is true, a constant takes the data's place.
Use = Literal["work", "length", "end", "position", "turns", "hides"]
Uses = dict[Use, set[int]]  # With the sizes of the axes that the value is held against, where the file gives them.


@dataclass
class Flow:
    """Tensors go by any key. An operator that reads only a shape adds no step, and so the trail of values ends."""

    _sources: defaultdict[Hashable, list[Hashable]] = field(default_factory=lambda: defaultdict(list))
    _kept: defaultdict[Hashable, list[Hashable]] = field(default_factory=lambda: defaultdict(list))
    _uses: defaultdict[tuple[Use, tuple[int, ...]], list[Hashable]] = field(default_factory=lambda: defaultdict(list))
    _choices: list[tuple[Hashable, Hashable, Hashable]] = field(default_factory=list)

    def step(self, reads: Sequence[Hashable], writes: Iterable[Hashable], keeps: bool = False) -> None:
        """With `keeps`, a length that goes in is still a length when it comes out, as through a cast or a division."""
        for tensor in writes:
            self._sources[tensor] += reads
            self._kept[tensor] += reads if keeps else ()

    def link(self, reads: Iterable[Hashable], writes: Iterable[Hashable]) -> None:
        """Hands tensors on one for one, as into a nested graph."""
        for source, tensor in zip(reads, writes, strict=False):
            self.step([source], [tensor], keeps=True)

    def use(self, use: Use, tensors: Iterable[Hashable], sizes: Sequence[int] = ()) -> None:
        self._uses[use, tuple(sizes)] += tensors

    def below(self, places: Sequence[int] | None, end: Hashable) -> None:
        """Notes `places < end`, which makes a mask from a length. `places` is a shape, if it is known."""
        if places is None or math.prod(places) > 1:
            self.use("end", [end], places or ())

    def choose(self, condition: Hashable, if_true: Hashable, if_false: Hashable) -> None:
        self._choices.append((condition, if_true, if_false))

    def uses(self, inputs: Sequence[Hashable]) -> list[Uses]:
        """Returns, for each input, what its values are used as."""
        users: defaultdict[Hashable, list[Hashable]] = defaultdict(list)
        for tensor, sources in self._sources.items():
            for source in sources:
                users[source].append(tensor)
        varying = _reached(inputs, users)
        hiding = [mask for mask, if_true, if_false in self._choices if if_true not in varying and if_false in varying]
        self.use("hides", hiding)
        found: list[Uses] = [{} for _ in inputs]
        for (use, sizes), tensors in self._uses.items():
            reached = _reached(tensors, self._sources if use == "work" else self._kept)
            for uses, tensor in zip(found, inputs, strict=True):
                if tensor in reached:
                    uses.setdefault(use, set()).update(sizes)
        return found


def _reached(starts: Iterable[Hashable], edges: dict[Hashable, list[Hashable]]) -> set[Hashable]:
    seen = set(starts)
    waiting = list(seen)
    while waiting:
        fresh = set(edges.get(waiting.pop(), ())) - seen
        seen |= fresh
        waiting += fresh
    return seen
