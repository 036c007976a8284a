from msgspec import Struct


class Trace(Struct, kw_only=True, omit_defaults=True):
    pass
