"""TorchRL's entry in the registry. A ``TensorDictModule`` needs only the tensordict package."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from tensordict.nn import TensorDictModuleBase

from nbviz.core.protocols import CheckpointStore, Policy
from nbviz.envs.library import Library
from nbviz.envs.views import View
from nbviz.integrations.torchrl.policy import OnGymnasium
from nbviz.policies.module_store import ModuleStore


class _TorchRL(Library):
    def is_model(self, thing: object) -> bool:
        return isinstance(thing, TensorDictModuleBase)

    def policy(self, model: Any, env: Any, *, given: object, deterministic: bool) -> Policy:
        return OnGymnasium(model, env, deterministic=deterministic)

    def store(self, model: Any) -> CheckpointStore:
        return ModuleStore(model)

    def learner(self, model: Any) -> Callable[[Any], None]:
        raise TypeError(
            "A TensorDictModule is a policy, and has no training of its own. Write its loop inside "
            "`with nbviz.Run() as run:`, and give the collector run.watch(env)."
        )

    def has_view(self, thing: object) -> bool:
        envs = sys.modules.get("torchrl.envs")
        return envs is not None and isinstance(thing, envs.EnvBase)

    def view(self, env: Any) -> View:
        from nbviz.integrations.torchrl.views import TorchRLView

        return TorchRLView(env)

    def inner(self, wrapper: object) -> Any:
        if not self.has_view(wrapper):
            return None
        from nbviz.integrations.torchrl.parts import inner

        return inner(wrapper)


LIBRARY = _TorchRL()
