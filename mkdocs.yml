site_name: Tonewright
strict: true
hooks: [scripts/command_reference.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: {show_root_heading: true, show_root_full_path: false, show_source: false}
nav:
  - index.md
  - Guides: [photographs.md, renders.md, video.md, reproducing.md, pytorch.md]
  - Using it: [mapping.md, brackets.md, developing.md, batches.md, looks.md, studio.md, diffusion.md]
  - Reference: [reference.md, formats.md, output.md, training.md, measuring.md]
  - Results: [quality.md, speed.md, how-it-works.md, model-card.md]
not_in_nav: benchmarks/*
