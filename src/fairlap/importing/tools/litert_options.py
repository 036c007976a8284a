"""The options that LiteRT's benchmark tools log, as the settings of a run."""

import re
from functools import lru_cache

from fairlap.importing.tools.run import ToolRun

Default = bool | int | str | None

# By the log's words: the setting's name, mostly that of the flag, and its default. Verbose logs list every option,
# so a default is left out. `use_xnnpack` has none, since leaving it unset is a third choice.
_SETTINGS: dict[str, tuple[str, Default]] = {
    "Signature to run": ("signature", ""),
    "Signature name": ("signature", "<placeholder signature>"),
    "Using signature": ("signature", "<placeholder signature>"),
    "Input layers": ("input_layer", ""),
    "Input shapes": ("input_shapes", ""),
    "Input value ranges": ("input_layer_value_range", ""),
    "Input value files": ("input_layer_value_files", ""),
    "Inter-run delay (seconds)": ("run_delay", -1),
    "Number of prorated runs per second": ("run_frequency", -1),
    "Run w/o invoking kernels": ("dry_run", False),
    "Use caching": ("use_caching", False),
    "Allow fp16": ("allow_fp16", False),
    "Enable op profiling": ("enable_op_profiling", False),
    "Release dynamic tensor memory": ("release_dynamic_tensors", False),
    "Optimize memory usage for large tensors": ("optimize_memory_for_large_tensors", 0),
    "Constant CAST output cache": ("enable_builtin_cast_constant_cache", False),
    "Disable delegate clustering": ("disable_delegate_clustering", False),
    "Max number of delegated partitions": ("max_delegated_partitions", 0),
    "Min nodes per partition": ("min_nodes_per_partition", 0),
    "Index of the first node that could be delegated": ("first_delegate_node_index", 0),
    "Index of the last node that could be delegated": ("last_delegate_node_index", 2**31 - 1),
    "Directory for delegate serialization": ("delegate_serialize_dir", ""),
    "Accelerators": ("accelerators", ""),
    "Dispatch lib": ("dispatch_library_path", ""),
    "dispatch_library_path": ("dispatch_library_path", ""),
    "Compiler plugin": ("compiler_plugin_library_path", ""),
    "compiler_plugin_library_path": ("compiler_plugin_library_path", ""),
    "compiler_cache_path": ("compiler_cache_path", ""),
    "Use xnnpack": ("use_xnnpack", None),
    "xnnpack_force_fp16": ("xnnpack_force_fp16", False),
    "xnnpack_weight_cache_file_path": ("xnnpack_weight_cache_file_path", ""),
    "Extra flags for XNNPACK runtime": ("xnnpack_runtime_flags", 0),
    "Use ynnpack": ("use_ynnpack", False),
    "YNNPACK static shape": ("ynnpack_static_shape", False),
    "YNNPACK fast math": ("ynnpack_fast_math", False),
    "YNNPACK consistent arithmetic": ("ynnpack_consistent_arithmetic", False),
    "YNNPACK no excess precision": ("ynnpack_no_excess_precision", False),
    "Use gpu": ("use_gpu", False),
    "Allow lower precision in gpu": ("gpu_precision_loss_allowed", True),
    "Enable running quant models in gpu": ("gpu_experimental_enable_quant", True),
    "Prefer maximizing the throughput in gpu": ("gpu_inference_for_sustained_speed", False),
    "GPU backend": ("gpu_backend", ""),
    "GPU delegate wait type": ("gpu_wait_type", ""),
    "Number of GPU delegate invoke loop iterations": ("gpu_invoke_loop_times", -1),
    "Latency will be divided by it.": ("gpu_invoke_loop_times", 1),
    "Use NNAPI": ("use_nnapi", False),
    "Use nnapi": ("use_nnapi", False),
    "Use legacy nnapi": ("use_legacy_nnapi", False),
    "NNAPI accelerator name": ("nnapi_accelerator_name", ""),
    "NNAPI execution preference": ("nnapi_execution_preference", ""),
    "Model execution priority in nnapi": ("nnapi_execution_priority", ""),
    "Disable NNAPI cpu": ("disable_nnapi_cpu", True),
    "Allow fp16 in NNAPI": ("nnapi_allow_fp16", False),
    "Allow dynamic dimensions in NNAPI": ("nnapi_allow_dynamic_dimensions", False),
    "Use burst mode in NNAPI": ("nnapi_use_burst_mode", False),
    "Use Hexagon": ("use_hexagon", False),
    "Hexagon lib path": ("hexagon_lib_path", "/data/local/tmp"),
    "Hexagon profiling": ("hexagon_profiling", False),
    "Use CoreML": ("use_coreml", False),
    "CoreML version": ("coreml_version", 0),
    "External delegate path": ("external_delegate_path", ""),
    "External delegate options": ("external_delegate_options", ""),
    "Delegate settings file path": ("stable_delegate_settings_file", ""),
}
_MODEL = ("Graph", "Model")
_THREADS = ("Num threads", "#threads used for CPU inference")
_KNOWN = (*_SETTINGS, *_MODEL, *_THREADS)
# These say how long to measure, what to check and what to print, and leave an inference as it is.
_OF_THE_TOOL = re.compile(
    r"verbosely|(Min|Max) (num|runs|warmup)|Benchmark name|Output prefix|[Mm]emory footprint|List signatures"
    r"|Require full delegation|profiling (output|buffer)|[Ee]xport|Print p|File path to|display length"
    r"|supported flags|token/key|accelerators available"
)


@lru_cache  # A log repeats the same few lines for each run.
def known_option(line: str) -> str:
    """Returns the known option's words that end the text, whatever stands before them, or else an empty string."""
    return max((words for words in _KNOWN if line.endswith(words)), key=len) if line.endswith(_KNOWN) else ""


def set_option(run: ToolRun, words: str, value: str) -> None:
    """An option that isn't known, such as one of a vendor's delegate, is kept under its own words."""
    if words in _THREADS:
        run.threads = int(value) or None if re.fullmatch(r"\d{1,4}", value) else run.threads
    elif words in _MODEL:
        run.name_after(value)
    elif words in _SETTINGS:
        name, default = _SETTINGS[words]
        if value and (typed := _typed(value, default)) != default:
            run.settings[name] = typed
    elif value and not _OF_THE_TOOL.search(words) and (name := "_".join(re.findall(r"\w+", words.lower()))):
        run.settings[name] = _typed(value, 0)


def _typed(value: str, default: Default) -> bool | int | str:
    if isinstance(default, str) or not re.fullmatch(r"-?\d{1,18}", value):
        return value
    return bool(int(value)) if isinstance(default, bool | None) else int(value)
