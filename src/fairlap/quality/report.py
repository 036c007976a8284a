from msgspec import Struct


class QualityReport(Struct, kw_only=True, omit_defaults=True):
    pass
