"""A method as nodes and edges, in the same terms for every runtime, with the traced operators that ran each node."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field


@dataclass
class Node:
    op: str
    name: str | None = None
    module: str | None = None
    port: bool = False  # It is an input or an output of the method, and does no work.
    sources: list[int] = field(default_factory=list)  # The nodes whose results it reads.
    operators: list[int] = field(default_factory=list)  # Their places in the trace. None has two nodes.


@dataclass
class Wiring:
    """Joins nodes by their tensors, which go by any key. A tensor that no node makes, as a weight, has no edge."""

    nodes: list[Node] = field(default_factory=list)
    makers: dict[Hashable, int] = field(default_factory=dict)

    def add(self, node: Node, reads: Iterable[Hashable] = (), writes: Iterable[Hashable] = ()) -> Node:
        """Returns the node, joined to those before it."""
        node.sources = list(dict.fromkeys(self.makers[key] for key in reads if key in self.makers))
        self.makers |= dict.fromkeys(writes, len(self.nodes))
        self.nodes.append(node)
        return node

    def alias(self, tensor: Hashable, of: Hashable) -> None:
        """Makes a tensor stand for another."""
        if of in self.makers:
            self.makers[tensor] = self.makers[of]


def places_of_unique(keys: Sequence[Hashable]) -> dict[Hashable, int]:
    """Returns the place of each key that is there once. Time on the wrong node is worse than time on none."""
    counts = Counter(keys)
    return {key: place for place, key in enumerate(keys) if counts[key] == 1}
