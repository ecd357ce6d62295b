"""What a workload and its autoscaler say of a service."""

import re

from ..naming import name_of
from ..notes import Json, Notes
from .environment import note_the_unread
from .manifests import Manifest
from .told import Told
from .workloads import main_container, workloads_of

# The kubelet's first pause before it starts a container again.
_RESTART = "10s"
_ZONE_KEY = re.compile(r"(topology|failure-domain\.beta)\.kubernetes\.io/zone")


def _port(workload: Manifest, container: Json, probe: Json) -> str:
    port = workload.at("httpGet", "port", within=probe)
    named = (
        each for each in workload.objects("ports", within=container) if each.get("name") == port
    )
    return str(next((each.get("containerPort") for each in named), port))


def _probes(workload: Manifest, container: Json, told: Told) -> None:
    delays = [0]
    for key in ("readinessProbe", "livenessProbe", "startupProbe"):
        if isinstance(probe := container.get(key), dict) and probe:
            delay = workload.count("initialDelaySeconds", within=probe)
            if key != "livenessProbe":
                delays.append(delay)
            keys = {
                "path": str(workload.at("httpGet", "path", within=probe) or ""),
                "port": _port(workload, container, probe),
                "by": next((each for each in ("httpGet", "grpc", "exec") if each in probe), "tcp"),
                "every": f"{workload.count('periodSeconds', within=probe) or 10}s",
                "timeout": f"{workload.count('timeoutSeconds', within=probe) or 1}s",
                "failures": workload.count("failureThreshold", within=probe) or 3,
            }
            if key == "readinessProbe":
                keys["passes"] = workload.count("successThreshold", within=probe) or 1
            if key != "startupProbe":
                keys |= {"restart": _RESTART} if key == "livenessProbe" else {}
                told.life.setdefault("probe", {})[key.removesuffix("Probe")] = keys
    told.life["startup"] = f"{max(delays)}s"


def _strategy(workload: Manifest) -> Json:
    strategy = workload.at("spec", "strategy")
    if workload.at("kind") == "StatefulSet":
        return {"surge": 0, "unavailable": 1}
    if workload.at("spec", "strategy", "type") == "Recreate":
        return {"surge": 0, "unavailable": "100%"}
    if isinstance(strategy, dict) and "blueGreen" in strategy:
        return {"surge": "100%", "unavailable": 0}
    sort = "canary" if workload.at("kind") == "Rollout" else "rollingUpdate"
    texts = {
        name: workload.text(r"\d{1,4}|\d{1,3}%", "spec", "strategy", sort, key) or "25%"
        for name, key in (("surge", "maxSurge"), ("unavailable", "maxUnavailable"))
    }
    return {name: int(text) if text.isdigit() else text for name, text in texts.items()}


def _cpu(workload: Manifest, holder: Json, which: str) -> float | None:
    """A request that is not given is the limit."""
    limit = workload.cores("resources", "limits", "cpu", within=holder)
    return workload.cores("resources", which, "cpu", within=holder) or limit


def _request_of_the_pod(workload: Manifest) -> float | None:
    starters = workload.objects("initContainers", within=workload.pod)
    lasting = workload.containers + [e for e in starters if e.get("restartPolicy") == "Always"]
    total = round(sum(_cpu(workload, each, "requests") or 0 for each in lasting), 6)
    return workload.cores("resources", "requests", "cpu", within=workload.pod) or total or None


