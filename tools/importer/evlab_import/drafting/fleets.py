"""What a service's replicas do besides their requests: processors, probes, scaling and deploys."""

from collections import Counter

from ..amounts import duration_text, rounded
from ..naming import fold_template
from ..notes import Json
from ..reading.labels import Label
from ..shown.calls import Call
from ..shown.profiles import Work
from .kinds import PLACEHOLDER, Kinds
from .load import Load
from .service import Service

# Work that would fill more of its processors when calm was mostly not on them.
_MOST_CALM_USE = 0.8
# A deploy that starts so late is off.
_NEVER = "1000h"


def set_processors(service: Service, busy_cores: float) -> None:
    """`busy_cores` is what its own time would take when calm, if all of that were computing."""
    scaler, cores = service.told.life.get("autoscale"), service.value("cores")
    if not cores and not scaler:
        return
    replicas = max(service.told.values.get("replicas", 1), scaler["min"] if scaler else 1)
    if not service.computes and busy_cores > _MOST_CALM_USE * replicas * (cores or 1):
        service.notes.left_out.append(
            f"the processors {'and the autoscaler ' * bool(scaler)}of {service.name}: its own time "
            f"would fill {busy_cores:.2g} cores, so most of that is waiting that no span shows"
        )
        return
    service.computes = True
    service.notes.assumed.append(f"all the time of {service.name} outside its calls is computing")
    if cores and cores < 1:
        service.notes.warnings.append(
            f"with {cores:g} of a core, {service.name} computes {1 / cores:.2g} times slower than "
            "traced: the model has a quota's capacity, but not its short bursts at full speed"
        )
    if cores:
        service.keys["cores"] = service.setting("cores")
    if scaler:
        service.draft.params[service.keys["replicas"][1:]] = min(replicas, scaler["max"])
        names = {
            "min": "min_replicas",
            "max": "max_replicas",
            "target": "cpu_target",
            "request": "cpu_request",
        }
        service.keys["autoscale"] = {
            key: service.param(names.get(key, key), value) for key, value in scaler.items()
        }


def _traced_probe(service: Service, label: Label, count: int, calm: Load) -> Json:
    weight = max(calm.weights.values(), default=1)
    every_ns = 1000 * calm.span_us * service.told.values.get("replicas", 1) / count / weight
    every = duration_text(max(rounded(every_ns, 1), 10**8) if every_ns else 10**10)
    service.notes.assumed.append(
        f"{label.path} is a probe of {service.name}, every {every}; three failures, or waits of "
        "over 1s, take a replica out"
    )
    return {"path": label.path, "every": every, "timeout": "1s", "failures": 3}


def add_probes(service: Service, traced: list[Call], calm: Load, kinds: Kinds) -> None:
    counts = Counter(call.label for call in traced)
    probes = service.told.life.get("probe", {})
    if counts and not probes:
        probes = {"readiness": _traced_probe(service, *counts.most_common(1)[0], calm)}
    paths = {label.path: label for label in counts}
    if others := paths.keys() - {fold_template(keys["path"]) for keys in probes.values()}:
        service.notes.left_out.append(
            f"other health checks of {service.name}, as no users' load: {', '.join(sorted(others))}"
        )
    for sort, keys in probes.items():
        if label := paths.get(fold_template(keys["path"])):
            task = kinds.name(Work(label, is_request=True))
        else:
            task = service.draft.kind(
                f"{service.prefix}{sort}", [{"about": PLACEHOLDER, "sleep": "1ms"}]
            )
        probe = {key: service.param(f"{sort}_{key}", keys[key]) for key in keys if key != "path"}
        on = {"on": service.entrance} if service.threads and keys["path"] else {}
        service.keys.setdefault("probe", []).append({"task": task, **on, **probe})


def add_life(service: Service) -> list[Json]:
    """Returns its injections."""
    life = service.told.life
    if "deploy" not in life:
        return []
    start = [{"about": PLACEHOLDER, "sleep": service.param("startup_time", life["startup"])}]
    service.keys["startup"] = {"task": service.draft.kind(f"{service.prefix}startup", start)}
    service.keys["drain"] = service.param("drain", life["drain"])
    keys = {key: service.param(key, value) for key, value in life["deploy"].items()}
    at = service.param("deploy_at", _NEVER)
    service.notes.assumed.append(
        f"a replica of {service.name} takes {life['startup']} to start, by its probes' delay; "
        f"set {at[1:]} to try a deploy"
    )
    return [{"deploy": service.name, "start": at, **keys}]
