site_name: widemargin
strict: true  # any warning fails the build: of a link, an anchor, a page left out, or a docstring
validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn
exclude_docs: |
  *.py
  __pycache__/
hooks:
  - docs/hooks.py

theme:
  name: material
  font: false  # the site fetches nothing from elsewhere
  features: [content.code.copy, navigation.footer, navigation.tabs, search.highlight]
extra_css: [site.css]

markdown_extensions:
  - pymdownx.arithmatex:
      generic: true
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 2
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Getting started:
      - Overview: index.md
      - installing.md
      - first-model.md
  - Guides:
      - tables.md
      - scores.md
      - tuning.md
      - explaining.md
      - genes.md
      - text.md
      - large-data.md
      - clusters.md
      - gpu.md
      - deploying.md
      - scikit-learn.md
      - libsvm.md
  - Tutorial:
      - Contents: tutorial/index.md
      - tutorial/01-nearest-mean.md
      - tutorial/02-zero-one-loss.md
      - tutorial/03-descent.md
      - tutorial/04-perceptron.md
      - tutorial/05-least-squares.md
      - tutorial/06-two-margins.md
      - tutorial/07-widest-margin.md
      - tutorial/08-slack.md
      - tutorial/09-duality.md
      - tutorial/10-smo-and-sgd.md
      - tutorial/11-feature-map.md
      - tutorial/12-kernel-trick.md
      - tutorial/13-cover.md
      - tutorial/14-degree-and-gamma.md
      - tutorial/15-loss-and-penalty.md
      - tutorial/16-many-classes.md
      - tutorial/17-regression.md
      - tutorial/18-c-and-gamma.md
      - tutorial/19-feature-elimination.md
  - Reference:
      - Python:
          - api/kernel-machines.md
          - api/linear-models.md
          - api/selection.md
          - api/inspection.md
          - api/kernels.md
          - api/io.md
          - api/classic.md
          - api/plot.md
      - command-line.md
      - certificate.md
      - kernels.md
      - linear.md
      - discriminants.md
      - descent.md
      - plots.md
      - formats.md
      - messages.md
      - glossary.md
      - benchmarks.md
  - Internals:
      - architecture.md
      - methods.md
