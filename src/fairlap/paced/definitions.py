from fairlap.catalog.entry import Entry

ENTRIES: list[Entry] = []
