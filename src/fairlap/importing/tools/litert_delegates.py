"""Which delegates ran a LiteRT model, and how much of it, from what the runtime and its benchmark tools log."""

import re
from dataclasses import dataclass, field

from fairlap.importing.tools.litert_tables import XNNPACK, backend_of
from fairlap.importing.tools.run import ToolRun

PATTERNS = {
    "xnnpack": r"Created TensorFlow Lite XNNPACK delegate",
    "applied": r"pplied (?:(?<=Explicitly applied )|(?<=Applied ))(\S+) delegate(, and [a-z ]{1,30} partially)?",
    "unused": r"Though (\S+) delegate is explicitly applied",
    "replaced": r"Replacing (\d{1,9}) (?:out of (\d{1,9}) )?node\(s\) with delegate \(([^()\n]{1,100})\)",
    "delegated": r" delegate: (\d{1,9}) nodes delegated out of (\d{1,9})",
    "compiled": r"Partitioned subgraph<\d+>, selected (\d{1,9}) ops, from a total of (\d{1,9})",
    "on the gpu": r" operations will run on the GPU, and (?:the remaining|all) (\d{1,9})",
}


@dataclass
class Delegation:
    asked: list[str] = field(default_factory=list)  # The delegates that the tool says it applied.
    seen: list[str] = field(default_factory=list)  # Those that the runtime names.
    unused: list[str] = field(default_factory=list)
    partial: bool = False
    # By delegate and kind of line: the operators that it took, and all that there were, over every subgraph.
    counts: dict[tuple[str, str], tuple[int, int]] = field(default_factory=dict)

    def add(self, kind: str, match: re.Match[str]) -> None:
        match kind:
            case "xnnpack":
                self.seen.append(XNNPACK)
            case "applied":
                # One that follows another is partial because the first has its share, so only the first tells.
                self.partial |= bool(match[2]) and not self.asked
                self.asked.append(match[1])
            case "unused":
                self.unused.append(match[1])
            case "replaced":
                self.seen.append(backend_of(match[3]) or match[3])
                self._count(self.seen[-1], kind, int(match[1]), int(match[2] or match[1]))
            case "delegated":
                self._count(_word_before(match), kind, int(match[1]), int(match[2]))
            case "compiled":
                self._count("NPU", kind, int(match[1]), int(match[2]))
            case "on the gpu":
                taken = int(word) if re.fullmatch(r"\d{1,9}", word := _word_before(match)) else 0
                self._count("GPU", kind, taken, taken + int(match[1]))

    def _count(self, delegate: str, kind: str, taken: int, total: int) -> None:
        earlier = self.counts.get((delegate, kind), (0, 0))
        self.counts[delegate, kind] = earlier[0] + taken, earlier[1] + total

    def describe(self, run: ToolRun, fully_accelerated: bool) -> None:
        """Gives the run its `delegate` setting, and a warning where the setting would promise too much."""
        # XNNPACK takes what any other delegate leaves, so it is named only where there is no other.
        names = self.asked or [name for name in self.seen if name != XNNPACK] or self.seen
        if names:
            run.settings["delegate"] = "+".join(dict.fromkeys(names))
        for name in self.unused:
            run.note("reported-failure", f"The {name} delegate was asked for and ran none of the model.")
        accelerators = [name for name in str(run.settings.get("accelerators", "")).split(" | ") if name != "CPU"]
        if counted := self._shortfall():
            run.note("partly-delegated", counted)
        elif self.partial:
            run.note("partly-delegated", f"The {self.asked[0]} delegate ran only a part of the model.")
        elif any(accelerators) and not fully_accelerated:
            run.note("partly-delegated", f"Some or all of the model didn't run on the {' or '.join(accelerators)}.")

    def _shortfall(self) -> str | None:
        others = any(name != XNNPACK for name, _ in self.counts) or set(self.asked) - {XNNPACK}
        for (name, _), (taken, total) in self.counts.items():
            if (name == XNNPACK and others) or name in self.unused:
                continue
            # XNNPACK is applied unasked, and leaves a few operators of most models to other kernels of the same CPU.
            if taken < (total / 2 if name == XNNPACK and not self.asked else total):
                return f"The {name} delegate ran only {taken} of {total} operators."
        return None


def _word_before(match: re.Match[str]) -> str:
    return "".join(match.string[max(match.start() - 40, 0) : match.start()].split()[-1:])
