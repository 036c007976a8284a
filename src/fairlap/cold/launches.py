"""What makes a launch cold: emptying the file cache before it loads, and reading its clock once it has a result."""

from pathlib import Path

from fairlap import protocol
from fairlap.catalog.units import quantity
from fairlap.errors import InputError
from fairlap.generation.workload import Generating
from fairlap.measure.launches import Workload
from fairlap.platforms import Bundle
from fairlap.protocol import Conversation


def evict_files(workload: Workload, talk: Conversation, abilities: list[str]) -> protocol.Fields:
    """Puts the model's files out of the file cache, and returns what `load` needs besides."""
    if "cold" not in abilities:
        raise InputError(
            f"--cold needs a runner that can check the file cache, and the {talk.runner.runtime.runner} runner on "
            "this device can't. Leave --cold out, or measure on Linux, here or over ssh."
        )
    for file, staged in _model_files(talk).items():
        evicted = talk.ask("emptying the file cache", protocol.Evicted, "evict", {"file": staged})
        if evicted.cached:
            raise InputError(
                f"--cold can't show that {file} left the file cache: {quantity(evicted.cached, 'bytes')} of it "
                "seem to stay. It may be on tmpfs, mapped by another process, or another user's. Measure a copy "
                "of your own, on a disk."
            )
    # A text runner loads its model in its first generation, so that has to be of the real prompt.
    return (
        {"prompt": workload.prompt_field() or None, **workload.load_fields()}
        if isinstance(workload, Generating)
        else {}
    )


def read_clock(talk: Conversation) -> dict[str, float]:
    """Returns the metrics of the launch's start. Raises InputError if it read nothing from storage."""
    clock = talk.ask("reading the time of the start", protocol.Started, "cold")
    if clock.read == 0:
        raise InputError(
            "--cold emptied the file cache, but the model then loaded without reading from storage. Its file system "
            "has a cache of its own, or another process read it first. Measure a copy on a local disk."
        )
    times = {"cold_start": clock.start + clock.result, "cold_result": clock.result, "runner_start": clock.start}
    return {**times, **({} if clock.read is None else {"storage_read": clock.read})}


def _model_files(talk: Conversation) -> dict[Path, str]:
    """Returns each file that the runner loads, with its path on the device."""
    files = {}
    for value in talk.runner.load.values():
        for file in value if isinstance(value, list) else [value]:
            if isinstance(file, Path | Bundle):
                staged = files[Path(file)] = talk.stage(file)
                for other in file.beside if isinstance(file, Bundle) else ():
                    files[other] = str(Path(staged).parent / other.relative_to(Path(file).parent))
    return files
