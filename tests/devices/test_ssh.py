import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from board import SSHD, Board, free_port
from conftest import TESTS, cached
from devices.moments import before_each_block, in_round, shorten, until
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fairlap import InputError, MeasureError, report, run
from fairlap.devices import open_device, shell, ssh
from fairlap.devices.local import Local
from fairlap.protocol import Runner
from fairlap.record.observations import Runtime
from fairlap.runtimes.executorch.install import find_install
from fairlap.suites.benches import bench_of

sys.path.append(str(TESTS / "runtimes"))

pytestmark = [
    pytest.mark.ssh,
    pytest.mark.skipif(not SSHD or sys.platform != "linux", reason="needs Linux and sshd: install openssh-server"),
]
ON = ("--device", "ssh:pi")
QUICK = (*ON, "--time", "0.001", "--threads", "1", "--json")
FAIRLAP = [sys.executable, "-m", "fairlap"]
NASTY = """-a "b" 'c' $(touch pwned) `touch pwned` \\ * ü\n;"""
# The real compiler, which builds the same sources only once. Their staged folder is named after their hashes.
COMPILER = """#!/bin/sh
[ "$1" != --version ] || exec c++ --version
for output; do :; done
kept={folder}/$(printf '%s\\n' "$@" | sed '$d; s|.*/files/||' | sha256sum | cut -c-32)
[ -e "$kept" ] || {{ c++ "$@" && cp "$output" "$kept.$$" && mv "$kept.$$" "$kept"; }} && cp "$kept" "$output"
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    board = Board(tmp_path_factory.mktemp("board"))
    (board.home / "fairlap-env").symlink_to(sys.prefix)
    kept = cached("board-runners", find_install(None), lambda folder: None)
    (board.folder / "c++").write_text(COMPILER.format(folder=kept))
    (board.folder / "c++").chmod(0o755)
    yield board
    board.stop()


@pytest.fixture
def board(server, monkeypatch):
    """Its login prints, as many do. After every test, nothing runs on it."""
    monkeypatch.setenv("PATH", f"{server.bin}:{os.environ['PATH']}")
    server.configure()
    server.profile.write_text(f"printf 'Welcome\\nto the board'; export CXX={server.folder}/c++ CXXFLAGS=-O0\n")
    shorten(monkeypatch, rounds=1)
    yield server
    assert until(lambda: not server.processes()), [process.cmdline() for process in server.processes()]
    assert not (server.home / "pwned").exists() and not (server.cache / "scratch").exists()


@contextmanager
def held():
    with open_device("ssh:pi") as device, device.exclusive(lambda: None):
        yield device


def replace_program(board, folder, name, script):
    (folder / "bin").mkdir(exist_ok=True)
    (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / "bin" / name).chmod(0o755)
    board.profile.write_text(f"{board.profile.read_text()}PATH={folder}/bin:$PATH\n")


def runners(board):
    found = []
    for process in board.processes():
        with suppress(psutil.Error):
            found += [process] if process.name().startswith("runner-") else []
    return found


def staged(board):
    """A file that is sent again is a new one."""
    return {path: path.stat().st_ctime_ns for path in board.cache.glob("files/*/*")}


def scripted(script):
    return Runner(Runtime(name="sh"), ["sh", "-c", script], lambda refusal, log: MeasureError())


def said(outcome):
    return " ".join(outcome.stderr.split())


def test_a_run_gives_the_record_of_a_local_one(board, fairlap, zoo):
    model = shutil.copy(zoo / "cnn.pte", f"./{NASTY}.p$(touch pwned)'e")
    files = "--input", zoo / "cnn.in.safetensors", "--expect", zoo / "cnn.out.safetensors"
    logins = board.logins()
    there, here = fairlap("run", model, *files, *QUICK), fairlap("run", model, *files, *QUICK[2:])
    assert board.logins() == logins + 1
    assert there.case["outputs"] == here.case["outputs"] and there.case["outputs"][0]["result"] == "pass"
    assert there.case.keys() == here.case.keys() and there.case["metrics"].keys() == here.case["metrics"].keys()
    assert there.case["runtime"] == here.case["runtime"]
    assert there.json["devices"] == [here.json["devices"][0] | {"name": "ssh:pi"}]
    assert len(list(board.cache.glob("runner-*"))) == 1

    before = staged(board)
    again = fairlap("run", shutil.copy(model, "renamed.p$(touch pwned)'e"), *files, *QUICK)
    assert again.exit_code == 0 and staged(board) == before and "Compiling" not in again.stderr


def test_compared_cases_take_turns_and_the_waiting_one_is_paused(board, fairlap, zoo, monkeypatch):
    def paused():
        found = [process.pid for process in runners(board) if process.status() == psutil.STATUS_STOPPED]
        return len(found) == 1 and found[0]

    seen = []
    before_each_block(monkeypatch, lambda: seen.append(until(paused, 5)))
    outcome = fairlap("compare", zoo / "cnn.pte", zoo / "cnn.pte", *ON, "--threads", "2", "--time", "0.001")
    assert outcome.exit_code == 0 and "identical" in outcome.stdout
    assert all(seen) and len(set(seen)) == 2


def test_a_profile_comes_back(board, fairlap, zoo):
    there, here = (fairlap("profile", zoo / "cnn.pte", *options).case for options in (QUICK, QUICK[2:]))
    names = [sorted(operator["op"] for operator in case["operators"]) for case in (there, here)]
    assert names[0] and names[0] == names[1]


@pytest.mark.onnx
def test_a_python_worker_finds_the_weights_beside_its_model(board, fairlap, tmp_path):
    import conv_net
    import onnx_models

    (tmp_path / "sub folder").mkdir()
    external = {"save_as_external_data": True, "location": "sub folder/it's $net.data", "size_threshold": 0}
    model = onnx_models.save(tmp_path / "net.onnx", onnx_models.net(), **external)
    np.save("image.npy", conv_net.IMAGE)
    np.savez("right.npz", **dict(zip(("scores", "features"), conv_net.expected(conv_net.IMAGE), strict=True)))
    case = fairlap("run", model, "--input", "image.npy", "--expect", "right.npz", *QUICK).case
    assert [output["result"] for output in case["outputs"]] == ["pass", "pass"]


@pytest.mark.llm
def test_a_language_model_generates(board, fairlap, tiny_llama):
    case = fairlap("llm", tiny_llama, "--prompt-tokens", "9", "--new-tokens", "5", *QUICK).case
    assert case["device"] == "ssh:pi" and case["metrics"]["prompt_tokens"]["value"] == 9
    assert case["metrics"]["decode_rate"]["value"] > 0


@pytest.mark.llm
def test_other_runtimes_are_scored_there(board, fairlap, tiny_gguf, tiny_genai, monkeypatch):
    from language_models import prose

    monkeypatch.setattr("fairlap.measure.rounds.MIN_ROUNDS", 1)
    Path("text.txt").write_text(prose(500))
    case = fairlap("llm", tiny_gguf, tiny_genai, "--data", "text.txt", "--limit", "2", "--new-tokens", "3", *QUICK).case
    assert case["device"] == "ssh:pi" and case["metrics"]["kl_divergence"]["value"] < 1e-5


def test_a_tekken_tokenizer_keeps_the_name_that_it_is_known_by(board, tmp_path):
    (tmp_path / "tekken.json").write_text("{}")
    with held() as device:
        assert device.platform.stage(tmp_path / "tekken.json").endswith("tekken.json")


def test_runners_are_paused_and_ended_where_a_wrapper_starts_the_shell(board):
    board.profile.write_text('sh -c "$SSH_ORIGINAL_COMMAND"; exit\n')
    with held() as device:
        with closing(device.start(scripted("echo $$; exec sleep 1234"), 1)) as channel:
            runner = psutil.Process(int(channel.receive(20)))
            channel.pause()
            assert until(lambda: runner.status() == psutil.STATUS_STOPPED)
        assert until(lambda: runner not in board.processes())


def test_more_launches_than_the_server_has_sessions(board):
    with held() as device:
        watching, channels = device.watch(), [device.start(scripted("cat"), 1) for _ in range(11)]
        for number, channel in enumerate(channels):
            with closing(channel):
                channel.send(b"%d\n" % number)
                assert channel.receive(20) == b"%d" % number
        assert watching().other_load is None


def test_a_runner_is_pinned_and_its_work_is_not_another_programs(board):
    spin = "grep Cpus_allowed_list /proc/self/status; timeout 0.2 sh -c 'while :; do :; done'; times"
    with held() as device:
        stat = Path(f"/proc/{device.shell.parent}/stat")
        with closing(device.start(scripted(f"""{spin}; echo '{{"done":true}}'"""), 1)) as channel:
            assert re.fullmatch(rb"Cpus_allowed_list:\s+\d+", channel.receive(20))
            *_, children, _ = (channel.receive(20) for _ in range(3))
        used = float(re.match(rb"0m([\d.]+)", children)[1])
        assert until(lambda: int(stat.read_text().rpartition(")")[2].split()[13]) >= used * 100 - 1 > 0)


def test_any_bytes_go_there_and_back(board, tmp_path):
    with held() as device:

        @settings(max_examples=6, suppress_health_check=[HealthCheck.too_slow])
        @given(st.binary() | st.just(b"\n" + device.shell.mark + b" 0\n"), st.integers(1, 3000))
        def check(data, times):
            path = tmp_path / f"{len(list(tmp_path.iterdir()))}.{NASTY}"
            path.write_bytes(data * times)
            with device.staging.collecting(tmp_path / "back") as prefix:
                device.platform.call(["cp", device.platform.stage(path), f"{prefix}0"])
            assert (tmp_path / "back0").read_bytes() == data * times

        check()


def test_an_old_result_is_never_taken_for_a_new_one(board, tmp_path):
    old = board.cache / "scratch/written-0/file0"
    old.parent.mkdir(parents=True)
    old.write_text("left by a power cut")
    with held() as device, device.staging.collecting(tmp_path / "out") as prefix:
        assert f"{prefix}0" == str(old)
    assert not list(tmp_path.iterdir())


def test_a_file_that_is_cut_short_is_never_trusted(board, tmp_path):
    path = tmp_path / "model"
    path.write_bytes(os.urandom(3000))
    with held() as device:
        there = Path(device.platform.stage(path))
    there.chmod(0o600)
    os.truncate(there, 1000)
    replace_program(board, tmp_path, "cat", "head -c 2000")
    with held() as device, pytest.raises(MeasureError, match="model didn't arrive whole on ssh:pi: it was cut short"):
        device.platform.stage(path)
    assert not there.exists()
    (tmp_path / "bin/cat").unlink()
    with held() as device:
        assert Path(device.platform.stage(path)).read_bytes() == path.read_bytes()


def test_a_disk_that_fills_during_a_copy(board, fairlap, zoo, tmp_path):
    cat = shutil.which("cat")  # Only the model is this large.
    replace_program(board, tmp_path, "cat", f'head -c 1000000 && [ -z "$(head -c 9 | od -An)" ] || {cat} > /dev/full')
    Path("new.pte").write_bytes((zoo / "cnn.pte").read_bytes() + bytes(3_000_000))
    outcome = fairlap("run", "new.pte", *QUICK)
    assert outcome.exit_code == 3 and "new.pte didn't arrive whole on ssh:pi: the disk is full" in said(outcome)


def test_unused_files_make_room_and_then_a_full_disk_is_named(board, tmp_path):
    board.profile.write_text(f"export FAIRLAP_CACHE={tmp_path}/cache\n")
    free = f"$((6000 - $(du -sk {tmp_path}/cache | cut -f1)))"
    replace_program(board, tmp_path, "df", f'echo "Filesystem Available Capacity"; echo "a disk {free} 50% /"')
    files = [tmp_path / name for name in "abcd"]
    for file in files:
        file.write_bytes(os.urandom(2_000_000))
    with held() as device:
        old, used = (Path(device.platform.stage(file)) for file in files[:2])
    with held() as device:
        device.platform.stage(files[1])
        new = Path(device.platform.stage(files[2]))
        assert [path.exists() for path in (old, used, new)] == [False, True, True]
        with pytest.raises(MeasureError, match=r"d doesn't fit on ssh:pi: it needs 3\.0 MB .* has 2\.\d MB free"):
            device.platform.stage(files[3])


def test_old_files_go_and_clean_removes_the_rest(board, fairlap, tmp_path, monkeypatch):
    monkeypatch.setattr("fairlap.inspecting.devices._WATCH_SECONDS", 0.05)
    board.profile.write_text(f"export FAIRLAP_CACHE={tmp_path}/cache\n")
    for name, days in (("remote/files/old", 16), ("remote/files/recent", 13), ("the user's", 99)):
        (tmp_path / "cache" / name).mkdir(parents=True)
        os.utime(tmp_path / "cache" / name, (0, time.time() - days * 86400))
    with held():
        assert [path.name for path in (tmp_path / "cache/remote/files").iterdir()] == ["recent"]
    (found,) = fairlap("devices", *ON, "--clean", "--json").json["devices"]
    assert found["device"]["name"] == "ssh:pi" and found["state"]["other_load"] >= 0
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["the user's"]
    assert fairlap("devices", "--clean").exit_code == 2


def test_the_lock_is_the_one_that_fairlap_on_the_board_takes(board, monkeypatch):
    monkeypatch.setenv("FAIRLAP_LOCK", str(board.lock))
    order, local = [], Local().exclusive(lambda: None)

    def release():
        order.append("waited")
        local.__exit__(None, None, None)

    local.__enter__()
    with open_device("ssh:pi") as device:
        with device.exclusive(release):
            order.append(subprocess.run(["flock", "-n", board.lock, "true"]).returncode)
        order.append(subprocess.run(["flock", "-n", board.lock, "true"]).returncode)
    assert order == ["waited", 1, 0]


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_ending_the_host_leaves_nothing(board, zoo, tmp_path, number, code):
    command = [*FAIRLAP, "compare", zoo / "cnn.pte", zoo / "cnn.pte", *ON, "--threads", "2", "--time", "600"]

    with subprocess.Popen(
        command,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
    ) as host:
        assert any(line.startswith("Round 1") for line in host.stderr)
        assert until(lambda: len(runners(board)) == 2)
        os.killpg(host.pid, number)
        assert "Traceback" not in host.stderr.read()
    assert host.returncode == code


def test_changes_are_put_back_last_first_after_ctrl_c(board, tmp_path):
    with pytest.raises(KeyboardInterrupt), held() as device:
        for step in ("first", "second"):
            device.shell.put_back_later(f"echo {step} >> {tmp_path}/undone")
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        device.shell.run("sleep 0.3")
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    assert (tmp_path / "undone").read_text() == "second\nfirst\n"


class Cable:
    """Carries one connection to the board. Once pulled it carries nothing, and tells neither end."""

    def __init__(self, board):
        self.pulled, self.ends = False, [socket.create_server(("127.0.0.1", 0))]
        board.configure(Port=self.ends[0].getsockname()[1])
        threading.Thread(target=self.plug_in, args=[board.port], daemon=True).start()

    def plug_in(self, port):
        ends = self.ends[0].accept()[0], socket.create_connection(("127.0.0.1", port))
        self.ends += ends
        for source, sink in (ends, ends[::-1]):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self.carry, args=[source, sink], daemon=True).start()

    def carry(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(65536)) and not self.pulled:
                sink.sendall(data)

    def close(self):
        for end in self.ends:
            end.close()


def run_with_fault(zoo, tmp_path, monkeypatch, fault):
    """The fault strikes two live runners in the second round."""
    shorten(monkeypatch, rounds=2)
    in_round(monkeypatch, 2, fault)
    options = {"device": "ssh:pi", "threads": [2], "time": 0.001, "save": tmp_path / "kept"}
    result = run(zoo / "cnn.pte", zoo / "mlp.pte", **options)
    assert result.exit_code == 3 and report(tmp_path / "kept").cases == result.cases
    assert all(case.launches and case.metrics["latency"].value > 0 for case in result.cases)
    return result.cases


def test_a_pulled_cable_keeps_the_rounds_and_the_board_cleans_up_alone(board, zoo, tmp_path, monkeypatch):
    monkeypatch.setattr(ssh, "SILENT_SECONDS", 1)
    monkeypatch.setattr(shell, "LEASE_SECONDS", 2)
    with closing(Cable(board)) as cable:
        cases = run_with_fault(zoo, tmp_path, monkeypatch, lambda: setattr(cable, "pulled", True))
        assert all("the connection to ssh:pi was lost" in case.error for case in cases)
        assert until(lambda: not runners(board) and not (board.cache / "scratch").exists())
        assert subprocess.run(["flock", "-w", "5", board.lock, "true"]).returncode == 0


def test_a_runner_s_log_is_not_given_as_the_cause_of_a_lost_connection(board):
    with held() as device, closing(device.start(scripted("echo noise >&2; read -r line; kill -KILL 0"), 1)) as channel:
        assert until(lambda: "noise" in channel.log())
        channel.send(b"\n")
        with pytest.raises(MeasureError, match="ssh:pi was lost") as lost:
            channel.receive(20)
    assert "noise" not in str(lost.value)


def test_a_runner_killed_for_memory_leaves_the_other(board, zoo, tmp_path, monkeypatch):
    killed, other = sorted(
        run_with_fault(zoo, tmp_path, monkeypatch, lambda: runners(board)[0].kill()), key=lambda case: case.status
    )
    assert "as happens when memory runs out" in killed.error and other.status == "ok"
    assert other.launches > killed.launches


def test_a_hung_runner_is_ended_with_its_children(board):
    with held() as device:
        with closing(device.start(scripted("sleep 1234 & echo $!; wait"), 1)) as channel:
            child = psutil.Process(int(channel.receive(20)))
            with pytest.raises(TimeoutError):
                channel.receive(0.1)
        assert until(lambda: child not in board.processes())


def test_a_failure_does_not_name_the_boards_home(board, fairlap, zoo):
    outcome = fairlap("run", zoo / "mlp.pte", "--library", zoo / "cnn.pte", *QUICK)
    assert outcome.exit_code == 2 and "a library didn't load: ~/.cache/fairlap" in outcome.case["error"]


def test_what_the_board_lacks_is_named_with_its_command(board, fairlap, zoo, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", board.home / "bare"], check=True)
    for runtime, phrase in (
        ("~/bare", "~/fairlap-env/bin/pip install 'executorch>="),
        ("$(touch pwned)", "does not exist on ssh:pi"),
    ):
        outcome = fairlap("run", zoo / "mlp.pte", "--runtime", runtime, *QUICK)
        assert outcome.exit_code == 2 and phrase in said(outcome)
    board.profile.write_text("export CXX=absent++\n")
    outcome = fairlap("run", zoo / "mlp.pte", *QUICK)
    assert outcome.exit_code == 3 and "compiler on ssh:pi: CXX names absent++" in said(outcome)
    replace_program(board, tmp_path, "uname", "echo Darwin")
    assert "ssh:pi runs Darwin" in said(fairlap("devices", *ON))


def test_each_failed_login_has_its_own_message(board, fairlap, tmp_path, monkeypatch):
    monkeypatch.setattr(ssh, "CONNECT_SECONDS", 1)
    (tmp_path / "changed").write_text(f"board {(board.folder / 'stranger.pub').read_text()}")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for changes, code, phrase in (
            ({"IdentityFile": board.folder / "stranger"}, 2, "refused the login. Make `ssh pi` work"),
            ({"UserKnownHostsFile": "/dev/null"}, 2, "host key that isn't known yet"),
            ({"UserKnownHostsFile": tmp_path / "changed"}, 2, "another host key than before"),
            ({"Port": free_port()}, 3, "refused the connection"),
            ({"Port": silent.getsockname()[1]}, 3, "doesn't answer"),
        ):
            board.configure(**changes)
            outcome = fairlap("devices", *ON)
            assert outcome.exit_code == code and phrase in said(outcome)


def test_a_port_and_settings_meant_for_logins_by_hand(board):
    board.configure(Port=free_port(), RequestTTY="force", RemoteCommand="exit 9", ControlMaster="auto")
    with open_device(f"ssh:pi:{board.port}") as device:
        assert device.shell.run("echo hello") == "hello\n"


@pytest.mark.parametrize("host", ["", "-V", "-oProxyCommand=true", "me@-V", "pi;true", "$(true)", "pi -v", "pi\n"])
def test_a_host_name_is_never_an_option_or_code(monkeypatch, host):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="names no host"), open_device(f"ssh:{host}"):
        pass


def test_a_timeout_ends_the_wait_for_the_boards_named_holder(board, fairlap, zoo):
    with open_device("ssh:pi") as device, device.exclusive(pytest.fail):
        outcome = fairlap("run", zoo / "mlp.pte", *ON, "--timeout", "0.1")
    assert outcome.exit_code == 3 and f"held by process {os.getpid()} (fairlap)" in outcome.stderr
    assert not list(board.lock.iterdir())


def test_a_suite_sees_a_runtime_that_was_installed_on_the_board(board, tmp_path):
    before = bench_of("ssh:pi", "").software
    (tmp_path / "onnxruntime_gpu-9.9.dist-info").mkdir()
    (tmp_path / "onnxruntime_gpu-9.9.dist-info/METADATA").write_text("Name: onnxruntime_gpu\nVersion: 9.9\n")
    board.profile.write_text(f"export PYTHONPATH={tmp_path}\n")
    assert "executorch " in before and "9.9" not in before
    assert "onnxruntime-gpu 9.9" in bench_of("ssh:pi", "").software
