"""What the numbers of a power sensor mean."""

from fairlap.catalog.entry import Entry, Words

ENTRIES = [
    Entry(
        "energy",
        "metric",
        "Energy",
        "The joules that one inference adds to what the device takes when it idles, by the device's own sensor. For "
        "text, it is a generation's energy, with the prompt's, for each new token. With `--rate`, it is that of a "
        "whole period, with waking up and any spinning. The median of each launch's blocks, then that of the launches.",
        "Holds only what the sensor sees, which the setting `sensor` names, and is no more accurate than the sensor. "
        "Includes the runner's loop, which matters where an inference or a token takes under about 100 µs. A slower "
        "model can take less and yet cost more in all, since it keeps the device on for longer: see `idle_power`.",
        unit="J",
        formula="(the block's joules − idle_power × its seconds) / its inferences or tokens",
        better="lower",
        gated=True,
        words=Words("energy", "more efficient", "less efficient"),
    ),
    Entry(
        "idle_power",
        "metric",
        "Idle power",
        "The watts that the sensor shows while the runners are stopped, just before and after each block.",
        "Includes other programs, and fairlap's own reading of the sensor.",
        unit="W",
    ),
    Entry(
        "energy-in-noise",
        "warning",
        "Energy lost in noise",
        "Over a tenth of the blocks took no more energy than idling did, so the model's share is smaller than the "
        "swings of idle power. The energy is left out, and a gate or a budget on it is undecided.",
        advice="Close other programs and turn the screen off. With --rate, give a higher one.",
    ),
]
