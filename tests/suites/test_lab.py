"""A real scheduler and real workers, as processes on loopback."""

import hashlib
import json
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil
import pytest
from conftest import TESTS
from suites import Processes, ended, results, runners, unfinished, until, with_tokenizer, write_suite

import fairlap as api
from fairlap.devices.lock import locked
from fairlap.platforms import cache_folder
from fairlap.record import store

pytest.importorskip("distributed")
pytestmark = pytest.mark.lab
QUICK = "time = 0.05\nthreads = 1\n"


class Lab(Processes):
    def __init__(self, folder, *options):
        super().__init__()
        self.folder, self.options = folder, options
        self.scheduler = self.start("scheduler", "127.0.0.1:0", *options)
        self.address = self.said(self.scheduler).split()[-1]

    def said(self, process):
        line = process.stdout.readline()
        assert line, process.stderr.read()
        return line

    def workers(self, *hosts):
        """Each has a lock and a cache of its own, as another host would."""
        started = []
        for host in hosts:
            home = self.folder / host
            home.mkdir()
            for runner in cache_folder().glob("runner-*"):
                (home / runner.name).symlink_to(runner)
            environment = os.environ | {"FAIRLAP_CACHE": str(home), "FAIRLAP_LOCK": str(home / "lock")}
            options = "--device", "local", "--name", host, *self.options
            started.append(self.start("worker", self.address, *options, env=environment, cwd=home))
        for worker in started:
            assert self.said(worker).startswith("Offering local@")
        return started

    def listening(self):
        sockets = [
            each
            for process in self.started
            if process.poll() is None
            for each in psutil.Process(process.pid).net_connections()
        ]
        return [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN]


@pytest.fixture(scope="module", autouse=True)
def loopback_only(tmp_path_factory, zoo):
    folder = tmp_path_factory.mktemp("stray")
    api.run(zoo / "mlp.pte", time=0.01, save=folder / "record")  # Builds the runner, once for all hosts.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STRAY_ADDRESSES", str(folder / "log"))
        yield
    assert not (folder / "log").exists(), (folder / "log").read_text()


@pytest.fixture(scope="module")
def lab(tmp_path_factory, loopback_only):
    with closing(Lab(tmp_path_factory.mktemp("lab"))) as lab:
        [lab.steady] = lab.workers("steady")
        yield lab


def test_files_travel_once_by_hash_and_records_come_back(fairlap, zoo, lab):
    text = f"""{QUICK}
        [[cases]]
        models = "new/mlp.pte"
        baseline = "../mlp.pte"
        inputs = "samples"
        [[cases]]
        models = "split.pte"
        weights = "*.ptd"
        inputs = "big.npz:x"
        devices = "local@st*"
        [[cases]]
        models = "bad.pte"
    """
    suite = write_suite(text, zoo, ("mlp.pte", "new/mlp.pte"), ("mlp.pte", "../mlp.pte"), "split.pte", "split.ptd")
    Path("nightly/bad.pte").write_text("not a model")
    Path("nightly/samples").mkdir()
    for number in range(3):
        np.save(f"nightly/samples/{number}.npy", np.full((1, 16), number, np.float32))
    np.savez("nightly/big.npz", x=np.ones((1, 16), np.float32), ballast=np.arange(1_200_000))  # Three pieces.
    outcome = fairlap("suite", suite, "--scheduler", lab.address, "--json")
    assert results(outcome) == {
        "new/mlp.pte, 1 thread on local": "pass",
        "split.pte, 1 thread on local@steady": "measured",
        "bad.pte, 1 thread on local": "error",
    }
    assert {each["host"] for each in outcome.json["outcomes"]} == {"steady"}
    base, new, _, bad = outcome.json["cases"]
    assert (base["files"][0]["path"], new["inputs"]["samples"]) == ("../mlp.pte", 3)
    assert bad["error"].startswith("bad.pte is not a model")
    assert store.load(Path(outcome.json["outcomes"][0]["record"])).header.plan.interleaved
    kept = {path: path.stat().st_ino for path in (lab.folder / "steady/lab").iterdir()}
    assert len(kept) == 8 and all(path.name == hashlib.sha256(path.read_bytes()).hexdigest() for path in kept)
    assert "(local@steady)" in fairlap("suite", suite, "--scheduler", lab.address).stdout
    assert kept == {path: path.stat().st_ino for path in (lab.folder / "steady/lab").iterdir()}


