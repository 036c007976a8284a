"""XNNPACK's partitioner, made to keep its reasons for the operators that it leaves out."""

import logging
from collections import defaultdict
from typing import Any

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir.backend.canonical_partitioners.config_partitioner import format_target_name
from executorch.exir.backend.utils import WhyNoPartition
from torch.utils import _pytree as pytree

from fairlap.formats.module_names import Reasons, op_name

_LOGGER = "executorch.backends.xnnpack.partition.config"
_LONGEST = 200


class _Listener(logging.Handler):
    """The partitioner logs an object that it then uses again, so that is read at once."""

    def __init__(self) -> None:
        super().__init__()
        self.reasons: dict[Any, str] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if isinstance(why := record.msg, WhyNoPartition):
            self.reasons.setdefault(why.node, why.reason)


class ExplainingPartitioner(XnnpackPartitioner):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._found: defaultdict[tuple[int, str], set[str]] = defaultdict(set)

    def partition(self, exported_program: Any) -> Any:
        logger, listener = logging.getLogger(_LOGGER), _Listener()
        level, propagate = logger.level, logger.propagate
        logger.setLevel(logging.DEBUG)
        logger.addHandler(listener)
        logger.propagate = False
        try:
            result = super().partition(exported_program)
        finally:
            logger.removeHandler(listener)
            logger.setLevel(level)
            logger.propagate = propagate
        for node in exported_program.graph.nodes:
            if node.op == "call_function" and "debug_handle" in node.meta and "delegation_tag" not in node.meta:
                key = node.meta["debug_handle"], op_name(node.target.__name__)
                self._found[key].add(self._reason(node, listener.reasons.get(node)))
        return result

    def reasons(self) -> Reasons:
        """Returns those for one method. Nodes that share a debug handle and an operator must agree."""
        by_handle: defaultdict[int, dict[str, str]] = defaultdict(dict)
        for (handle, op), reasons in self._found.items():
            if len(reasons) == 1 and (reason := next(iter(reasons))):
                by_handle[handle][op] = reason
        return dict(by_handle)

    def _reason(self, node: Any, logged: str | None) -> str:
        """Returns nothing where it isn't known."""
        target = format_target_name(node.target.__name__)
        if logged == "invalid dtype":
            values = pytree.tree_leaves([each.meta.get("val") for each in (*node.all_input_nodes, node)])
            dtypes = dict.fromkeys(str(each.dtype).removeprefix("torch.") for each in values if torch.is_tensor(each))
            return f"invalid dtype: {', '.join(dtypes)}"
        if logged:
            return " ".join(logged.split())[:_LONGEST].rstrip(".")
        if target in self.target_partitioner_configs or "quant" in target or "choose_qparams" in target:
            return ""  # The last two go with the operator that they serve, which has the reason.
        return f"XNNPACK's partitioner has no rule for {target}"
