import pytest
from test_profile_times import MS, findings

from fairlap.record.trace import Operator


@pytest.mark.parametrize(
    ("outside", "advice"),
    [({"where"}, "Write attention as"), ({"softmax", "bmm"}, "a backend that takes softmax"), (set(), "fused kernel")],
)
def test_attention_gets_the_one_advice_that_applies(outside, advice):
    times = [("bmm", 1), ("softmax", 2), ("where", 2), ("bmm", 1)]
    found = findings(*((Operator(op=op, delegated=op not in outside), time * MS) for op, time in times))
    message = found["decomposed-attention"]["message"]
    assert [
        each for each in ("Write attention as", "a backend that takes softmax", "fused kernel") if each in message
    ] == [advice]
