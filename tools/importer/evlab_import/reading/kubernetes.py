"""Deployments and their autoscalers, as `kubectl get -o yaml` and `helm template` print them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from ..amounts import rounded
from ..naming import name_of, relaxed
from ..notes import Json, Notes, Refusal
from .told import Told
from .yaml_files import plain, read_text, yaml_roots

_WORKLOADS = ("Deployment", "StatefulSet")
_KINDS = (*_WORKLOADS, "HorizontalPodAutoscaler")
_NAMING_VARIABLES = ("OTEL_SERVICE_NAME", "SPRING_APPLICATION_NAME")
_NAMING_LABELS = ("app.kubernetes.io/component", "app.kubernetes.io/name", "app")
_ABOUT_CAPACITY = re.compile(
    r"^(SPRING_PROFILES|SERVER_TOMCAT|RESILIENCE4J|OTEL_TRACES_SAMPLER|JAVA_)"
    r"|POOL|THREAD|WORKER|TIMEOUT|RETR[YI]|CONNECTIONS|CONCURRENCY"
)
# The kubelet's first pause before it starts a container again.
_RESTART = "10s"


@dataclass
class Manifest:
    path: str
    keys: Json

    def at(self, *keys: str, within: Any = None) -> Any:
        value = self.keys if within is None else within
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value or None

    def objects(self, *keys: str, within: Any = None) -> list[Json]:
        items = self.at(*keys, within=within)
        return [each for each in items if isinstance(each, dict)] if isinstance(items, list) else []

    @property
    def name(self) -> str:
        return str(self.at("metadata", "name") or "")

    def text(self, pattern: str, *keys: str, within: Any = None) -> str | None:
        value = self.at(*keys, within=within)
        if value is not None and not (isinstance(value, str) and re.fullmatch(pattern, value)):
            raise Refusal(
                f"{self.path}: {name_of(self.name)}: {keys[-1]} is not as Kubernetes takes it"
            )
        return None if value is None else str(value)

    def count(self, *keys: str, within: Any = None, absent: int = 0) -> int:
        return int(self.text(r"\d{1,6}", *keys, within=within) or absent)

    def cores(self, container: Json, which: str) -> float | None:
        text = self.text(r"(\d{1,6}\.?\d*|\.\d+)m?", "resources", which, "cpu", within=container)
        return (text and rounded(float(text.rstrip("m")) / (1000 if "m" in text else 1))) or None


def _objects(node: yaml.Node) -> Iterator[yaml.Node]:
    items = _member(node, "items")
    listed = (
        [each for each in items if isinstance(each, yaml.Node)] if isinstance(items, list) else []
    )
    return (each for each in (node, *listed) if _member(each, "kind") != "List")


def _member(node: yaml.Node, name: str) -> object:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return next((value.value for key, value in pairs if key.value == name), None)


def read_manifests(path: str, notes: Notes) -> list[Manifest]:
    text = read_text(path, 4)
    if (
        re.search(r"{{-?\s*(\.Values|\.Release|include|if|toYaml)\b", text)
        and "# Source:" not in text
    ):
        raise Refusal(f"{path}: this is a chart's template; give what helm template prints")
    objects = [
        (_member(each, "kind"), each) for root in yaml_roots(path, text) for each in _objects(root)
    ]
    # The others may be huge, and may hold secrets.
    found = [Manifest(path, plain(each, path)) for kind, each in objects if kind in _KINDS]
    if others := {name_of(k) for k, _ in objects if isinstance(k, str) and k not in _KINDS}:
        notes.left_out.append(f"of {path}, every {', '.join(sorted(others))}")
    if not found:
        raise Refusal(f"{path}: no Deployment, StatefulSet or HorizontalPodAutoscaler found")
    return found


def _containers(workload: Manifest) -> list[Json]:
    return workload.objects("spec", "template", "spec", "containers")


def _service_of(workload: Manifest, traced: set[str]) -> str | None:
    """A chart puts its release's name in front."""
    said = [
        variable.get("value")
        for container in _containers(workload)
        for variable in workload.objects("env", within=container)
        if variable.get("name") in _NAMING_VARIABLES
    ]
    labels = [workload.at("spec", "template", "metadata", "labels", key) for key in _NAMING_LABELS]
    known = {relaxed(each): each for each in traced}
    for name in (*said, workload.name, *labels):
        if isinstance(name, str) and relaxed(name) in known:
            return known[relaxed(name)]
    ends = [each for each in traced if workload.name.endswith(f"-{each}")]
    return max(ends, key=len) if ends else None


