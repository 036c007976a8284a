from typing import Any

from fairlap.benchmark.reporting import build_report
from fairlap.devices import open_device
from fairlap.inference.measuring import Job, measured
from fairlap.record.observations import Criteria
from fairlap.record.saving import new_record, save_record
from fairlap.record.store import Record
from fairlap.render.results import Result
from fairlap.spec.settings import Settings, check_tolerance, criteria_of
from fairlap.spec.values import Paths, StrPath, Tolerance


def run(*models: Paths, tolerance: Tolerance = "auto", save_outputs: StrPath | None = None, **options: Any) -> Result:
    """How fast is each model, and how much memory does it take? `options` are the fields of `Settings`."""
    settings = Settings(**options)
    job = settings.job(models, save_outputs=save_outputs)
    check_tolerance(job, tolerance)
    return Result.of(build_report(measure_and_save("run", job, settings, criteria_of(tolerance=tolerance))))


def measure_and_save(command: str, job: Job, settings: Settings, criteria: Criteria) -> Record:
    record = new_record(command, settings.save)
    record.header.criteria = criteria
    with open_device(settings.device) as device, measured(job, device, record, settings.progress):
        if any(case.launches for case in record.header.cases):
            save_record(record, settings.save, job.targets[-1].model.name)
    return record
