"""A program that was written for a release keeps working.

scripts/interface.py wrote each file in released/ from that release's source. Never edit one.
"""

import json
import runpy
from pathlib import Path

import pytest
from support.envs import Countdown

import nbviz

RELEASES = sorted(Path(__file__).with_name("released").glob("*.json"))
SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "interface.py"))

# For each kind of parameter, the kinds that take every call that it took.
COMPATIBLE = {
    "POSITIONAL_ONLY": {"POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD"},
    "KEYWORD_ONLY": {"KEYWORD_ONLY", "POSITIONAL_OR_KEYWORD"},
}


def parameter_breaks(old, new):
    by_name, matched = {parameter[0]: parameter for parameter in new}, []
    for position, (name, kind, default) in enumerate(old):
        at_position = new[position] if position < len(new) else None
        if kind == "VAR_KEYWORD":
            now = next((parameter for parameter in new if parameter[1] == kind), None)
        elif kind in ("POSITIONAL_ONLY", "VAR_POSITIONAL"):  # A caller never writes their names.
            now = at_position
        else:
            now = by_name.get(name)
        matched.append(now)
        if now is None:
            yield f"{name} is gone"
        elif now[1] not in COMPATIBLE.get(kind, {kind}):
            yield f"{name} was {kind}, and is {now[1]}"
        elif kind == "POSITIONAL_OR_KEYWORD" and now != at_position:
            yield f"{name} has moved"
        elif default not in (None, now[2]):
            yield f"{name} had the default {default}, and has {now[2]}"
    for name, kind, default in new:
        if [name, kind, default] not in matched and default is None and not kind.startswith("VAR"):
            yield f"{name} is new and required"


def entry_breaks(old, new):
    for key, was in old.items():
        now = new.get(key)
        if key == "parameters" and now is not None:
            yield from parameter_breaks(was, now)
        elif key == "choices" and was and now:
            yield from (f"the choice {choice} is gone" for choice in was if choice not in now)
        elif key == "default" and old["required"]:
            continue
        elif now != was and not (key in ("required", "choices") and not now):
            yield f"{key} was {was}, and is {now}"


def breaks(old, new):
    found = [f"{name} is gone" for name in old if name not in new]
    for name in old.keys() & new.keys():
        found += [f"{name}: {problem}" for problem in entry_breaks(old[name], new[name])]
    added = [name for name in new if name not in old and name.rpartition(" ")[0] in old]
    found += [f"{name} is new and required" for name in added if new[name].get("required")]
    return sorted(found)


def test_the_first_release_is_among_those_held():
    assert "0.1.0" in [path.stem for path in RELEASES]


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_every_released_name_signature_and_flag_is_kept(release):
    assert breaks(json.loads(release.read_text(encoding="utf-8")), SCRIPT["interface"]()) == []


def test_attributes_that_only_the_manual_names_are_kept():
    class Look(nbviz.Callback):
        def on_play_step_end(self, context, action, step_result):
            seen.extend([dir(context.train), dir(context.play), step_result._fields])

    seen, evaluator = [], nbviz.Evaluator(lambda _: 0, Countdown([1]), episodes=1)
    with nbviz.Run([Look()], evaluator=evaluator, show=False) as run:
        train, play, result = seen
        assert {"step", "episodes"} <= set(dir(run.evaluate()))
    decision = dir(nbviz.Decision(0))
    assert {"action", "q_values", "probabilities", "scores", "value"} <= set(decision)
    assert {"step", "iteration", "total_steps"} <= set(train)
    assert {"episode", "episodes", "observation", "decision", "frame"} <= set(play)
    assert result == ("observation", "reward", "terminated", "truncated", "info")


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("a, b=1", "a, b=1, c=2, *, d=3, **more", None),
        ("a, *, b", "a=0, *, b=1", None),
        ("*, a=1, b=2", "b=2, *, a=1", None),
        ("a, /, **more", "renamed, /, *, b=1, **rest", None),
        ("a, b=1", "a", "b is gone"),
        ("a, b=1", "a, c=1", "b is gone"),
        ("**more", "", "more is gone"),
        ("a, b=1", "a, c=0, b=1", "b has moved"),
        ("a, b=1", "a, b=2", "b had the default 1, and has 2"),
        ("a=None", "a", "a had the default None"),
        ("a, b=1", "a, *, b=1", "b was POSITIONAL_OR_KEYWORD"),
        ("*many", "a=1, *many", "many was VAR_POSITIONAL"),
        ("a", "a, *, b", "b is new and required"),
    ],
)
def test_a_signature_may_change_only_so_that_old_calls_still_work(old, new, problem):
    found = breaks(*({"f": SCRIPT["signature"](eval(f"lambda {each}: 0"))} for each in (old, new)))
    assert [problem in line for line in found] == ([True] if problem else [])


@pytest.mark.parametrize(
    ("change", "allowed"),
    [
        ({"choices": ["a", "b", "c"]}, True),
        ({"choices": None}, True),
        ({"choices": ["a"]}, False),
        ({"default": "b"}, False),
        ({"required": True}, False),
        ({"nargs": "+"}, False),
    ],
)
def test_a_flag_may_change_only_so_that_old_commands_still_work(change, allowed):
    flag = {"nargs": None, "required": False, "default": "a", "choices": ["a", "b"]}
    assert (breaks({"nbviz --x": flag}, {"nbviz --x": flag | change}) == []) == allowed
