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
  - Choosing a model: [tune.md, compare.md, eval.md, outputs.md, llm.md, runtimes.md]
  - Measuring: [run.md, profile.md, memory.md, pacing.md, cold.md, energy.md]
  - Models and data: [export.md, sources.md, export-llm.md, samples.md, data.md]
  - Devices: [devices.md, boards.md, android.md, ios.md, suites.md, lab.md]
  - Results: [reports.md, records.md, import.md, python.md]
  - Background: [method.md, figures.md, untested.md]
  - Reference: [statistics.md, commands.md, schema.md, protocol.md, architecture.md]
