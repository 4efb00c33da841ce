"""The outcomes of the checks, as text and as HTML."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from html import escape

from nbviz.charts import live
from nbviz.charts.scene import Chart
from nbviz.core.text import plural
from nbviz.diagnosis import charts
from nbviz.diagnosis.finding import Finding, Outcome
from nbviz.display import style

_LIMITS = "These checks find only gross faults. A run can pass them all and still be broken."
_WIDTH = 100
_NO_CONTROLS = "<style>.nbviz-diagnosis .nbc-controls{display:none}</style>"


def as_text(name: str | None, outcomes: Sequence[Outcome]) -> str:
    lines = [_headline(name, outcomes)]
    for place, (kind, finding) in enumerate(_findings(outcomes), 1):
        lines += ["", f"{place}. {kind}"]
        lines += [_wrapped(finding.measured, "   "), _wrapped(f"Try: {finding.advice}", "   ")]
        lines += [f"   {line}" for line in finding.examples]
    for heading, rest in _others(outcomes):
        lines += ["", f"{heading}:", *(_wrapped(f"{one.kind}: {one.note}", " - ") for one in rest)]
    return "\n".join([*lines, "", _LIMITS])


def as_html(name: str | None, outcomes: Sequence[Outcome], *, scripts: bool = True) -> str:
    """It takes the notebook's theme. Where scripts do not run, each chart is a picture."""
    parts = [_NO_CONTROLS, f"<p><strong>{escape(_headline(name, outcomes))}</strong></p>"]
    for place, (kind, finding) in enumerate(_findings(outcomes), 1):
        parts.append(_card(place, kind, finding, _chart(finding.chart, scripts)))
    for heading, rest in _others(outcomes):
        items = "".join(f"<li><code>{one.kind}</code>: {escape(one.note)}</li>" for one in rest)
        parts.append(f'<p style="margin:.8em 0 .2em">{heading}:</p><ul>{items}</ul>')
    parts.append(f"<p><em>{_LIMITS}</em></p>")
    classes = "nbviz-diagnosis tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}" style="max-width:60em">{"".join(parts)}</div>'


def _chart(chart: Chart, scripts: bool) -> str:
    data, _ = live.bundle(charts.scene_of(chart))
    if scripts:
        return str(data["text/html"])
    source = f"data:image/png;base64,{data['image/png']}"
    return f'<img src="{source}" style="width:100%" alt="Chart: {escape(chart.title)}">'


def _card(place: int, kind: str, finding: Finding, chart: str) -> str:
    frame = f"border-left:3px solid {style.ALARM};padding-left:1em;margin:1em 0"
    return (
        f'<div style="display:flex;flex-wrap:wrap;align-items:flex-start;gap:1em;{frame}">'
        f'<div style="flex:1 1 20em"><p><strong>{place}. <code>{kind}</code></strong></p>'
        f"<p>{escape(finding.measured)}</p>"
        f"<p><strong>Try:</strong> {escape(finding.advice)}</p></div>"
        f'<div style="flex:0 1 {charts.WIDTH}px;min-width:0">{chart}</div>'
        f"{_examples(finding.examples)}</div>"
    )


def _examples(lines: Sequence[str]) -> str:
    look = "flex:1 1 100%;margin:0;white-space:pre-wrap;overflow-wrap:anywhere;overflow:hidden"
    text = escape("\n".join(lines))
    return f'<pre style="{look}">{text}</pre>' if lines else ""


def _headline(name: str | None, outcomes: Sequence[Outcome]) -> str:
    found, ran = len(_findings(outcomes)), sum(outcome.checked for outcome in outcomes)
    count = plural(found, "finding") if found else "no findings" if ran else "nothing to check"
    order = ", the most basic first" if found > 1 else ""
    of = f" of {name}" if name else ""
    return f"Diagnosis{of}: {count}{order}. {ran} of {len(outcomes)} checks could run."


def _findings(outcomes: Sequence[Outcome]) -> list[tuple[str, Finding]]:
    return [(outcome.kind, outcome.finding) for outcome in outcomes if outcome.finding]


def _others(outcomes: Sequence[Outcome]) -> list[tuple[str, list[Outcome]]]:
    groups = {
        "Checked, with no finding": [one for one in outcomes if one.checked and not one.finding],
        "Could not check": [one for one in outcomes if not one.checked],
    }
    return [(heading, group) for heading, group in groups.items() if group]


def _wrapped(words: str, indent: str) -> str:
    return textwrap.fill(words, _WIDTH, initial_indent=indent, subsequent_indent=" " * len(indent))
