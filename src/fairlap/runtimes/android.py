"""Starts the Java runner on a runtime's Android library, from a phone's shell or in fairlap's app."""

import re
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from fairlap.errors import FairlapError, InputError, MeasureError
from fairlap.formats.android import APP, read_app_libraries, read_properties
from fairlap.platforms import Platform
from fairlap.protocol import Refused, Runner
from fairlap.record.model import Method
from fairlap.record.observations import Runtime
from fairlap.runtimes.android_build import APP_PROJECT, AndroidLibrary, Processor, build_bundle
from fairlap.runtimes.target import Target

Explain = Callable[[Refused, str], FairlapError]

# $0 is the dex, and the native libraries are beside it. Java finds the first by one path, and the linker the rest.
_START = (
    'export CLASSPATH="$0" LD_LIBRARY_PATH="${0%/*}"; '
    'exec app_process "-Djava.library.path=${0%/*}" "-Djava.io.tmpdir=$TMPDIR" / "$1"'
)
_INSTALL = f"`gradle installRelease` in {APP_PROJECT}"


def java_runner(target: Target, library: AndroidLibrary, explain: Explain) -> Runner:
    """Returns the Java runner with the library's engine. `explain` gets the refusals that are the runtime's own."""
    explain, setup = partial(_explain, library, explain), {"engine": library.engine}
    if target.platform.kind == "android-app":
        return Runner(_runtime_of_app(target, library), [], explain, setup)
    named = str(target.install or library.default_version())
    version = named if re.fullmatch(r"\d+\.\d+\.\d+(-\w+)?", named) else None
    bundle, build = build_bundle(library, version or Path(named), target.accelerator, _processor(target.platform))
    runtime = Runtime(name=library.name, version=version, build=build, runner="java")
    return Runner(runtime, ["sh", "-c", _START, bundle, "dev.fairlap.Shell"], explain, setup)


def check_dtypes(target: Target, method: Method, dtypes: Collection[str], outputs: bool = True) -> None:
    """Refuses a method that takes or gives what the library's Java API has no tensor for."""
    for role, slots in (("input", method.inputs), ("output", method.outputs if outputs else [])):
        for place, slot in enumerate(slots):
            if slot.kind in ("str", "none") or (slot.kind == "tensor" and slot.dtype not in dtypes):
                problem = f"{role} {place} is {slot}, and Java has tensors of {', '.join(dtypes)}"
                raise beyond_java(target, f"{problem}. Convert it in the model.")


def beyond_java(target: Target, problem: str) -> InputError:
    """Returns the error for a model that the library's Java API would refuse, crash on or get wrong."""
    return InputError(f"{target.model} can't be measured on Android: {problem}")


def _processor(platform: Platform) -> Processor:
    said = platform.call(["sh", "-c", "getprop; getconf PAGE_SIZE"]).stdout
    page_size = re.search(r"^\d+$", said, re.M)  # A phone that is too old for getconf has small pages.
    return Processor(read_properties(said).abi or "unknown", int(page_size[0]) if page_size else 4096)


def _runtime_of_app(target: Target, library: AndroidLibrary) -> Runtime:
    if target.install:
        raise InputError(
            f"The app has its own {library.name}, and takes no --runtime. "
            f"Add -P{library.key}=VERSION or -P{library.key}=FILE to {_INSTALL}."
        )
    libraries = read_app_libraries(target.platform.call(["dumpsys", "package", APP]).stdout)
    if not libraries or library.key not in libraries:
        state = "is not on" if libraries is None else "is from an older fairlap on"
        raise InputError(f"fairlap's app {state} {target.platform.device}. Run {_INSTALL}, or use --device adb.")
    named = libraries[library.key]
    if named.startswith("own-"):
        return Runtime(name=library.name, build=named.removeprefix("own-"), runner="java")
    return Runtime(name=library.name, version=named, runner="java")


def _explain(library: AndroidLibrary, explain: Explain, refusal: Refused, log: str) -> FairlapError:
    """A refusal's message can end with lines of a log, which Android keeps from stderr."""
    message, _, logged = refusal.message.partition("\n")
    another = f"Give --runtime, or the app's build, {library.name} {library.versions}."
    if refusal.error == "BadLibrary" and "system page size" in message:
        return InputError(
            f"{library.name}'s Android library is aligned for smaller pages than the phone's, and can't load. "
            f"Build the app on a newer version. ({message})"
        )
    if refusal.error == "BadLibrary":
        return InputError(f"{library.name}'s Android library failed: {message}. {another}")
    if refusal.error == "NotInJava":
        return InputError(f"{library.name}'s Java API has no way for {message}. Measure it on a computer or a board.")
    if refusal.error == "MemoryAllocationFailed":
        return MeasureError(f"the runner ran out of memory ({message}). Use a smaller model or smaller inputs.")
    return explain(Refused(refusal.error, message), log + logged)