def test_an_onnx_model_s_external_data_travels_with_it(fairlap, zoo, lab):
    onnx = pytest.importorskip("onnx")
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> g (float[4] x) => (float[4] y) { y = Add(x, w) }'
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(4, dtype=np.float32), "w"))
    suite = write_suite(QUICK + 'models = "add.onnx"\ninputs = "ones"\nexpect = "values:1,2,3,4"', zoo)
    onnx.save(model, "nightly/add.onnx", save_as_external_data=True, location="add.data", size_threshold=0)
    outcome = fairlap("suite", suite, "--scheduler", lab.address, "--json")
    assert outcome.exit_code == 0 and [file["path"] for file in outcome.case["files"]] == ["add.onnx", "add.data"]


@pytest.mark.llm
def test_a_language_model_s_tokenizer_and_prompt_travel_with_it(fairlap, tiny_llama, lab):
    text = 'command = "llm"\nmodels = "m.pte"\nprompt_file = "story.txt"\nnew_tokens = 4'
    suite = write_suite(QUICK + text, tiny_llama.parent, *with_tokenizer(tiny_llama, "m"))
    Path("nightly/story.txt").write_text("Once upon a time")
    outcome = fairlap("suite", suite, "--scheduler", lab.address, "--json")
    assert results(outcome) == {"m.pte, llm, 1 thread on local": "measured"}, outcome.stderr
    assert outcome.json["outcomes"][0]["host"] == "steady" and outcome.case["metrics"]["decode_rate"]["value"] > 0
    assert {file["role"]: file["path"] for file in outcome.case["files"]}["tokenizer"] == "m.tokenizer.json"


def test_a_file_that_is_damaged_or_removed_in_the_cache_is_sent_again(fairlap, zoo, lab):
    suite = write_suite(QUICK + 'models = "log.pte"\ninputs = [["ones"], ["full:2"], ["full:3"]]', zoo, "log.pte")
    whole = (zoo / "log.pte").read_bytes()
    copy = lab.folder / "steady/lab" / hashlib.sha256(whole).hexdigest()
    copy.parent.mkdir(exist_ok=True)
    for damaged in (whole[:100], whole + b"0"):  # One that doesn't load, and one that does.
        copy.write_bytes(damaged)
        assert api.suite(suite, scheduler=lab.address).exit_code == 0 and copy.read_bytes() == whole
    result = api.suite(suite, scheduler=lab.address, progress=lambda doing, done: done == 1 / 3 and copy.unlink())
    assert result.exit_code == 0


def test_a_suite_that_is_cut_off_from_the_scheduler_ends_and_can_resume(fairlap, zoo, lab):
    from distributed import Client

    client = lab.start(
        "suite", write_suite('models = "mlp.pte"\ntime = 600', zoo, "mlp.pte"), "--scheduler", lab.address
    )
    until(lambda: runners(lab.steady))
    with Client(lab.address, set_as_default=False) as other:
        other.run_on_scheduler(
            lambda own, dask_scheduler: [
                link.abort() for name, link in dask_scheduler.client_comms.items() if name != own
            ],
            other.id,
        )
    log = client.communicate(timeout=30)[1]
    assert client.returncode == 3 and "has gone" in log and list(Path(".fairlap").glob("unfinished-*"))


