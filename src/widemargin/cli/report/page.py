"""The page: first what any reader needs, and then the details of the fit."""

from pathlib import Path
from typing import Any

import widemargin
from widemargin.cli.console import WARNINGS
from widemargin.cli.data import Data
from widemargin.cli.reasons import column_effects
from widemargin.cli.report.fit import margin_chart, tuning_grid
from widemargin.cli.report.held_out import curves, mistakes, score_table
from widemargin.cli.report.markup import Markup, bars, section, tag
from widemargin.cli.report.verdict import judgement, lead
from widemargin.cli.score_lines import score_lines
from widemargin.cli.scores import Outcomes
from widemargin.cli.summary import SCORE_TITLES, lines, selected_text, shown_columns
from widemargin.io.files import replacing
from widemargin.table.target import REGRESSION

_MOST_EFFECTS, _MOST_FEATURES = 15, 200

_SOURCES = {
    "test": "The rows of the test file had no part in training.",
    "cross_validation": "Each row was predicted by a model that was made without it, from scratch.",
}

_HEAD = Markup("""
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff;
       max-width: 56rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.4rem } h2, summary { margin: 2.2rem 0 .4rem; font-size: 1.15rem; font-weight: 700 }
h3 { font-size: 1rem; margin: 0 } p, figcaption, small { color: #566 } p { margin: .5rem 0 .7rem }
header { border-left: 5px solid #1c5cab; padding-left: 1rem } header.poor { border-color: #c2362b }
header p { color: inherit } header p:first-child { font-size: 1.25rem; line-height: 1.4 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums } .scrolls { overflow-x: auto }
th, td { padding: .25rem .7rem .25rem 0; text-align: left; vertical-align: top; border-bottom: 1px solid #e3e7ec }
th { font-weight: 600 } small { display: block; font-weight: 400 } .facts td, .facts th, .bars th { overflow-wrap: anywhere }
.facts th { min-width: 9rem }
.grid td, .grid th { text-align: right; font-size: 13px; padding: .25rem .3rem }
.bars { width: 100%; max-width: 40rem } .bars th, .bars td:nth-child(2) { width: 38% } .bars td { font-size: 13px }
.bars i { display: block; height: .9rem; margin-top: .25rem; background: #1c5cab }
.best { outline: 3px solid #e08a00; outline-offset: -3px; font-weight: 700 }
pre { background: #f3f5f8; padding: .8rem; white-space: pre-wrap } summary { cursor: pointer }
.figures { display: grid; gap: 1.2rem; grid-template-columns: repeat(auto-fit, minmax(16rem, 1fr)) }
figure { margin: 0 } figcaption { font-size: 13px } .key { margin-right: 1rem; font-weight: 600 }
.key::before { content: "— " } svg { width: 100%; max-width: 440px; font-size: 13px }
text { text-anchor: middle; fill: #566 } .end { text-anchor: end } line.grid { stroke: #e3e7ec }
polyline { fill: none; stroke: currentColor; stroke-width: 2 } .mark { stroke: #1c2330; stroke-width: 1; stroke-dasharray: 4 3 }
.series0 { color: #1c5cab } .series1 { color: #c25400 } .series2 { color: #00805c }
.series3 { color: #a8437f } .series4 { color: #6b5b00 } .series5 { color: #555 }
circle { fill: #1c5cab; opacity: .4 } .chosen { fill: #1c2330; opacity: 1 }
rect { fill: #1c5cab } .inside { fill: #e08a00 } .wrong { fill: #c2362b }
</style>
""")  # noqa: E501


