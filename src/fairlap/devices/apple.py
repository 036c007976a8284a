"""What Xcode's devicectl and fairlap's iOS app say about a phone."""

from typing import Any

from msgspec import Struct

from fairlap.record.observations import Device, State


class Listed(Struct):
    """A device that the Mac knows, whether or not it is there now."""

    udid: str
    release: str | None
    reachable: bool
    paired: bool
    developer_mode_off: bool
    model: str | None


class IosFacts(Struct, rename="camel"):
    """As the app's Phone.swift writes it."""

    model: str
    release: str
    cpus: int
    memory: int
    simulator: bool
    debug: bool
    low_power: bool
    thermal_status: int | None = None
    battery: float | None = None
    on_battery: bool | None = None

    def device(self, name: str) -> Device:
        return Device(
            name=name,
            model=self.model,
            system="iOS",
            release=self.release,
            architecture="arm64",
            cpus=self.cpus,
            memory=self.memory,
            emulator=self.simulator,
            context="app",
        )

    def state(self) -> State:
        return State(
            throttled=None if self.thermal_status is None else self.thermal_status > 0,
            thermal_status=self.thermal_status,
            battery=self.battery,
            on_battery=self.on_battery,
        )


def read_listed(result: dict[str, Any]) -> list[Listed]:
    """Returns the iPhones and iPads from `devicectl list devices`, which also lists watches and simulators."""
    phones = []
    for entry in result.get("devices", []):
        hardware, system, link = _groups(entry)
        if hardware.get("platform") == "iOS" and hardware.get("reality") != "simulated":
            phones.append(
                Listed(
                    udid=hardware.get("udid") or entry["identifier"],
                    release=system.get("osVersionNumber"),
                    # A tunnel that is `disconnected` comes up when it is needed.
                    reachable=bool(link.get("transportType")) or link.get("tunnelState") != "unavailable",
                    paired=link.get("pairingState") == "paired",
                    developer_mode_off=system.get("developerModeStatus") == "disabled",
                    model=hardware.get("productType"),
                )
            )
    return phones


def _groups(entry: dict[str, Any]) -> list[dict[str, Any]]:
    """Xcode 27 deprecates the three groups for one dictionary, in which some values have other names and forms."""
    hardware, system, link = (entry.get(f"{group}Properties") for group in ("hardware", "device", "connection"))
    new = entry.get("properties", {})
    connection = new.get("connection", {})
    new_system = {
        "osVersionNumber": new.get("software", {}).get("osVersionNumber", {}).get("stringValue"),
        "developerModeStatus": next(iter(new.get("state", {}).get("developerModeStatus", {})), None),
    }
    new_link = {**connection, "tunnelState": connection.get("state")}
    return [hardware or new.get("hardware", {}), system or new_system, link or new_link]
