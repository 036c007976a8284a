"""Stands in for xcodebuild and `xcrun devicectl`, and refuses any flag that they aren't known to have.

The phone is the folder that PHONE names. Its `script` says how it behaves, and its `calls` lists what was asked.
"""

# Importing pathlib, json or re would double the time of each of hundreds of copies.
# ruff: noqa: PTH103, PTH123
import marshal
import os
import sys
import time

PHONE = os.environ["PHONE"]
with open(f"{PHONE}/script", "rb") as stream:
    SCRIPT = marshal.load(stream)
CONTAINER = ("--user", "--domain-type", "--domain-identifier", "--source", "--destination")


def fail(message):
    sys.exit(f"ERROR: {message}")


def read(path):
    with open(path, "rb") as stream:
        return stream.read()


def write(path, data, mode="wb"):
    with open(path, mode) as stream:
        stream.write(data)


def parse(words, valued, switches=()):
    options, rest = {}, []
    while words:
        word, *words = words
        if word in valued:
            options[word], *words = words
        elif word in switches:
            options[word] = True
        elif word.startswith("-"):
            fail(f"Unknown option '{word}'")
        else:
            rest.append(word)
    return options, rest


def installed():
    try:
        return [marshal.loads(read(f"{PHONE}/installed"))]
    except FileNotFoundError:
        return []


def xcodebuild(words):
    if words == ["-version"]:
        return print(SCRIPT["xcode"] or fail("tool 'xcodebuild' requires Xcode"))
    import re

    valued = ("-project", "-scheme", "-configuration", "-destination", "-derivedDataPath")
    options, rest = parse(
        words, valued, ("-quiet", "-allowProvisioningUpdates", "-allowProvisioningDeviceRegistration")
    )
    settings = dict(word.split("=") for word in rest[:-1])
    project = options["-project"]
    read(f"{project}/xcshareddata/xcschemes/{options['-scheme']}.xcscheme")
    core = f"{project}/../FairlapKit/Sources/FairlapCore"
    for included in re.findall(r'#include "(.*)"', read(f"{core}/native.cpp").decode()):
        read(f"{core}/{included}")
    identifier = re.search(r'BUNDLE_IDENTIFIER = "(.*?)"', read(f"{project}/project.pbxproj").decode())[1]
    app = f"{options['-derivedDataPath']}/Build/Products/{options['-configuration']}-iphoneos/Fairlap.app"
    os.makedirs(app, exist_ok=True)
    facts = {
        "bundleIdentifier": identifier.replace("$(DEVELOPMENT_TEAM)", settings["DEVELOPMENT_TEAM"]),
        "bundleVersion": settings["CURRENT_PROJECT_VERSION"],
    }
    return write(f"{app}/facts", marshal.dumps(facts))


def launch(options, identifier):
    import json
    import signal
    import subprocess

    if identifier not in [app["bundleIdentifier"] for app in installed()]:
        fail(f"The requested application {identifier} is not installed.")
    print(f"Launched application with {identifier} bundle identifier.\r", flush=True)
    print(SCRIPT.get("console", ""), flush=True)
    variables = json.loads(options["--environment-variables"])
    lean = [] if "FAIRLAP_TEXT" in variables else ["-S"]
    app = subprocess.Popen([sys.executable, *lean, SCRIPT["app"]], env=os.environ | variables)
    write(f"{PHONE}/pid", str(app.pid).encode())
    signal.signal(signal.SIGTERM, lambda number, _: app.send_signal(number))
    code = app.wait()
    print(f"App terminated due to signal {-code}." if code < 0 else f"The app terminated with the exit code {code}.")


def copy(way, options):
    assert options["--domain-type"] == "appDataContainer" and options["--user"] == "mobile"
    assert options["--domain-identifier"] == installed()[0]["bundleIdentifier"]
    source, destination = options["--source"], options["--destination"]
    if way == "from":
        return write(destination, read(f"{PHONE}/{source}"))
    data = read(source)
    if (trigger := SCRIPT.get("on")) and data.startswith(trigger["command"].encode()):
        return os.kill(int(read(f"{PHONE}/pid")), trigger["signal"]) if trigger["signal"] else None
    if len(data) > SCRIPT.get("room", len(data)):
        write(f"{PHONE}/{destination}", bytes(len(data)))
        fail("No space left on device")
    return write(f"{PHONE}/{destination}", data)


def devicectl(words):
    valued = ("--device", "--json-output", "--environment-variables", *CONTAINER)
    options, rest = parse(words, valued, ("--console", "--terminate-existing"))
    if rest[0] == "device" and options["--device"] not in str(SCRIPT["devices"]):
        fail("CoreDeviceService was unable to locate a device matching the requested device identifier.")
    result = {}
    match rest:
        case ["list", "devices"]:
            result = {"devices": SCRIPT["devices"]}
        case ["device", "info", "lockState"]:
            result = {"passcodeRequired": SCRIPT.get("locked", False), "unlockedSinceBoot": True}
        case ["device", "info", "apps"]:
            result = {"apps": installed()}
        case ["device", "install", "app", app]:
            write(f"{PHONE}/installed", read(f"{app}/facts"))
        case ["device", "copy", way]:
            copy(way, options)
        case ["device", "process", "launch", identifier] if words[-1] == identifier and "--console" in options:
            return launch(options, identifier)
        case _:
            fail(f"Unknown command {rest}")
    text = __import__("json").dumps(result) if result else "{}"
    return write(options["--json-output"], f'{{"info": {{"outcome": "success"}}, "result": {text}}}'.encode())


def main(program, *words):
    call = " ".join((program, *words))
    write(f"{PHONE}/calls", f"{call}\n".encode(), "ab")
    for start, message in SCRIPT.get("failing", {}).items():
        if call.startswith(start):
            fail(message or time.sleep(300))
    xcodebuild(list(words)) if program == "xcodebuild" else devicectl(list(words[1:]))


main(*sys.argv[1:])
