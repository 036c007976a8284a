"""What is taken out of the messages in a bug report, and what stays."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairlap.checkup.bug_report import scrub
from fairlap.devices.names import names_of


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("connect to host 10.1.2.3 port 22", "connect to host <hidden> port 22"),
        ("adb: 192.168.0.7:5555: offline.", "adb: <hidden>: offline."),
        ("from fe80::1%eth0 and 2001:db8::7:1.", "from <hidden> and <hidden>."),
        ("ether b8:27:eb:01:02:03", "ether <hidden>"),
        ("someone@example.org: Permission denied", "<hidden>: Permission denied"),
        ("Connection to lab-7.example.com closed", "Connection to <hidden> closed"),
        ("at https://mirror.example/maven/x.aar", "at https://<hidden>"),
        ("The iPhone 00008130-000A1B2C3D4E5F60 is locked", "The iPhone <hidden> is locked"),
        ("no /home/someone and /Users/someone/secret/x.so", "no ~ and .../x.so"),
        ("in '/mnt/customer/project/lib.so' or ~/customer/a.h:3", "in '.../lib.so' or .../a.h:3"),
        ("g++ -I/mnt/customer/include a.cpp", "g++ -I.../include a.cpp"),
        ("/srv/it's a home/x: pi on PI-LAB, a Raspberry Pi's pid", ".../x: <hidden> on <hidden>, a Raspberry Pi's pid"),
    ],
)
def test_what_could_identify_someone_goes(text, left):
    assert scrub(text, ["/srv/it's a home", "pi-lab", "pi"]) == left


@pytest.mark.parametrize(
    "text",
    [
        "ExecuTorch 1.5.1 with g++ (Debian 12.2.0-14+deb12u1) 12.2.0 on 6.1.21-v8+",
        "E 00:00:00.001234 executorch:method.cpp:749] Missing operator: [0] aten::add.out",
        "java.lang.UnsatisfiedLinkError: dlopen failed: /data/local/tmp/fairlap/libexecutorch.so",
        "at java.io.File.<init> and /usr/lib/libc.so.6, 3/4 of it",
    ],
)
def test_what_explains_a_fault_stays(text):
    assert scrub(text, ["pi"]) == text


@given(st.ip_addresses(), st.sampled_from(["{}", "to {} port", "[{}]:22", "({}).", "host={},", "{}: refused"]))
def test_any_address_goes(address, around):
    assert address.is_unspecified or scrub(around.format(address), []) == around.format("<hidden>")


@given(st.text("aB7._-", min_size=6), st.text("a1 /:@.~"), st.text("a1 /:@.~"))
def test_a_known_name_goes_wherever_it_stands(name, before, after):
    assert name.strip(".") == "" or name not in scrub(before + name + after, [name])


def test_each_part_of_a_devices_name_is_private(monkeypatch):
    monkeypatch.setenv("PATH", "")  # So that no ssh reads the configuration of whoever runs the tests.
    assert {"me", "lab-7", "lab-7.example"} <= names_of("ssh:me@lab-7.example:2222")
    assert {"A1B2C3D4E5", "UDID7"} <= names_of("ios:UDID7,team=A1B2C3D4E5")
