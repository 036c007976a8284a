"""What is known of fairlap's own ExecuTorch is kept between commands, and never outlives the files."""

from importlib.machinery import ModuleSpec

from fairlap.runtimes.executorch import install


def test_the_probe_runs_again_only_when_a_library_changes(tmp_path, monkeypatch):
    folder, probes, probe = tmp_path / "executorch", [], install._probe
    for name in ("lib/libexecutorch.so", "include/executorch/extension/module/module.h"):
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text("old")
    spec = ModuleSpec("executorch", None)
    spec.submodule_search_locations = [str(folder)]
    monkeypatch.setenv("FAIRLAP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("importlib.util.find_spec", lambda name: spec)
    monkeypatch.setattr(install, "_probe", lambda *given: probes.append(given) or probe(*given, str(folder)))
    first = install._own_install()
    assert install._own_install() == first and len(probes) == 1
    (folder / "lib/libexecutorch.so").write_text("new")
    assert install._own_install().build != first.build
