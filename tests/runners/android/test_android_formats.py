"""What phones print. These need no tools."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairlap.formats import android
from fairlap.formats.android import Battery, read_attached, read_battery, read_properties, read_thermal

pytestmark = pytest.mark.android


def properties(**values):
    return "".join(f"[ro.{name.replace('_', '.')}]: [{value}]\n" for name, value in values.items())


def sensor(value, kind, name="s"):
    return f"\tTemperature{{mValue={value}, mType={kind}, mName={name}, mStatus=0}}\n"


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
