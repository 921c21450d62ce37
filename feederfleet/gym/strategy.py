"""A trained policy as a strategy, for `run`, `compare` and `capacity`."""

import pickle
from typing import Any

import numpy as np

from feederfleet.agents.strategies.view import View
from feederfleet.errors import InputError
from feederfleet.gym.actions import checked, power_kw
from feederfleet.gym.observation import SHARED_SIZE, VEHICLE_SIZE, Observer


class PolicyStrategy:
    def __init__(self, policy: Any, vehicles: int, curtail: bool, name: str) -> None:
        """`vehicles` is how many the policy has actions for, or 0 if it has one for the fleet."""
        self._policy, self._vehicles, self.grid_cut, self.name = policy, vehicles, curtail, name
        self._observer: Observer | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_observer": None}  # It belongs to one run.

    def decide(self, view: View) -> np.ndarray:
        if not len(view.fleet):
            return np.zeros(0)
        if self._observer is None or self._observer.view is not view:
            self._observer = Observer(view)
        # A fleet of another size is taken so many at a time, and absent vehicles make up the rest.
        size = self._vehicles
        blocks = -(-len(view.fleet) // size) if size else 1
        seen = np.empty(SHARED_SIZE + blocks * size * VEHICLE_SIZE, np.float32)
        self._observer.observe(seen)
        shared, own = seen[:SHARED_SIZE], np.split(seen[SHARED_SIZE:], blocks)
        actions = [checked(self._act(np.concatenate([shared, each])), (size or 1,)) for each in own]
        return power_kw(self._observer, np.concatenate(actions), whole_fleet=not size)

    def _act(self, observation: np.ndarray) -> Any:
        if hasattr(self._policy, "predict"):
            return self._policy.predict(observation, deterministic=True)[0]
        return self._policy(observation)


def as_strategy(policy: Any, env: Any, name: str = "policy") -> PolicyStrategy:
    """A strategy that observes, acts and is curtailed as in `env`. `policy` is a Stable-Baselines3
    model, or a function from an observation to an action. `name` labels it in results."""
    if not callable(policy) and not hasattr(policy, "predict"):
        raise InputError("policy: give a model with predict(), or a function of the observation.")
    task = getattr(getattr(env, "unwrapped", env), "task", None)
    if task is None:
        raise InputError(
            "env: give the ChargingEnv or ChargingVectorEnv that the policy learnt in."
        )
    if hasattr(policy, "predict") and hasattr(policy, "policy"):
        # Its network alone. Pickling also cuts the gradients' graph, which can't be copied.
        policy = pickle.loads(pickle.dumps(policy.policy))
    return PolicyStrategy(policy, task.vehicles, task.episodes.curtail, name)