def test_a_worker_that_waits_for_the_lock_ends_at_once_and_an_idle_one_s_loss_is_no_task_s_fault(fairlap, zoo, lab):
    from fairlap.suites.lab import hosting
    from fairlap.suites.lab.cluster import connect
    from fairlap.suites.lab.network import endpoint
    from fairlap.suites.measuring import Lost

    [worker] = lab.workers("locked")
    suite = write_suite('models = "mlp.pte"\ndevices = "local@locked"', zoo, "mlp.pte")
    with connect(endpoint(lab.address, None)) as cluster, locked(lab.folder / "locked/lock", print):
        [bench] = [bench for bench in cluster.benches() if bench.name == "local@locked"]
        client = lab.start("suite", suite, "--scheduler", lab.address)
        until(lambda: cluster._client.run(lambda: len(hosting.LOCKED_OUT), workers=[bench.id])[bench.id])
        worker.send_signal(signal.SIGINT)
        assert worker.wait(10) == 0
        client.kill()
        until(lambda: bench not in cluster.benches())
        with pytest.raises(Lost) as raised:
            cluster.measure(bench, None, Path(), bool, print)
        assert raised.type is Lost


def test_a_device_that_no_worker_offers_is_refused_up_front(fairlap, zoo, lab):
    suite = write_suite('models = "mlp.pte"\ndevices = ["local", "local@stedy"]', zoo, "mlp.pte")
    outcome = fairlap("suite", suite, "--scheduler", lab.address)
    assert outcome.exit_code == 2 and "The nearest is local@steady" in outcome.stderr


def test_a_worker_of_another_version_is_refused_up_front(fairlap, zoo, lab, monkeypatch):
    monkeypatch.setattr("fairlap.suites.lab.hosting.VERSIONED", "fairlap 99")
    outcome = fairlap("suite", write_suite('models = "mlp.pte"', zoo, "mlp.pte"), "--scheduler", lab.address)
    assert outcome.exit_code == 2 and "local@steady has another version" in outcome.stderr


def test_a_killed_worker_s_case_runs_again_elsewhere_and_counts_once(fairlap, zoo, lab):
    [doomed] = lab.workers("doomed")
    suite = write_suite('models = "*.pte"\ntime = 1.5\nthreads = 1', zoo, "mlp.pte", "cnn.pte")
    client = lab.start("suite", suite, "--scheduler", lab.address, "--json")
    orphans = until(lambda: runners(doomed))
    doomed.kill()
    printed, log = client.communicate(timeout=40)
    assert client.returncode == 0 and "Lost local@doomed" in log
    assert [case["status"] for case in json.loads(printed)["cases"]] == ["ok", "ok"]
    assert len(list(Path(".fairlap").rglob("*.fairlap"))) == 2 and ended(*orphans)


def test_a_killed_client_frees_the_device_and_resumes(fairlap, zoo, lab):
    text = QUICK + '[[cases]]\nmodels = "mlp.pte"\n[[cases]]\nmodels = "cnn.pte"\ntime = 600'
    suite = write_suite(text, zoo, "mlp.pte", "cnn.pte")
    client = lab.start("suite", suite, "--scheduler", lab.address)
    first = until(unfinished)[0].read_bytes()
    until(lambda: runners(lab.steady))
    client.kill()
    client.wait()
    suite.write_text(text.replace("600", "0.05"))
    outcome = fairlap("suite", suite, "--scheduler", lab.address, "--json")
    before, after = outcome.json["outcomes"]
    assert outcome.exit_code == 0 and before["resumed"] and "resumed" not in after
    assert Path(before["record"]).read_bytes() == first


def test_two_suites_take_turns_on_one_device(fairlap, zoo, lab):
    text = 'models = "mlp.pte"\ntime = 0.4\nthreads = 1\ninputs = [["ones"], ["zeros"], ["normal"]]'
    suites = [write_suite(text, zoo, "mlp.pte", name=name) for name in ("a.toml", "b.toml")]
    clients = [lab.start("suite", suite, "--scheduler", lab.address) for suite in suites]
    assert [client.wait(40) for client in clients] == [0, 0]
    headers = [(store.load(path).header, path.parent) for path in Path(".fairlap").rglob("*.fairlap")]
    spans = sorted((header.created.timestamp(), header.plan.duration / 1e9, folder) for header, folder in headers)
    assert len(spans) == 6 and all(start + length <= later[0] for (start, length, _), later in pairwise(spans))
    assert sum(one[2] != other[2] for one, other in pairwise(spans)) > 1, "one suite waited for the whole of the other"


