from msgspec import Struct


class Pacing(Struct, kw_only=True, omit_defaults=True):
    pass
