site_name: fairlap
site_description: The benchmark and profiler for on-device ML whose numbers you can trust
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: black}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: black}
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
markdown_extensions: [attr_list, tables, pymdownx.superfences, {toc: {permalink: true}}]
validation: {omitted_files: warn, anchors: warn, unrecognized_links: warn}
nav:
  - index.md
  - Installing: install.md
  - Tutorial: tutorial.md
  - Speed: [run.md, compare.md, pacing.md, cold.md, energy.md, profile.md, llm.md, runtimes.md]
  - Quality: [tune.md, eval.md, samples.md, outputs.md, export.md, sources.md, export-llm.md, data.md]
  - Devices: [check.md, boards.md, android.md, ios.md, suites.md, lab.md]
  - Results: [reports.md, records.md, import.md, python.md]
  - Background: [method.md, memory.md, tensor-memory.md, figures.md, untested.md]
  - Reference: [statistics.md, commands.md, schema.md, protocol.md, architecture.md]
