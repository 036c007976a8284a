"""What phones print. These need no tools."""

import io
import struct
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairlap.errors import InputError
from fairlap.formats import android
from fairlap.formats.android import Battery, read_attached, read_battery, read_properties, read_thermal
from fairlap.runtimes import android_build, onnx

pytestmark = pytest.mark.android


def properties(**values):
    return "".join(f"[ro.{name.replace('_', '.')}]: [{value}]\n" for name, value in values.items())


def sensor(value, kind, name="s", status=0):
    return f"\tTemperature{{mValue={value}, mType={kind}, mName={name}, mStatus={status}}}\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_properties(newline):
    text = properties(
        odm_build_fingerprint="acme/heron:13/X1",
        product_system_model="Generic System",
        product_model="H2-110",
        product_manufacturer="Acme",
        product_marketname="Heron 2",
        soc_manufacturer="QTI",
        soc_model="SM1234",
        build_version_release="15",
        build_version_sdk="35",
        product_cpu_abi="arm64-v8a",
        serialno="",
    )
    phone = read_properties(text.replace("\n", newline))
    assert phone == android.AndroidProperties("Acme H2-110 (Heron 2)", "QTI SM1234", "15", 35, "arm64-v8a", False, None)


@pytest.mark.parametrize("sign", [{"hardware": "ranchu"}, {"kernel_qemu": "1"}, {"boot_qemu": "1"}])
def test_an_emulator_with_a_preview(sign):
    phone = read_properties(properties(build_version_release="Baklava", soc_model="unknown", **sign))
    assert (phone.emulator, phone.release, phone.model, phone.chip) == (True, "Baklava", None, None)


def test_battery():
    text = "  AC powered: false\n  USB powered: true\n  level: 38\n  scale: 200\n  temperature: -35\n"
    vendor = "Backup\n  mSavedBatteryMaxTemp: 512\n  LLB MAN:\n  level: 3\n"
    assert read_battery(text + vendor) == Battery(level=0.19, temperature=-3.5, plugged=True)
    assert read_battery("  AC powered: false\n  level: 0\n  scale: 100\n  temperature: 0\n") == Battery(0, None, False)
    for made_up in ("  (UPDATES STOPPED -- use 'reset' to restart)\n", "  present: false\n"):
        assert read_battery(made_up + text) == Battery(None, None, None)


def test_only_current_temperatures_count():
    cached = "Thermal Status: 2\nCached temperatures:\n" + sensor(90.0, 0)
    current = "Current temperatures from HAL:\n" + sensor(61.5, 0) + sensor(66.25, 0, "big, core") + sensor(0.0, 3)
    thermal = read_thermal(cached + current + sensor(-273.0, 2) + sensor("NaN", 0) + sensor("-3.4028235E38", 2))
    assert (thermal.status, thermal.hottest(android.CPU)) == (2, 66.25)
    assert thermal.hottest(android.SKIN) is None and thermal.hottest(android.BATTERY) is None
    assert read_thermal(cached) == android.Thermal(2, [])
    assert read_thermal("IsStatusOverride: true\n" + cached).status is None
    assert read_thermal("Can't find service: thermalservice\n") == android.Thermal(None, [])


def test_a_hot_core_is_throttling_while_the_skin_is_cool():
    cool = "Thermal Status: 0\nCached temperatures:\n" + sensor(99.0, 0, status=5) + "Current temperatures from HAL:\n"
    assert read_thermal(cool + sensor(33.0, 3) + sensor(95.0, 0, status=3)).status == 3
    assert read_thermal("IsStatusOverride: true\n" + cool + sensor(95.0, 1, status=2)).status == 2
    # Neither a battery's current limit nor an absent sensor says anything about heat.
    assert read_thermal(cool + sensor(20.0, 8, status=6) + sensor(0.0, 0, status=6)).status == 0


def test_the_clock_limit_is_that_of_the_cluster_held_back_most():
    speeds = {"0/scaling": "1800000", "0/cpuinfo": "1800000", "4/scaling": "1500000", "4/cpuinfo": "3000000"}
    files = {f"policy{name}_max_freq": text for name, text in {**speeds, "7/scaling": "1"}.items()}
    assert (android.read_clock_limit(files), android.read_clock_limit({})) == (0.5, None)


def test_the_screen_is_off_while_the_phone_dozes():
    states = ("  mWakefulness=Awake\r\n", "  mWakefulness=Dozing\n", "  mWakefulnessChanging=false\n")
    assert list(map(android.read_screen_off, states)) == [False, True, None]


def test_a_library_is_as_aligned_as_its_least_aligned_loaded_segment():
    header = struct.pack("<6s26xQ14xHH6x", b"\x7fELF\x02\x01", 64, 56, 3)
    library = header + b"".join(struct.pack("<I44xQ", *each) for each in ((1, 65536), (2, 8), (1, 16384)))
    assert android.read_alignment(library) == 16384
    assert [android.read_alignment(library[:size]) for size in (0, 20, 100, 150)] == [None, None, None, 65536]


@given(st.binary(min_size=58, max_size=200))
def test_any_bytes_give_an_alignment_or_none(rest):
    assert (android.read_alignment(b"\x7fELF\x02\x01" + rest) or 0) >= 0


def test_an_aar_with_any_byte_wrong_is_unpacked_or_refused(tmp_path):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as aar:
        aar.writestr("classes.jar", b"classes")
        aar.writestr("jni/x86/libonnxruntime4j_jni.so", bytes(100))
    whole, path, refused = stream.getvalue(), tmp_path / "own.aar", 0
    for place in range(len(whole)):
        for byte in (b"\x09", b"\xff"):  # The first means encrypted as a flag, and Deflate64 as a method.
            path.write_bytes(whole[:place] + byte + whole[place + 1 :])
            try:
                android_build._check_library(onnx.LIBRARY, path, "x86")
                android_build._unpack(path, "x86", tmp_path / "classes.jar", tmp_path)
            except InputError as error:
                refused += str(path) in str(error)
    assert refused > len(whole) // 2 and (tmp_path / "classes.jar").read_bytes() == b"classes"


def test_attached():
    text = (
        "* daemon started successfully\nList of devices attached\nA1\tdevice\n10.0.0.2:5555\toffline\r\n"
        "adb-B2 (2)._adb-tls-connect._tcp\tunauthorized\nC3\tno permissions (user in plugdev group); see [url]\n\n"
    )
    assert list(read_attached(text).items()) == [
        ("A1", "device"),
        ("10.0.0.2:5555", "offline"),
        ("adb-B2 (2)._adb-tls-connect._tcp", "unauthorized"),
        ("C3", "no permissions"),
    ]


_PARTS = ["level: ", "scale: ", "temperature: ", "[ro.build.version.sdk]: [", "]", "\n", "Thermal Status: "]
_PARTS += ["Current temperatures from HAL:", "Temperature{mValue=", ", mType=0, mName=a, mStatus=", "0", "7", ".", "-"]


@given(st.lists(st.sampled_from(_PARTS) | st.text(max_size=3), max_size=30).map("".join))
def test_any_text_gives_sane_values_or_none(text):
    read_properties(text)
    assert 0 <= (read_battery(text).level or 0) <= 1
    assert -40 < (read_thermal(text).hottest(android.CPU) or 0) < 150
