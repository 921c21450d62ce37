"""The environments: one episode at a time, and many in a batch."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from feederfleet.api.runs import ScenarioLike
from feederfleet.errors import InputError
from feederfleet.gym.actions import checked
from feederfleet.gym.figures import FIGURES
from feederfleet.gym.stepped import Stepped
from feederfleet.gym.task import Task
from feederfleet.sim.simulation import Simulation


class NoEpisodeError(InputError, gymnasium.error.ResetNeeded):
    """A step before the first reset, or after the episode's end."""


class ChargingEnv(gymnasium.Env):
    """An agent sets the chargers of a scenario's fleet at every step. The options are:

    - `control`: an action for each of the "vehicles", or one for the whole "fleet"
    - `curtail`: whether powers are cut to the grid's limits; unset, as in a `Simulation`
    - `reward`: a function of the step's `info`; unset, `Reward()`
    - `episode_days`: the length of an episode; unset, all of the scenario's days
    - `days`: those of the scenario's days that episodes may use, such as `range(21)`
    - `pool`: how many episodes a reset without a seed chooses from
    - `batch`: False steps a `Simulation`, which is slower but open to reading
    - `progress`: as in `run`

    Nothing is rendered, so `render_mode` must be None.
    """

    def __init__(
        self, scenario: ScenarioLike = None, *, render_mode: None = None, **options: Any
    ) -> None:
        _refuse("render_mode", render_mode)
        self.task = task = Task(scenario, 1, **options)
        self.action_space, self.observation_space = task.action_space, task.observation_space
        self.observation_names = task.names

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """With a seed, the episode is the scenario's run under that seed."""
        _refuse("options", options)
        super().reset(seed=seed)
        observations = self.task.new_observations()
        info = self.task.start(0, seed, self.np_random, observations)
        return observations[0], info

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Returns the observation, the reward, False, whether the episode has ended, and `info`."""
        task, running = self.task, self.task.engine.running
        if not running[0]:
            raise NoEpisodeError("The episode has ended, or not yet begun; call reset().")
        observations, figures = task.step(checked(action, task.action_space.shape)[None])
        info = dict(zip(FIGURES, figures.ravel().tolist(), strict=True))
        return observations[0], float(task.reward(info)), False, not running[0], info

    @property
    def simulation(self) -> Simulation:
        """The episode's simulation, for its view and its strategy."""
        engine = self.task.engine
        if not isinstance(engine, Stepped):
            raise InputError("To read the simulation, make the environment with batch=False.")
        if not engine.simulations:
            raise NoEpisodeError("No episode has begun; call reset().")
        return engine.simulations[0]

    def action_of(self, strategy: Any) -> np.ndarray:
        """The action that sets the powers which a strategy decides on at this step."""
        if self.task.whole_fleet:
            raise InputError('A strategy decides for each vehicle; use control="vehicles".')
        view, action = self.simulation.observe(), np.zeros(self.task.vehicles)
        power_kw = np.asarray(strategy.decide(view), float)
        rated_kw = np.where(
            (power_kw < 0) & (view.discharge_kw > 0), view.discharge_kw, view.charger_kw
        )
        # Rounding must not take a power just below the least that a charger gives.
        action[view.vehicle] = (power_kw / rated_kw * (1 + 1e-15)).clip(-1, 1)
        return action


class ChargingVectorEnv(VectorEnv):
    """`num_envs` episodes of a `ChargingEnv`, with its options, stepped in one batch.

    An episode that has ended is reset by the next step, whose action for it is not used.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        scenario: ScenarioLike = None,
        num_envs: int = 64,
        *,
        render_mode: None = None,
        **options: Any,
    ) -> None:
        _refuse("render_mode", render_mode)
        self.task = task = Task(scenario, num_envs, **options)
        self.num_envs, self.observation_names = num_envs, task.names
        self.single_action_space = task.action_space
        self.single_observation_space = task.observation_space
        self.action_space = batch_space(task.action_space, num_envs)
        self.observation_space = batch_space(task.observation_space, num_envs)
        self._rngs = [seeding.np_random()[0] for _ in range(num_envs)]
        self._observations: np.ndarray | None = None

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """A seed gives the environments it and those after it. `options` may hold a
        `reset_mask` of those to reset."""
        count, options = self.num_envs, dict(options or {})
        mask = np.array(options.pop("reset_mask", np.ones(count)), bool)
        _refuse("options", options)
        if isinstance(seed, int | np.integer):
            seed = range(seed, seed + count)
        seeds = [None] * count if seed is None else list(seed)
        if len(seeds) != count or mask.shape != (count,):
            raise InputError(f"Give a seed, or an entry of reset_mask, for each of {count} envs.")
        observations = self.task.new_observations() if mask.all() else self._latest().copy()
        info = {name: np.zeros(count, np.int64) for name in ("seed", "day")}
        for lane in np.flatnonzero(mask).tolist():
            if seeds[lane] is not None:
                self._rngs[lane] = seeding.np_random(seeds[lane])[0]
            for name, value in self.task.start(
                lane, seeds[lane], self._rngs[lane], observations
            ).items():
                info[name][lane] = value
        self._observations = observations
        return observations, info | {f"_{name}": mask for name in info}

    def step(
        self, actions: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """As `ChargingEnv.step`, with an entry for each episode."""
        self._latest()
        task, stepped = self.task, self.task.engine.running.copy()
        observations, figures = task.step(checked(actions, (self.num_envs, task.vehicles or 1)))
        truncated, info = stepped & ~task.engine.running, dict(zip(FIGURES, figures, strict=True))
        rewards = np.where(stepped, task.reward(info), 0.0)
        for lane in np.flatnonzero(~stepped).tolist():
            task.start(lane, None, self._rngs[lane], observations)
        self._observations = observations
        info |= {f"_{name}": stepped for name in FIGURES}
        return observations, rewards, np.zeros(self.num_envs, bool), truncated, info

    def _latest(self) -> np.ndarray:
        if self._observations is None:
            raise NoEpisodeError("No episode has begun; call reset().")
        return self._observations


def _refuse(name: str, given: Any) -> None:
    if given:
        raise InputError(f"{name}: the environment has no use for {given!r}; leave it out.")