def test_everything_listens_on_loopback_and_http_serves_nothing(lab):
    from distributed import Client

    assert {address.ip for address in lab.listening()} == {"127.0.0.1"}
    with Client(lab.address, set_as_default=False) as client:
        port = client.scheduler_info()["services"]["dashboard"]
    with socket.create_connection(("127.0.0.1", port)) as http:
        http.sendall(b"GET /json/identity.json HTTP/1.0\r\n\r\n")
        assert b" 404 " in http.recv(100)


@pytest.mark.parametrize("address", ["0.0.0.0:8786", "tcp://lab.invalid:8786", "[::]:8786", "tls://127.0.0.1:8786"])
def test_any_other_address_needs_tls(fairlap, zoo, address):
    suite = write_suite('models = "mlp.pte"', zoo, "mlp.pte")
    for command in (["scheduler"], ["worker"], ["suite", suite, "--scheduler"]):
        outcome = fairlap(*command, address)
        assert outcome.exit_code == 2 and "needs mutual TLS" in outcome.stderr


def test_a_port_in_use_is_named(lab):
    second = lab.start("scheduler", lab.address)
    log = second.communicate(timeout=30)[1]
    assert second.returncode == 2 and "can't listen" in log and "Traceback" not in log


def test_mutual_tls_as_documented_admits_only_its_own_certificates(fairlap, zoo, tmp_path, monkeypatch):
    [script] = re.findall(r"```sh\n(openssl.*?)```", (TESTS.parent / "docs/lab.md").read_text(), re.S)
    for authority in ("ours", "theirs"):
        Path(authority).mkdir()
        subprocess.run(["sh", "-e", "-c", script], cwd=authority, check=True, capture_output=True)
    shutil.copy("ours/ca.pem", "theirs/nightly/ca.pem")  # It trusts the lab, and the lab doesn't trust it.
    monkeypatch.setattr("fairlap.suites.lab.cluster.CONNECT_SECONDS", 1)
    suite = write_suite(QUICK + 'models = "mlp.pte"', zoo, "mlp.pte")
    with closing(Lab(tmp_path, "--tls", tmp_path / "ours/rack1")) as lab:
        [worker] = lab.workers("guarded")
        command = "suite", suite, "--scheduler", lab.address.removeprefix("tls://")
        assert fairlap(*command, "--tls", "ours/nightly").exit_code == 0
        for refused in (fairlap(*command), fairlap(*command, "--tls", "theirs/nightly")):
            assert refused.exit_code == 3 and "refused the connection" in refused.stderr
        assert {address.ip for address in lab.listening()} == {"127.0.0.1"}
        assert sum(wants_a_certificate(address) for address in lab.listening()) == 2  # The scheduler and the worker.
        assert "has no cert.pem" in fairlap(*command, "--tls", "ours").stderr

        suite.write_text('models = "mlp.pte"\ntime = 600')
        client = lab.start(*command, "--tls", "ours/nightly")
        running = until(lambda: runners(worker))
        worker.send_signal(signal.SIGINT)
        assert worker.wait(15) == 0 and ended(*running) and not worker.stderr.read()
        lab.scheduler.terminate()
        assert lab.scheduler.wait(15) == 0
        log = client.communicate(timeout=30)[1]
        assert client.returncode == 3 and "has gone" in log and "Traceback" not in log


def wants_a_certificate(address):
    """Dask speaks first to a peer that it has admitted."""
    context = ssl.create_default_context(cafile="ours/ca.pem")
    context.check_hostname = False
    with socket.create_connection(address, timeout=1) as plain:
        try:
            secured = context.wrap_socket(plain)
        except OSError:  # The HTTP port.
            return False
        with secured:
            try:
                return not secured.recv(1)
            except (ssl.SSLError, ConnectionError):
                return True