def _probes(workload: Manifest, container: Json, told: Told) -> None:
    delays = [0]
    for key in ("readinessProbe", "livenessProbe", "startupProbe"):
        if isinstance(probe := container.get(key), dict) and probe:
            delay = workload.count("initialDelaySeconds", within=probe)
            delays += [delay] * (key != "livenessProbe")
            keys = {
                "path": str(workload.at("httpGet", "path", within=probe) or ""),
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
    if workload.at("kind") == "StatefulSet":
        return {"surge": 0, "unavailable": 1}
    if workload.at("spec", "strategy", "type") == "Recreate":
        return {"surge": 0, "unavailable": "100%"}
    texts = {
        name: workload.text(r"\d{1,4}|(100|\d\d?)%", "spec", "strategy", "rollingUpdate", key)
        or "25%"
        for name, key in (("surge", "maxSurge"), ("unavailable", "maxUnavailable"))
    }
    return {name: int(text) if text.isdigit() else text for name, text in texts.items()}


def _autoscale(scaler: Manifest, request: float | None, notes: Notes) -> Json | None:
    percent = scaler.count("spec", "targetCPUUtilizationPercentage")
    metrics = scaler.objects("spec", "metrics")
    for metric in metrics:
        resource = metric.get("resource") or metric.get("containerResource")
        on_cpu = scaler.at("name", within=resource or {}) == "cpu"
        if on_cpu and (
            own := scaler.count("target", "averageUtilization", within=resource)
            or scaler.count("targetAverageUtilization", within=resource)
        ):
            percent = own
        else:
            notes.left_out.append(
                f"the autoscaler {name_of(scaler.name)}: a metric other than CPU use"
            )
    if not request or (metrics and not percent):
        notes.left_out.append(
            f"the autoscaler {name_of(scaler.name)}, which has no CPU request or target to go by"
        )
        return None
    if scaler.at("spec", "behavior"):
        notes.left_out.append(
            f"the behavior of the autoscaler {name_of(scaler.name)}, but for its wait"
        )
    wait = scaler.count("spec", "behavior", "scaleDown", "stabilizationWindowSeconds", absent=300)
    least = scaler.count("spec", "minReplicas") or 1
    return {
        "min": least,
        "max": max(least, scaler.count("spec", "maxReplicas")),
        "target": (percent or 80) / 100,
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
    notes.left_out += (f"{what} of {service}" for what, is_there in present.items() if is_there)
    names = (str(each.get("name")) for each in workload.objects("env", within=container))
    if limits := [name_of(name) for name in names if _ABOUT_CAPACITY.search(name.upper())]:
        notes.warnings.append(
            f"the environment of {service} sets {', '.join(limits)}, which the model does not "
            "take; give their values with --settings, --profile or --sampling"
        )


def _told_of(workload: Manifest, service: str, manifests: list[Manifest], notes: Notes) -> Told:
    own = {relaxed(service), relaxed(workload.name)}
    container = max(
        _containers(workload) or [{}],
        key=lambda each: (
            relaxed(str(each.get("name"))) in own,
            "readinessProbe" in each and "proxy" not in str(each.get("name")),
        ),
    )
    told = Told()
    told.tell(
        workload.path,
        replicas=workload.count("spec", "replicas") or None,
        cores=workload.cores(container, "limits"),
    )
    _probes(workload, container, told)
    grace = workload.count("spec", "template", "spec", "terminationGracePeriodSeconds", absent=30)
    told.life |= {"drain": f"{grace}s", "deploy": _strategy(workload)}
    request = workload.cores(container, "requests") or told.values.get("cores")
    for scaler in manifests:
        is_its = scaler.at("spec", "scaleTargetRef", "name") == workload.name
        if is_its and (autoscale := _autoscale(scaler, request, notes)):
            told.life["autoscale"] = autoscale
    if "replicas" not in told.values and "autoscale" in told.life:
        told.tell(workload.path, replicas=told.life["autoscale"]["min"])
    taken = [*told.values, *(key for key in ("probe", "autoscale") if key in told.life)]
    notes.used.append(f"{workload.path}: {', '.join([*taken, 'deploy'])} of {name_of(service)}")
    _note_the_rest(workload, container, name_of(service), notes)
    return told


def told_by(
    manifests: list[Manifest], traced: set[str], entry: str | None, notes: Notes
) -> dict[str, Told]:
    """With no traces, `traced` has the services that other files name, if any do."""
    workloads = [each for each in manifests if each.at("kind") in _WORKLOADS]
    found = {}
    for workload in workloads:
        service = _service_of(workload, traced) if traced else workload.name or "service"
        if service is None and len(workloads) == 1 and entry:
            notes.assumed.append(f"{name_of(workload.name)} runs {entry}, which takes the load")
            service = entry
        if service is None or service in found:
            why = "no service has its name" if service is None else f"another runs {service}"
            notes.left_out.append(f"the workload {name_of(workload.name)}: {why}")
        else:
            found[service] = _told_of(workload, service, manifests, notes)
    for each in manifests:
        target = each.at("spec", "scaleTargetRef", "name")
        if target and not any(workload.name == target for workload in workloads):
            notes.left_out.append(
                f"the autoscaler {name_of(each.name)}: its workload was not given"
            )
    return found