def _cpu_target(scaler: Manifest, workload: Manifest, notes: Notes) -> tuple[float, float] | None:
    """The share of a request at which it aims, and that request."""
    request = _request_of_the_pod(workload)
    metrics = scaler.objects("spec", "metrics")
    percent = scaler.count("spec", "targetCPUUtilizationPercentage") or 80 * (not metrics)
    found = (percent / 100, request) if percent and request else None
    for metric in metrics:
        resource = metric.get("resource") or metric.get("containerResource") or {}
        if scaler.at("name", within=resource) != "cpu":
            notes.left_out.append(
                f"{name_of(scaler.name)}: for this autoscaler, a metric other than CPU use"
            )
            continue
        named = (
            each for each in workload.containers if each.get("name") == resource.get("container")
        )
        own = next((_cpu(workload, each, "requests") for each in named), request)
        percent = scaler.count("target", "averageUtilization", within=resource)
        percent = percent or scaler.count("targetAverageUtilization", within=resource)
        cores = scaler.cores("target", "averageValue", within=resource)
        if cores := cores or scaler.cores("targetAverageValue", within=resource):
            found = round(cores / (own or 1), 6), own or 1
        elif percent and own:
            found = percent / 100, own
    return found


def _autoscale(scaler: Manifest, workload: Manifest, notes: Notes) -> Json | None:
    name = name_of(scaler.name)
    if not (aim := _cpu_target(scaler, workload, notes)):
        notes.left_out.append(f"the autoscaler {name}, which has no CPU request or target to go by")
        return None
    if scaler.at("spec", "behavior"):
        notes.left_out.append(f"{name}: this autoscaler's behavior, but for its wait")
    wait = scaler.count("spec", "behavior", "scaleDown", "stabilizationWindowSeconds", absent=300)
    least = scaler.count("spec", "minReplicas") or 1
    most = max(least, scaler.count("spec", "maxReplicas"))
    request = int(aim[1]) if aim[1] == int(aim[1]) else aim[1]
    return {
        "min": least,
        "max": most,
        "target": aim[0],
        "request": request,
        "down_after": f"{wait}s",
    }


def _note_the_rest(workload: Manifest, container: Json, service: str, notes: Notes) -> None:
    present = {
        "the memory limit": workload.at("resources", "limits", "memory", within=container),
        "the preStop hook": workload.at("lifecycle", "preStop", within=container),
        "the envFrom": container.get("envFrom"),
        "the minReadySeconds": workload.at("spec", "minReadySeconds"),
    }
    notes.left_out += (f"{service}: {what}" for what, is_there in present.items() if is_there)
    note_the_unread(workload, container, service, notes)


def _scales(scaler: Manifest, workload: Manifest) -> bool:
    is_named = scaler.at("spec", "scaleTargetRef", "name") == workload.name
    return is_named and scaler.namespace == workload.namespace


def told_of(
    versions: list[Manifest], service: str, manifests: list[Manifest], notes: Notes
) -> Told:
    workload, told = versions[0], Told()
    container = main_container(workload, service)
    limits = [_cpu(workload, each, "limits") for each in (container, workload.pod)]
    counts = [each.count("spec", "replicas", absent=int(len(versions) > 1)) for each in versions]
    told.tell(
        workload.path, replicas=sum(counts) or None, cores=min(filter(None, limits), default=None)
    )
    _probes(workload, container, told)
    grace = workload.count("terminationGracePeriodSeconds", within=workload.pod, absent=30)
    told.life |= {"drain": f"{grace}s", "deploy": _strategy(workload)}
    spread = (workload.pod.get(key) for key in ("topologySpreadConstraints", "affinity"))
    if _ZONE_KEY.search(
        str([each.get("podAntiAffinity") if isinstance(each, dict) else each for each in spread])
    ):
        told.life["zones"] = True
    for scaler in manifests:
        if _scales(scaler, workload) and (autoscale := _autoscale(scaler, workload, notes)):
            told.life["autoscale"] = autoscale
    taken = [*told.values, *(key for key in ("probe", "autoscale", "zones") if key in told.life)]
    notes.used.append(f"{name_of(service)}: {', '.join([*taken, 'deploy'])}, from {workload.path}")
    _note_the_rest(workload, container, name_of(service), notes)
    return told


def note_idle_autoscalers(manifests: list[Manifest], notes: Notes) -> None:
    workloads = workloads_of(manifests)
    for each in manifests:
        if each.at("spec", "scaleTargetRef") and not any(_scales(each, one) for one in workloads):
            notes.left_out.append(
                f"the autoscaler {name_of(each.name)}: its workload was not given"
            )
