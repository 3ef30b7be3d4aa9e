site_name: Inducement
site_description: Audit, design and run incentive schemes that learn from the people they pay.
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight:
      noclasses: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            show_bases: false
            heading_level: 3
            members_order: source
            filters: ["!^_"]
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How to:
      - how-to/write-a-scheme.md
      - how-to/set-a-sales-quota.md
      - how-to/rebase-a-benchmark.md
      - how-to/compare-with-peers.md
      - how-to/set-a-pollution-tax.md
      - how-to/choose-a-rule.md
      - how-to/offer-a-choice.md
      - how-to/design-a-rule.md
      - how-to/from-log-to-contracts.md
      - how-to/detect-gaming.md
      - how-to/check-the-paper.md
      - how-to/reproduce-the-classics.md
      - how-to/run-a-sweep.md
      - how-to/write-your-own-rule.md
      - how-to/train-an-rl-agent.md
  - Theory:
      - theory/model.md
      - theory/search.md
      - theory/paper.md
      - theory/meta-game.md
      - theory/no-commitment.md
      - theory/grid.md
      - theory/no-end.md
      - theory/risk-and-leaving.md
      - theory/peers.md
      - theory/likelihood.md
      - theory/grid-fit.md
  - Reference:
      - reference/scenario.md
      - reference/rules.md
      - reference/peers.md
      - reference/commands.md
      - reference/audit.md
      - reference/solve.md
      - reference/design.md
      - reference/fit.md
      - reference/next.md
      - reference/sweep.md
      - reference/paper.md
      - reference/logs.md
      - reference/saved-rules.md
      - reference/python.md
      - reference/api.md
      - reference/limits.md
      - reference/speed.md
