"""Makes the resources, steps and sources of a run from its scenario."""

from typing import Any

from ..result import Json
from ..scenario import (
    BudgetSettings,
    ExecutorSettings,
    Keys,
    Scenario,
    SemaphoreSettings,
    StealingSettings,
)
from ..values import BadScenario
from . import forks, permits, pool_steps, retries, steps
from .compute import Cores
from .executor import Executor
from .log import Log
from .run import Run
from .sources import RateSource, Source
from .stealing import StealingPool

STEP_TYPES: dict[str, type[steps.Step]] = {
    "sleep": steps.Sleep,
    "compute": steps.Compute,
    "fail": steps.Fail,
    "try": steps.Try,
    "repeat": steps.Repeat,
    "choose": steps.Choose,
    "settle": steps.Settle,
    "snapshot": steps.Snapshot,
    "hold": permits.Hold,
    "acquire": permits.Acquire,
    "release": permits.Release,
    "await": permits.Await,
    "open": permits.Open,
    "fork": forks.Fork,
    "join": forks.JoinStep,
    "call": forks.Call,
    "batches": forks.Batches,
    "split": forks.Split,
    "retry": retries.Retry,
    "shutdown": pool_steps.Shutdown,
    "managed": pool_steps.Managed,
    "quiesce": pool_steps.Quiesce,
    # Last, because it is also an option of `shutdown`.
    "cancel": forks.Cancel,
}


def build_run(log: Log, header: Json, scenario: Scenario) -> Run:
    run = Run(log, header, scenario)
    run.cores = Cores(run)
    for name, settings in scenario.resources.items():
        if isinstance(settings, ExecutorSettings):
            run.pools[name] = Executor(run, name, settings)
        elif isinstance(settings, StealingSettings):
            run.pools[name] = StealingPool(run, name, settings)
        elif isinstance(settings, SemaphoreSettings):
            run.semaphores[name] = permits.Semaphore(run, name, settings)
        elif isinstance(settings, BudgetSettings):
            run.budgets[name] = retries.Budget(run, name, settings)
        else:
            run.gates[name] = permits.Gate(run, name)

    def read_step(keys: Keys) -> steps.Step:
        for name, step_type in STEP_TYPES.items():
            if name in keys.written:
                step = run.steps[keys.place] = step_type(run, keys, read_steps)
                keys.finish()
                return step
        raise BadScenario(keys.place, "this is not a step")

    def read_steps(written: Any, place: str) -> list[steps.Step]:
        if not isinstance(written, list):
            raise BadScenario(place, "a list of steps is due")
        return [
            read_step(Keys(each, f"{place}[{index}]", scenario.seed))
            for index, each in enumerate(written)
        ]

    for name, kind in run.kinds.items():
        kind.steps = read_steps(scenario.tasks[name], f"tasks.{name}")
    for index, written in enumerate(scenario.load):
        keys = Keys(written, f"load[{index}]", scenario.seed)
        source_type = Source if keys.get("rate") is None else RateSource
        run.sources.append(source_type(run, index, keys))
    return run
