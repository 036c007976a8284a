from pathlib import Path

from fairlap.profiling.memory import tensor_memory
from fairlap.record.files import without_home
from fairlap.render.results import InspectionResult
from fairlap.runtimes import choose_method, executorch, runtime_for
from fairlap.runtimes.executorch.memory import memory_plans
from fairlap.spec.values import StrPath
from fairlap.verdicts.conditions import not_delegated


def inspect(model: StrPath, method: str | None = None) -> InspectionResult:
    """What is in the file? Runs nothing."""
    path = Path(model)
    found = runtime_for(path).describe(path)
    methods = [choose_method(path, found, method)] if method else found.methods
    plans = memory_plans(path) if runtime_for(path) is executorch else {}
    return InspectionResult(
        label=without_home(path.name),
        runtime=found.runtime,
        file_size=path.stat().st_size,
        methods=methods,
        tensor_memory={each.name: tensor_memory(plans[each.name]) for each in methods if each.name in plans},
        warnings=[warning for each in methods for warning in not_delegated(each, each.name)],
    )
