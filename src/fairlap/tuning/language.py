"""What is different for a language model: it is scored on a text, and its variants are one ladder of bit widths."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fairlap.catalog.index import CATALOG
from fairlap.errors import InputError
from fairlap.perplexity.chunks import read_text
from fairlap.spec.keywords import Progress
from fairlap.spec.options import Spec, refuse_unused
from fairlap.tuning.bench import Bench
from fairlap.tuning.families import Family
from fairlap.tuning.ladder import Rung
from fairlap.tuning.report import Variant
from fairlap.tuning.request import Request
from fairlap.tuning.splitting import Split
from fairlap.tuning.study import Survey
from fairlap.tuning.trials import Shares

DEFAULT_KL, DEFAULT_SECONDS, DEFAULT_CHUNKS = 0.1, 1800, 12
_SPEED = "token_latency"
_FEWEST_CHARACTERS = 1000
# Each variant with a guess at the KL divergence that a small model has in it, and at where its cost lies between the
# first's and float's. Once one variant has been measured, only their ratios count.
LADDER = {
    Variant("executorch", "8da4w", int8_share="0%"): Rung(noise=0.1),
    Variant("executorch", "8da4w"): Rung(noise=0.065, share=0.02),
    Variant("executorch", "8da4w", int8_share="50%"): Rung(noise=0.035, share=0.07),
    Variant("executorch", "int8-dynamic"): Rung(noise=0.01, share=0.14),
}


def for_language_model(request: Request, asked: Spec) -> Request:
    """Returns the request with a language model's defaults, where the user `asked` for nothing else."""
    spec = request.spec
    refuse_unused(
        "A language model is scored on a text",
        (name for name in ("label", "preprocess", "metric") if getattr(spec, name)),
    )
    if "executorch" not in request.formats:
        raise InputError(
            f"{request.source} is a language model, which fairlap exports only for ExecuTorch. Leave out --to."
        )
    if asked.max_drop is None and asked.max_kl is None:
        request = replace(request, allowed=DEFAULT_KL, by_kl=True)
    return replace(
        request,
        spec=replace(spec, metric="kl_divergence" if request.by_kl else "perplexity"),
        goal=request.goal if request.goal.unit == "bytes" else CATALOG[_SPEED],
        seconds=asked.time or DEFAULT_SECONDS,
    )


def halve_text(spec: Spec, scratch: Path) -> tuple[Split, list[Path]]:
    """Returns the chunks' numbers, and a file of each half of the text. A third of the chunks are the search's."""
    chunks = spec.limit or DEFAULT_CHUNKS
    text = read_text(spec.data, 2 * chunks)
    if len(text) < _FEWEST_CHARACTERS or chunks < 3:
        raise InputError(
            f"{spec.data} is too short to split, or --limit is. `tune` searches on one half and confirms on the other. "
            "Give at least 3 chunks of 512 tokens, which is about 10,000 characters."
        )
    middle = text.rfind(" ", 0, len(text) // 2) + 1 or len(text) // 2
    files = [scratch / f"{half} half of {Path(str(spec.data)).name}" for half in ("the first", "the second")]
    for file, half in zip(files, (text[:middle], text[middle:]), strict=True):
        file.write_text(half, "utf-8")
    return Split(tuple(range(chunks // 3)), tuple(range(chunks // 3, chunks))), files


@dataclass
class TextBench(Bench):
    halves: Sequence[Path] = ()

    speed = _SPEED

    def on(self, rows: Sequence[int]) -> Spec:
        return replace(self.spec, data=str(self.halves[rows[0] > 0]), limit=len(rows))

    def timing(self, row: int) -> Spec:
        return replace(self.spec, command="llm", data=None, limit=None, metric=None)

    def references(self) -> tuple[Path, ...]:
        """PyTorch scores a chunk in one pass, where the plain export takes a step for each token."""
        return (Path(self.request.source),)

    def fit(self, split: Split, seconds: float) -> Split:
        return split

    def profile(self, model: Path, row: int, progress: Progress) -> Shares:
        return Shares()

    def families(self, survey: Survey, shares: Shares) -> list[Family]:
        rungs, variants = list(LADDER.values()), list(LADDER)
        return [Family(variants[0], hope=0.2, first_noise=1.1 * self.request.allowed, rungs=rungs, steps=variants)]