def write_report(
    path: str, result: dict[str, Any], held_out: dict[str, Outcomes], model: Any, data: Data
) -> None:
    """The first of `held_out` leads."""
    title = f"{result['model']} on {Path(result['data']).name}"
    if "target" in result:
        title = f"Predicting {result['target']} in {Path(result['data']).name}"
    first = result[next(iter(held_out))]
    verdict, is_better = judgement(first)
    evidence = {name: each.evidence for name, each in held_out.items() if each.evidence}
    sections = [
        tag("header", tag("p", lead(first)), tag("p", verdict), class_="" if is_better else "poor"),
        [
            section(f"{SCORE_TITLES[n]}: scores", _SOURCES[n], score_table(result[n]))
            for n in evidence
        ],
        _warnings(),
        _panel(result["selected"]) if "selected" in result else "",
        _effects(model, data, result),
        [
            part(SCORE_TITLES[name], each, result[name])
            for name, each in evidence.items()
            for part in (mistakes, curves)
        ],
        _columns(result["columns"]) if "columns" in result else "",
        tag("details", tag("summary", "Details of the fit"), _details(result, model, data)),
        section(
            "To repeat this run",
            f"With widemargin {widemargin.__version__}.",
            tag("pre", result["command"]),
        ),
    ]
    head, body = tag("head", _HEAD, tag("title", title)), tag("body", tag("h1", title), sections)
    with replacing(path) as file:
        file.write(
            f"<!doctype html>\n{tag('html', head, body, lang='en')}\n".encode(errors="replace")
        )


def _warnings() -> str:
    items = [tag("li", message) for message in WARNINGS.values()]
    return section("Warnings", "", tag("ul", items)) if items else ""


def _details(result: dict[str, Any], model: Any, data: Data) -> list[str]:
    facts = dict(lines(result))
    certificate = facts.pop("Certificate", None)
    facts[SCORE_TITLES["training"]] = " ".join(score_lines(result["training"], by_class=False))
    rows = [tag("tr", tag("th", name), tag("td", text)) for name, text in facts.items()]
    proof = (
        "Checked in float64 over all training rows. No model has an objective below the dual, so "
        "the gap bounds how far this one is from the best."
    )
    return [
        section("Model", "", tag("table", rows, class_="facts")),
        tuning_grid(result["tuning"]) if "tuning" in result else "",
        margin_chart(model, data, result["task"]) if result["task"] != REGRESSION else "",
        section("Certificate", proof, certificate) if certificate else "",
    ]


def _effects(model: Any, data: Data, result: dict[str, Any]) -> str:
    if not (found := column_effects(model, data)):
        too_large = "The model is too large to work that out here. predict --explain does, by row."
        return section("Which columns matter", too_large, "")
    names, effects, n_rows, is_exact = found
    order = (-effects).argsort(kind="stable")[: min(_MOST_EFFECTS, (effects > 0).sum())]
    rows = [
        (names[place], effects[place] / effects.max(), f"{effects[place]:.3g}") for place in order
    ]
    subject = "prediction" if result["task"] == REGRESSION else "score"
    explanation = (
        f"How far each column moves a row's {subject}, on average over {n_rows:,} training rows "
        f"({'exact' if is_exact else 'sampled'} Shapley values). This is what the model leans on, "
        "which need not be a cause, and columns that say the same share the credit."
    )
    return section("Which columns matter", explanation, bars(rows))


def _panel(selected: list[dict[str, Any]]) -> Markup:
    rows = [(f["name"], f["frequency"] or 0, selected_text(f)) for f in selected[:_MOST_FEATURES]]
    explanation = (
        f"The model uses {sum(feature['in_model'] for feature in selected):,}. Each fold chose its "
        "own anew, so one that few folds chose could as well be replaced by another."
    )
    if len(selected) > _MOST_FEATURES:
        explanation += f" These are the first {_MOST_FEATURES}; --json lists all."
    return section("Chosen features", explanation, bars(rows))


def _columns(columns: list[dict[str, str]]) -> Markup:
    shown = shown_columns(columns)
    rows = [
        tag("tr", tag("th", c["name"]), tag("td", c["kind"], tag("small", c["note"])))
        for c in shown
    ]
    explanation = "How each was read. --column NAME=KIND overrides it."
    if len(shown) < len(columns):
        explanation += f" {len(columns) - len(shown):,} more are not listed; --json has all."
    return section("Columns", explanation, tag("table", rows, class_="facts"))
