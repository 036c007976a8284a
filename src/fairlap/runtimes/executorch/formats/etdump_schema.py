"""The fields that are read of etdump_schema_flatcc.fbs, with their places."""

from types import SimpleNamespace

ETDump = SimpleNamespace(run_data=1)
RunData = SimpleNamespace(events=3)
Event = SimpleNamespace(profile_event=0)
ProfileEvent = SimpleNamespace(
    name=0, instruction_id=2, delegate_debug_id_int=3, delegate_debug_id_str=4, start_time=6, end_time=7
)
