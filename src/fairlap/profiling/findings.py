"""What in a profile is worth acting on."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from fairlap.catalog.index import CATALOG
from fairlap.catalog.units import quantity
from fairlap.profiling.report import Finding, OperatorReport, Profile

LEAST_SHARE = 0.02
_MANY_PARTITIONS = 4
_SMALL_PARTITION = 8  # It has at most this many operators.
_SLOW = 3  # A slow layer's rate is this many times below the usual rate of its kernel.
_PRODUCTS = ("convolution", "linear", "addmm", "mm")
_FUSED = ("custom_sdpa", "custom_quantized_sdpa", "sdpa_with_kv_cache", "update_cache", "update_cache_with_indices")
# PyTorch's attention looks through all its scores for rows that are masked whole, with these.
_GUARDS = ("eq", "logical_not", "any", "full_like", "where")

# A code, the time at stake, and the symptom.
Found = Iterator[tuple[str, float, str]]


def findings(operators: list[OperatorReport], profile: Profile) -> list[Finding]:
    """Returns the findings, with the most time at stake first. The operators must be in the order of running."""
    found = [*_undelegated(operators, profile), *_conversions(operators), *_attention(operators), *_slow(operators)]
    found = [each for each in found if each[1] >= LEAST_SHARE * profile.total]
    # Their cost is mostly in the kernels between them, so they are worth knowing about whatever their own share.
    found += _partitions(operators, profile)
    return [
        Finding(code=code, time=time, share=min(time / profile.total, 1), message=_with_advice(code, symptom))
        for code, time, symptom in sorted(found, key=lambda each: -each[1])
    ]


def _with_advice(code: str, symptom: str) -> str:
    """A finding whose advice depends on what was found has given it already."""
    return symptom if code == "decomposed-attention" else f"{symptom} {CATALOG[code].advice}"


def _undelegated(operators: list[OperatorReport], profile: Profile) -> Found:
    outside = [operator for operator in operators if operator.delegated is False and operator.op not in _FUSED]
    if outside and profile.undelegated:
        times: Counter[str] = Counter()
        for operator in outside:
            times[operator.kernel or operator.op or "unknown"] += round(operator.time)
        causes = ", ".join(f"{name} {time / profile.total:.1%}" for name, time in times.most_common(5))
        causes += ", and others" if len(times) > 5 else ""
        fused = _time(operator for operator in operators if operator.op in _FUSED)
        at_stake, own = profile.undelegated.time - fused, _time(outside)
        symptom = f"{_count(outside)} outside the delegates, for {own / profile.total:.1%} of the time: {causes}."
        # The operators' share is the one that the table of backends gives, so what the stake adds to it is named.
        if f"{at_stake / profile.total:.1%}" != f"{own / profile.total:.1%}":
            symptom += f" The runtime's calls to them take another {quantity(at_stake - own, 'ns')}."
        symptom += " Fused attention is left out." if fused else ""
        yield "undelegated-time", at_stake, symptom


def _partitions(operators: list[OperatorReport], profile: Profile) -> Found:
    sizes = Counter(operator.call for operator in operators if operator.delegated and operator.call is not None)
    closed = {operator.call for operator in operators if operator.op == "delegate"}
    small = sum(size <= _SMALL_PARTITION for call, size in sizes.items() if call not in closed)
    if small + len(closed) >= _MANY_PARTITIONS and profile.inside_delegates:
        inner = [operator for operator in operators if operator.delegated]
        between = operators[inner[0].index : inner[-1].index]
        causes = Counter(operator.op or "unknown" for operator in between if not operator.delegated)
        symptom = f"The model is cut into {len(sizes):,} partitions"
        symptom += f", {small:,} of them with at most {_SMALL_PARTITION} operators." if small else "."
        if causes:
            symptom += f" Between them run {', '.join(f'{op} ×{count}' for op, count in causes.most_common(4))}."
        edges = _time(operator for operator in inner if operator.conversion)
        yield "many-partitions", profile.inside_delegates.time + edges, symptom


def _conversions(operators: list[OperatorReport]) -> Found:
    for kind, doing in (("layout", "only to reorder tensors"), ("quantization", "only to quantize or dequantize")):
        if found := [operator for operator in operators if operator.conversion == kind]:
            outside = sum(operator.delegated is False for operator in found)
            where = f", {outside:,} of them outside the delegates" if outside else ""
            yield f"{kind}-conversions", _time(found), f"{_count(found)} {doing}{where}."


def _attention(operators: list[OperatorReport]) -> Found:
    pieces = {o.index: o for o in operators if o.part_of and "scaled_dot_product" in o.part_of}
    if not pieces:  # Written out by hand, or with no ETRecord to say so: a softmax between two batched products.
        since: list[OperatorReport] = []
        for operator in operators:
            if operator.op == "bmm":
                softmax = any(each.op in ("softmax", "_softmax") for each in since)
                pieces |= {each.index: each for each in [*since, operator] if softmax}
                since = [] if softmax else [operator]
            elif since and operator.op not in _PRODUCTS:
                since.append(operator)
    if pieces and (time := _time(pieces.values())):
        outside = [operator for operator in pieces.values() if operator.delegated is False]
        guards = _time(operator for operator in outside if operator.op in _GUARDS)
        if guards >= time / 4:
            advice = (
                f"Guards for fully masked rows take {guards / time:.0%}. Write attention as matmul, softmax and "
                "matmul, as `fairlap export` does."
            )
        elif _time(outside) >= time / 2:
            slowest = max(outside, key=lambda operator: operator.time).op
            advice = f"Use a backend that takes {slowest}, or rewrite it in operators that this one takes."
        else:
            advice = "Only a fused kernel, such as ExecuTorch's custom SDPA, could save much of it."
        symptom = f"Attention runs as {len(pieces):,} separate operators, with {_time(outside) / time:.0%} of their"
        yield "decomposed-attention", time, f"{symptom} time outside the delegates. {advice}"


def _slow(operators: list[OperatorReport]) -> Found:
    """Yields the layers that are slow in both operations and bytes. One that streams its weights can't be faster."""
    peers = defaultdict(list)
    for operator in operators:
        if operator.operation_rate and operator.byte_rate:
            peers[operator.kernel].append((operator, operator.operation_rate, operator.byte_rate))
    for alike in (alike for alike in peers.values() if len(alike) >= 4):
        usual = statistics.median(rate for _, rate, _ in alike)
        usual_bytes = statistics.median(byte_rate for _, _, byte_rate in alike)
        for operator, rate, byte_rate in alike:
            at_best = operator.time / (operator.q1 or operator.time)  # Other programs may have held up the median.
            if rate * at_best * _SLOW < usual and byte_rate * at_best < usual_bytes:
                name = operator.module or operator.name or f"Operator {operator.index}"
                symptom = f"{name} reaches {rate / 1e9:.1f} GFLOP/s, and its kernel usually {usual / 1e9:.1f} here."
                yield "slow-layer", operator.time * (1 - rate / usual), symptom


def _time(operators: Iterable[OperatorReport]) -> float:
    return sum(operator.time for operator in operators)


def _count(operators: list[OperatorReport]) -> str:
    return f"{len(operators):,} operators run" if len(operators) > 1 else "1 operator runs"
