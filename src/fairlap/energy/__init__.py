"""`--energy`: the joules that an inference or a token takes, from the device's power sensors."""
