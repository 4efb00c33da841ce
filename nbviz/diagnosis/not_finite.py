"""A reward, an observation or a loss became NaN or infinite."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from nbviz.charts.scene import Chart
from nbviz.core import names
from nbviz.core.arrays import Floats
from nbviz.core.text import plural
from nbviz.diagnosis import charts
from nbviz.diagnosis.advice import sentence
from nbviz.diagnosis.evidence import Evidence, observations_of
from nbviz.diagnosis.finding import Finding, Unchecked
from nbviz.diagnosis.returns import Curve
from nbviz.display import style
from nbviz.run.not_finite import first_seen


def check(evidence: Evidence) -> Finding | str:
    history = evidence.history
    found = [
        *_first_seen(evidence),
        *_returns(evidence),
        *_observations(evidence),
        *_losses(evidence),
    ]
    if not found:
        losses = sum(map(names.is_loss, history.metrics))
        counts = {
            "training episode": len(history.episodes),
            "evaluation": len(history.evaluations),
            "logged loss curve": losses,
        }
        if not any(counts.values()):
            raise Unchecked("The run has no episodes, evaluations or losses.")
        places = ", ".join(plural(count, noun) for noun, count in counts.items() if count)
        return f"No NaN or infinity in {places}."
    first = min(found, key=lambda finding: finding.step)
    # The env's NaN may show only at its episode's end, by when it may have reached a loss.
    if first.advice != found[0].advice == _in_the_env(evidence):
        return first._replace(measured=f"{first.measured} {found[0].measured}")
    return first


def _in_the_env(evidence: Evidence) -> str:
    guard = "An assert np.isfinite(...) in step"
    if evidence.learner.is_sb3:
        guard = "VecCheckNan(env, raise_exception=True)"
    return (
        "Look in the env for a division by zero, a log or root of a negative number, or a NaN "
        f"action. {guard} stops at the first."
    )


def _first_seen(evidence: Evidence) -> Iterator[Finding]:
    for what, step in evidence.history.not_finite.items():
        chart = _marked(evidence.returns_chart(), step)
        yield Finding(step, first_seen(what, step), _in_the_env(evidence), chart)


def _returns(evidence: Evidence) -> Iterator[Finding]:
    episodes, evaluations = evidence.history.episodes, evidence.history.evaluations
    # A table of another tool's may have lengths alone.
    if _is_logged(evidence, returns := episodes["episode_return"]) and len(bad := _bad(returns)):
        step, length = episodes["step"][bad[0]], episodes["length"][bad[0]]
        within = f", within its {length:,.0f} steps" if length > 1 else ""
        yield Finding(
            step,
            f"A reward was {_word(returns[bad[0]])} in the training episode that ended at step "
            f"{step:,.0f}{within}. {len(bad):,} of {len(returns):,} returns are not finite.",
            _in_the_env(evidence),
            _marked(evidence.returns_chart(), step),
        )
    if _is_logged(evidence, means := evaluations["return_mean"]) and len(bad := _bad(means)):
        step = evaluations["step"][bad[0]]
        measured = f"A reward was {_word(means[bad[0]])} in the evaluation at step {step:,.0f}."
        yield Finding(
            step, measured, _in_the_env(evidence), _marked(evidence.returns_chart(), step)
        )


def _observations(evidence: Evidence) -> Iterator[Finding]:
    def bad(rows: Floats) -> np.typing.NDArray[np.bool_]:
        # In a team's record, NaN stands for an agent who is not playing.
        return np.isinf(rows) if evidence.is_team else ~np.isfinite(rows)

    if not any(bad(observations_of(one.episodes)).any() for one in evidence.played):
        return
    if (env := evidence.known_env) and not env.observation_space.is_np_flattenable:
        return  # NaN is what is recorded for an observation of another size.
    for evaluation in evidence.history.played:
        for index, episode in enumerate(evaluation.episodes, 1):
            if bad(rows := observations_of([episode])).any():
                at, feature = np.argwhere(bad(rows))[0]
                chart = charts.over_episode(f"Episode {index}")
                charts.add_line(chart, f"feature {feature}", rows[:, feature], style.EVALUATION)
                yield Finding(
                    evaluation.step,
                    f"Feature {feature} of the observation was {_word(rows[at, feature])} at step "
                    f"{at:,} of episode {index} of the evaluation at step {evaluation.step:,}.",
                    _in_the_env(evidence),
                    _marked(chart, at),
                )
                return


def _losses(evidence: Evidence) -> Iterator[Finding]:
    learner = evidence.learner
    for name, table in list(evidence.history.metrics.items()):
        if not names.is_loss(name):
            continue
        steps, _, values = table.columns()
        # Many loops log NaN, the mean of no losses, until their first update.
        start = int(np.argmax(np.isfinite(values)))
        if len(bad := _bad(values[start:]) + start):
            step, chart = steps[bad[0]], charts.over_training(name)
            _finite(steps, values).draw(chart, "finite values", style.TRAINING)
            yield Finding(
                step,
                f"{name} was first {_word(values[bad[0]])} at step {step:,.0f}. From there on, "
                f"{len(bad):,} of its {len(values) - bad[0]:,} values are not finite.",
                sentence(learner.lower_rate()) + learner.if_own("assert that its batch is finite"),
                _marked(chart, step),
            )


def _marked(chart: Chart, at: float) -> Chart:
    charts.add_moment(chart, "first NaN or ∞", at)
    return chart


def _is_logged(evidence: Evidence, values: Floats) -> bool:
    return evidence.history.status is not None or not np.isnan(values).all()


def _bad(values: Floats) -> np.typing.NDArray[np.intp]:
    return np.flatnonzero(~np.isfinite(values))


def _finite(steps: Floats, values: Floats) -> Curve:
    return Curve(steps[np.isfinite(values)], values[np.isfinite(values)])


def _word(value: float) -> str:
    return "NaN" if np.isnan(value) else "infinite"
