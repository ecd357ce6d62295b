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

# A deploy that starts so late is off.
_NEVER = "1000h"
# Until a dead pod is out of its service's endpoints.
_NOTICE = "2s"
_LONGEST_RESTART = "5min"
_SCALER_PARAMS = {
    "min": "min_replicas",
    "max": "max_replicas",
    "target": "cpu_target",
    "request": "cpu_request",
}


def set_processors(service: Service, busy_cores: float, replicas_traced: int) -> None:
    """`busy_cores` is what its own time would take when calm, if all of that were computing."""
    scaler, cores = service.told.life.get("autoscale"), service.value("cores")
    if cores:
        size = service.setting("cores")
        is_a_limit = "deploy" in service.told.life and cores != "shared"
        service.keys["cores"] = {"quota": size} if is_a_limit else size
    if busy_cores and (used := service.value("cpu_used")):
        service.set_cost(used * replicas_traced / busy_cores)
        service.say_used(
            "cpu_used", f"{service.name} computes {service.cost:g} times its spans' own time"
        )
    elif cores and busy_cores:
        service.notes.assumed.append(
            f"{service.name}: all its time outside its calls is computing; see cpu_used"
        )
    if scaler and cores == "shared":
        service.notes.left_out.append(f"{service.name}: its autoscaler, as its cores are shared")
    elif scaler:
        replicas = service.keys["replicas"][1:]
        service.draft.params[replicas] = min(
            max(service.draft.params[replicas], scaler["min"]), scaler["max"]
        )
        service.keys["autoscale"] = {
            key: service.param(_SCALER_PARAMS.get(key, key), value) for key, value in scaler.items()
        }


def _traced_probe(service: Service, label: Label, count: int, calm: Load) -> Json:
    weight = max(calm.weights.values(), default=1)
    every_ns = 1000 * calm.span_us * service.told.values.get("replicas", 1) / count / weight
    every = duration_text(max(rounded(every_ns, 1), 10**8) if every_ns else 10**10)
    service.notes.assumed.append(
        f"{label.path} is a probe of {service.name}, every {every}; three failures, or waits of "
        "over 1s, take a replica out"
    )
    return {
        "path": label.path,
        "by": "httpGet",
        "port": "",
        "every": every,
        "timeout": "1s",
        "failures": 3,
    }


def add_probes(service: Service, traced: list[Call], calm: Load, kinds: Kinds) -> None:
    counts = Counter(call.label for call in traced)
    probes = service.told.life.get("probe", {})
    if counts and not probes:
        probes = {"readiness": _traced_probe(service, *counts.most_common(1)[0], calm)}
    paths = {label.path: label for label in counts}
    if others := paths.keys() - {fold_template(keys["path"]) for keys in probes.values()}:
        service.notes.left_out.append(
            f"{service.name}: other health checks, as no users' load: {', '.join(sorted(others))}"
        )
    for sort, keys in probes.items():
        if label := paths.get(fold_template(keys["path"])):
            task = kinds.name(Work(label, is_request=True))
        else:
            # The kernel answers a bare connection, however busy the process is.
            work = [{"sleep": "1ms"}] if keys["by"] == "tcp" else service.own_time("1ms")
            task = service.draft.kind(
                f"{service.prefix}{sort}", [{"about": PLACEHOLDER, **work[0]}]
            )
        own = (key for key in keys if key not in ("path", "port", "by"))
        probe: Json = {key: service.param(f"{sort}_{key}", keys[key]) for key in own}
        if "restart" in probe:
            probe["restart"] = {"base": probe["restart"], "cap": _LONGEST_RESTART}
        is_served = keys["by"] in ("httpGet", "grpc") and keys["port"] != service.told.spring.get(
            "management_port"
        )
        on = {"on": service.entrance} if service.threads and is_served else {}
        service.keys.setdefault("probe", []).append({"task": task, **on, **probe})


def add_life(service: Service) -> list[Json]:
    """Returns its injections."""
    life = service.told.life
    if "deploy" not in life:
        return []
    start = [{"about": PLACEHOLDER, "sleep": service.param("startup_time", life["startup"])}]
    service.keys["startup"] = {"task": service.draft.kind(f"{service.prefix}startup", start)}
    drain = "0s" if service.told.spring.get("stops_at_once") else life["drain"]
    service.keys["drain"] = service.param("drain", drain)
    service.keys["notice"] = service.param("notice", _NOTICE)
    keys = {key: service.param(key, value) for key, value in life["deploy"].items()}
    at = service.param("deploy_at", _NEVER)
    service.notes.assumed.append(
        f"{service.name}: a replica starts in its probes' first delay; set "
        f"{'its ' if service.prefix else ''}deploy_at to try a deploy"
    )
    return [{"deploy": service.name, "start": at, **keys}]
