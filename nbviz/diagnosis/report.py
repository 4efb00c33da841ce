"""The outcomes of the checks, as text and as HTML."""

from __future__ import annotations

import base64
import textwrap
from collections.abc import Sequence
from html import escape

from nbviz.core.text import plural
from nbviz.diagnosis.finding import Finding, Outcome
from nbviz.display import style

_LIMITS = "These checks find only gross faults. A run can pass them all and still be broken."
_WIDTH = 100


def as_text(name: str | None, outcomes: Sequence[Outcome]) -> str:
    lines = [_headline(name, outcomes)]
    for place, (kind, finding) in enumerate(_findings(outcomes), 1):
        lines += ["", f"{place}. {kind}"]
        lines += [_wrapped(finding.measured, "   "), _wrapped(f"Try: {finding.advice}", "   ")]
    for heading, rest in _others(outcomes):
        lines += ["", f"{heading}:", *(_wrapped(f"{one.kind}: {one.note}", " - ") for one in rest)]
    return "\n".join([*lines, "", _LIMITS])


def as_html(name: str | None, outcomes: Sequence[Outcome]) -> str:
    """Styles are inline and few, so that it takes the notebook's theme, and needs no trust."""
    parts = [f"<p><strong>{escape(_headline(name, outcomes))}</strong></p>"]
    parts += [_card(place, *found) for place, found in enumerate(_findings(outcomes), 1)]
    for heading, rest in _others(outcomes):
        items = "".join(f"<li><code>{one.kind}</code>: {escape(one.note)}</li>" for one in rest)
        parts.append(f'<p style="margin:.8em 0 .2em">{heading}:</p><ul>{items}</ul>')
    parts.append(f"<p><em>{_LIMITS}</em></p>")
    ignored = "tex2jax_ignore mathjax_ignore"
    return f'<div class="{ignored}" style="max-width:60em">{"".join(parts)}</div>'


def _card(place: int, kind: str, finding: Finding) -> str:
    from nbviz.diagnosis import charts

    picture = base64.b64encode(charts.png(finding.sketch)).decode()
    frame = f"border-left:3px solid {style.ALARM};padding-left:1em;margin:1em 0"
    return (
        f'<div style="display:flex;flex-wrap:wrap;align-items:flex-start;gap:1em;{frame}">'
        f'<div style="flex:1 1 20em"><p><strong>{place}. <code>{kind}</code></strong></p>'
        f"<p>{escape(finding.measured)}</p>"
        f"<p><strong>Try:</strong> {escape(finding.advice)}</p></div>"
        f'<img src="data:image/png;base64,{picture}" width="{charts.WIDTH}" '
        f'style="max-width:100%" alt="Chart: {escape(finding.sketch.title)}"></div>'
    )


def _headline(name: str | None, outcomes: Sequence[Outcome]) -> str:
    found, ran = len(_findings(outcomes)), sum(outcome.checked for outcome in outcomes)
    count = plural(found, "finding") if found else "no findings"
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
