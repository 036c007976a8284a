from msgspec import Struct


class DataProfile(Struct, kw_only=True, omit_defaults=True):
    pass
