from msgspec import Struct


class Quality(Struct, kw_only=True, omit_defaults=True):
    pass
