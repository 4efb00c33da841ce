"""Changes right solutions at random. The judge is the right solution, on inputs of this file's."""

import ast
import copy
import inspect
import random

import numpy as np
import pytest
import torch
from support import solutions

from nbviz import teach

MUTANTS = 100
pytestmark = pytest.mark.filterwarnings("ignore")  # Mutants divide by 0.
each_solution = pytest.mark.parametrize(
    ("kind", "solution"),
    [
        (kind, solution)
        for kind in ("q_learning", "sarsa", "value_iteration", "policy_gradient")
        for name, solution in vars(solutions).items()
        if name.startswith(kind)
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)


def drawn_inputs(kind, rng):
    states, actions = rng.integers(2, 7, 2).tolist()
    gamma = rng.choice([0, 1, rng.random()], p=[0.1, 0.1, 0.8]).item()

    def values(*shape):
        return rng.normal(rng.normal(0, 3), 2, shape) * (rng.random(shape) >= rng.choice([0, 0.6]))

    if kind == "policy_gradient":
        return -rng.exponential(size=states + 2), values(states + 2).tolist(), gamma
    if kind == "value_iteration":
        end = int(rng.integers(states))

        def outcomes(state):
            if state == end:
                return [(1.0, end, 0.0, True)]
            chances = rng.dirichlet(np.ones(rng.integers(1, 4))).tolist()
            places = rng.integers(states, size=len(chances)).tolist()
            pairs = zip(chances, places, strict=True)
            return [(chance, to, float(values()), to == end) for chance, to in pairs]

        model = {s: {a: outcomes(s) for a in range(actions)} for s in range(states)}
        return values(states), model, gamma
    state, next_state = rng.integers(states, size=2).tolist()
    action, next_action = rng.integers(actions, size=2).tolist()
    step = [state, action, float(values()), next_state] + [next_action] * (kind == "sarsa")
    q = values(states, actions)
    return q, *step, bool(rng.random() < 0.3), rng.uniform(0.1, 1), gamma


def result_of(function, kind, inputs):
    first, *others = copy.deepcopy(inputs)
    if kind != "policy_gradient":
        return np.array(function(first, *others), float).ravel()
    log_probs = torch.tensor(first, dtype=torch.float32, requires_grad=True)
    function(log_probs.clone(), *others).backward()
    return log_probs.grad.numpy()


def discounted_from_the_start(log_probs, rewards, gamma):
    return solutions.policy_gradient(
        log_probs * gamma ** torch.arange(len(rewards)), rewards, gamma
    )


def judge_for(kind, solution):
    """Says whether a function has the results of this solution, or of another right form."""
    rng = np.random.default_rng(1)
    inputs = [drawn_inputs(kind, rng) for _ in range(100)]
    forms = [solution] + [discounted_from_the_start] * (kind == "policy_gradient")
    expected = [[result_of(form, kind, one) for one in inputs] for form in forms]

    def matches(function, one, right):
        try:
            found = result_of(function, kind, one)
        except Exception:
            return False
        return found.shape == right.shape and np.allclose(found, right, atol=1e-4)

    return lambda function: any(
        all(matches(function, one, right) for one, right in zip(inputs, results, strict=True))
        for results in expected
    )


def parsed(source):
    return ast.parse(source, mode="eval").body


def faults(node, names):
    """What may stand in a node's place. Some of it changes nothing."""
    operators = [ast.Add(), ast.Sub(), ast.Mult(), ast.Div()]
    match node:
        case ast.BinOp(left, op, right):
            others = [ast.BinOp(left, other, right) for other in operators]
            return [left, right, ast.BinOp(right, op, left), *others]
        case ast.AugAssign(target, _, value):
            return [ast.Assign([target], value), ast.AugAssign(target, ast.Mult(), value)]
        case ast.UnaryOp(_, operand):
            return [operand]
        case ast.Compare(left, _, rights):
            return [ast.Compare(left, [op], rights) for op in (ast.Lt(), ast.GtE(), ast.NotEq())]
        case ast.IfExp(test, body, other):
            return [body, other, ast.IfExp(test, other, body)]
        case ast.Constant(value):
            return [ast.Constant(value + change) for change in (1, -1, 0.001)]
        case ast.Attribute(value, "max" | "sum"):
            return [ast.Attribute(value, name) for name in ("min", "mean", "argmax", "sum")]
        case ast.Name("max" | "sum" | "reversed"):
            return [parsed(name) for name in ("min", "max", "list", "sorted")]
        case ast.Name(name, ast.Load()) if name in names:
            changed = [f"abs({name})", f"int({name})", f"max(0, {name})", f"({name} or 1)"]
            return [parsed(source) for source in (*names, *changed)]
        case ast.Assign() | ast.Expr():
            return [ast.Pass()]
    return []


def rewritings(node, names):
    """What may stand in a node's place, and means the same."""
    match node:
        case ast.BinOp(left, ast.Mult(), ast.BinOp(first, ast.Add() | ast.Sub() as op, second)):
            return [
                ast.BinOp(
                    ast.BinOp(left, ast.Mult(), first), op, ast.BinOp(left, ast.Mult(), second)
                )
            ]
        case ast.BinOp(left, ast.Add() | ast.Mult() as op, right):
            return [ast.BinOp(right, op, left)]
        case ast.BinOp(left, ast.Sub(), right):
            return [ast.BinOp(ast.UnaryOp(ast.USub(), right), ast.Add(), left)]
        case ast.AugAssign(target, op, value):
            return [ast.Assign([target], ast.BinOp(target, op, value))]
        case ast.IfExp(test, body, other):
            return [ast.IfExp(ast.UnaryOp(ast.Not(), test), other, body)]
        case ast.Compare(left, [ast.Gt()], [right]):
            return [ast.Compare(right, [ast.LtE()], [left])]
        case ast.Subscript(value, ast.Tuple([row, column])):
            return [ast.Subscript(ast.Subscript(value, row), column)]
        case ast.Attribute(ast.Name("np"), "max"):
            return [parsed("max"), parsed("lambda values: sorted(values)[-1]")]
        case ast.Name("gamma" | "alpha" | "reward" | "lr" as name, ast.Load()):
            return [parsed(f"float(np.float32({name}))")]
        case ast.Return(value) if "log_probs" not in names:
            forms = ["np.float32({})", "torch.tensor({})", "np.array({}).tolist()"]
            return [ast.Return(parsed(form.format(ast.unparse(value)))) for form in forms]
    return []


def changed(source, replacements, rng):
    """The source with one node replaced."""
    tree = ast.parse(source)
    nodes = list(ast.walk(tree))
    names = {node.arg for node in nodes if isinstance(node, ast.arg)}
    names |= {
        node.id for node in nodes if isinstance(node, ast.Name) and type(node.ctx) is ast.Store
    }
    options = [(node, found) for node in nodes if (found := replacements(node, sorted(names)))]
    old, found = rng.choice(options)

    class Replace(ast.NodeTransformer):
        def visit(self, node):
            return rng.choice(found) if node is old else self.generic_visit(node)

    return ast.unparse(ast.fix_missing_locations(Replace().visit(tree)))


def compiled(source):
    found = {}
    exec(source, {"np": np, "torch": torch}, found)
    return found.popitem()[1]


@each_solution
def test_a_mutant_fails_exactly_if_it_changes_a_result(kind, solution):
    rng, is_right = random.Random(0), judge_for(kind, solution)
    mutants = {changed(inspect.getsource(solution), faults, rng) for _ in range(MUTANTS)}
    verdicts = []
    for source in sorted(mutants):
        verdict = teach.check(compiled(source), kind)
        assert verdict.passed == is_right(compiled(source)), f"{source}\n{verdict}"
        verdicts.append(verdict.passed)
    assert verdicts.count(False) > MUTANTS / 2
    assert any(verdicts)


@each_solution
def test_every_rewriting_passes(kind, solution):
    rng, is_right = random.Random(0), judge_for(kind, solution)
    for _ in range(10):
        source = inspect.getsource(solution)
        for _ in range(4):
            source = changed(source, rewritings, rng)
        verdict = teach.check(compiled(source), kind)
        assert is_right(compiled(source)), source
        assert verdict.passed, f"{source}\n{verdict}"
