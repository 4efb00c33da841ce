"""Any policy as a callable from observation to action, with an optional ``reset()``."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeGuard, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from nbviz.core import checks
from nbviz.core.episode import Decision
from nbviz.core.numbers import to_numpy
from nbviz.core.protocols import BatchPolicy, Policy
from nbviz.envs.adapters import is_env
from nbviz.envs.api import spaces_of
from nbviz.envs.registry import library_of
from nbviz.envs.views import view_in
from nbviz.policies.isolation import is_module

MethodT = TypeVar("MethodT", bound=Callable[..., Decision])


class AgentPolicy:
    """An agent's ``act``."""

    def __init__(self, agent: Any) -> None:
        self.agent = agent
        self.gamma = getattr(agent, "gamma", None)
        self.deterministic = getattr(agent, "deterministic", None)

    @property
    def takes_batches(self) -> bool:
        return hasattr(self.agent.act, "on_batch")

    def __call__(self, observation: Any) -> Any:
        return self.agent.act(observation)

    def reset(self) -> None:
        reset_policy(self.agent)

    def begin_batch(self, size: int, call: Callable[[str], Sequence[Any]]) -> None:
        pass

    def decide_batch(self, observations: Any, live: Sequence[int]) -> Decision:
        decision: Decision = self.agent.act.on_batch(self.agent, observations)
        return decision


def batch_form_of(act: Any) -> Callable[[MethodT], MethodT]:
    """Marks a method as ``act`` for a batch. A subclass with an ``act`` of its own loses it."""

    def mark(method: MethodT) -> MethodT:
        act.on_batch = method
        return method

    return mark


def check_policy(policy: object) -> None:
    """The mistakes that can be named before the env is made."""
    checks.not_a_class("The policy", policy)
    is_foreign_env = library_of(policy).has_view(policy)
    if is_foreign_env or isinstance(policy, str | gym.Env | gym.vector.VectorEnv):
        raise TypeError(f"The policy is {policy!r}. The policy comes first, and the env second.")


def as_policy(policy: Any, env: object, *, given: Any = None, deterministic: bool = True) -> Policy:
    """Adapt a function, a torch module, an agent or a library's model to play on ``env``.

    ``given`` is the env of another library's that ``env`` was taken from.
    """
    check_policy(policy)
    view = view_in(env)
    if view is not None and (own := view.policy(policy, deterministic=deterministic)) is not None:
        return own
    if (library := library_of(policy)).is_model(policy):
        return library.policy(policy, env, given=given, deterministic=deterministic)
    if not deterministic:
        raise ValueError(
            "deterministic=False is for Stable-Baselines3 models and TensorDictModules. To sample "
            "the actions of any other policy, pass a function that samples them."
        )
    if callable(getattr(policy, "act", None)) and (hasattr(policy, "env") or not callable(policy)):
        if type(policy).__module__.startswith("nbviz."):
            _check_spaces(policy, env)
        return AgentPolicy(policy)
    if is_module(policy):
        from nbviz.policies.torch_module import ModulePolicy

        return ModulePolicy(policy, env)
    if callable(policy):
        function: Policy = policy
        return function
    raise TypeError(
        f"A {type(policy).__name__} is not a policy. Pass a function from observation to action, "
        "a torch module, an agent with act(observation), or a Stable-Baselines3 model."
    )


def _check_spaces(agent: Any, env: object) -> None:
    """A built-in agent's table or network fits spaces of one size, whatever their bounds."""
    for own, given in zip(spaces_of(agent.env), spaces_of(env), strict=True):
        alike = type(own) is type(given) and given.is_np_flattenable
        if not alike or spaces.flatdim(own) != spaces.flatdim(given):
            raise ValueError(
                f"This {type(agent).__name__} was made for {own}, and the env has {given}. "
                "Pass an env like the agent's own, or leave it out."
            )


def own_env(policy: object) -> Any:
    """The env that an agent or a library's model trains on; ``None`` for any other policy."""
    env = getattr(policy, "env", None) if hasattr(policy, "learn") else None
    return env if is_env(env) else None


def reset_policy(policy: object) -> None:
    """Tell a policy that an episode starts, if it cares."""
    if callable(hook := getattr(policy, "reset", None)):
        hook()


def has_memory(policy: Policy) -> bool:
    """Whether it follows one episode: it has a ``reset`` of its own."""
    owner = policy.agent if isinstance(policy, AgentPolicy) else policy
    return callable(getattr(owner, "reset", None))


def is_batch_native(policy: object) -> TypeGuard[BatchPolicy]:
    """Whether it is a module or a library's model, which take a vector env's whole batch."""
    return isinstance(policy, BatchPolicy) and not isinstance(policy, AgentPolicy)


def decide(policy: Policy, observation: object, space: gym.Space[Any]) -> Decision:
    """Ask a policy, and put its answer in the form that the env and the plots take."""
    return as_decision(policy(observation), space)


def as_decision(answer: object, space: gym.Space[Any]) -> Decision:
    if not isinstance(answer, Decision):
        return Decision(_action(answer, space))
    return Decision(
        _action(answer.action, space),
        q_values=_numbers(answer.q_values),
        probabilities=_numbers(answer.probabilities),
        scores=_numbers(answer.scores),
        value=None if answer.value is None else float(to_numpy(answer.value).item()),
    )


def _numbers(values: object) -> Any:
    return None if values is None else to_numpy(values).astype(np.float64).ravel()


def _action(action: Any, space: Any) -> Any:
    if isinstance(space, spaces.Dict) and isinstance(action, dict):
        return {key: _action(part, space[key]) for key, part in action.items()}
    if isinstance(space, spaces.Tuple) and isinstance(action, tuple | list):
        return tuple(_action(part, sub) for part, sub in zip(action, space.spaces, strict=True))
    if space.shape is None:
        return action
    if isinstance(action, tuple) and len(action) != np.prod(space.shape):
        raise ValueError(
            f"The policy returned a tuple of {len(action)}, but {space} needs the action alone. "
            "Return its first item, or a nbviz.Decision."
        )
    array = to_numpy(action)
    if array.dtype.kind in "biuf":
        if isinstance(space, spaces.Discrete):
            number = array.item() if array.size == 1 else np.nan
            if space.start <= number < space.start + space.n and number == int(number):
                return int(number)
        elif array.size == np.prod(space.shape):
            return array.reshape(space.shape).copy()
    raise ValueError(
        f"The policy returned {action!r:.80}, which is no action of {space}. "
        "Return one action, such as scores.argmax(), or a nbviz.Decision."
    )
