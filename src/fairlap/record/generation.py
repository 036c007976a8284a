from msgspec import Struct


class Generation(Struct, kw_only=True, omit_defaults=True):
    pass
