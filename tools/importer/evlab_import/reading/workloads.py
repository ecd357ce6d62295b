"""Which workload runs which service, or holds which database."""

import re
from collections import Counter, defaultdict

from ..naming import name_of, relaxed
from ..notes import Json, Notes, Refusal, some
from .manifests import WORKLOADS, Manifest

_NAMING_VARIABLES = ("OTEL_SERVICE_NAME", "SPRING_APPLICATION_NAME")
_NAMING_LABELS = ("app.kubernetes.io/component", "app.kubernetes.io/name", "app")


def workloads_of(manifests: list[Manifest]) -> list[Manifest]:
    return [each for each in manifests if each.at("kind") in WORKLOADS]


def _match(workload: Manifest, services: set[str]) -> tuple[int, str] | None:
    """How sure it is, and the service. Istio adds the namespace, and a chart its release's name."""
    said: list[object] = [
        variable.get("value")
        for container in workload.containers
        for variable in workload.objects("env", within=container)
        if variable.get("name") in _NAMING_VARIABLES
    ]
    labels: list[object] = [
        workload.at("spec", "template", "metadata", "labels", key) for key in _NAMING_LABELS
    ]
    known = {relaxed(each): each for each in services}
    places: dict[int, list[object]] = {3: said, 2: [workload.name], 1: labels}
    for sureness, names in places.items():
        for name in (each for each in names if isinstance(each, str)):
            if found := known.get(relaxed(f"{name}.{workload.namespace}")) or known.get(
                relaxed(name)
            ):
                return sureness, found
    ends = [each for each in services if workload.name.endswith(f"-{each}")]
    return (0, max(ends, key=len)) if ends else None


def _of_one_namespace(
    workloads: list[Manifest], services: set[str], notes: Notes
) -> list[Manifest]:
    """Where a name stands in several namespaces, that which has most of the services is meant."""
    runs = [(e, match[1]) for e in workloads if (match := _match(e, services or {e.name}))]
    counts = Counter(namespace for namespace, _ in {(e.namespace, service) for e, service in runs})
    others = []
    for each, service in runs:
        twins = {e.namespace for e, own in runs if (own, e.name) == (service, each.name)}
        best = [
            namespace
            for namespace in twins
            if counts[namespace] == max(map(counts.__getitem__, twins))
        ]
        if len(best) > 1:
            raise Refusal(
                f"{each.path}: {name_of(each.name)} is in the namespaces "
                f"{some(sorted(map(name_of, best)))}; give the manifests of one"
            )
        if each.namespace != best[0]:
            others.append(each)
            notes.left_out.append(
                f"{name_of(each.name)}: the one in the namespace {name_of(each.namespace)}"
            )
    return [each for each in workloads if each not in others]


def by_service(
    manifests: list[Manifest], services: set[str], entry: str | None, notes: Notes
) -> dict[str, list[Manifest]]:
    """The best first, and after it the other versions that run beside it."""
    workloads = _of_one_namespace(workloads_of(manifests), services, notes)
    ranked = defaultdict(list)
    for place, each in enumerate(workloads):
        match = _match(each, services) if services else (2, each.name or "service")
        if match is None and len(workloads) == 1 and entry:
            notes.assumed.append(f"{name_of(each.name)} runs {entry}, which takes the load")
            match = 0, entry
        if match:
            replicas = each.count("spec", "replicas", absent=1)
            ranked[match[1]].append(((match[0] > 0, replicas > 0, match[0]), replicas, -place))
        else:
            notes.left_out.append(f"{name_of(each.name)}: no service has this workload's name")
    found: dict[str, list[Manifest]] = {}
    for service, matches in ranked.items():
        rank, _, first = max(matches)
        found[service] = []
        for own, _, place in sorted(matches, reverse=True):
            each, best = workloads[-place], workloads[-first]
            is_a_version = own == rank and rank[0] and each.name != best.name
            if place == first or (is_a_version and each.namespace == best.namespace):
                found[service].append(each)
            else:
                notes.left_out.append(f"the workload {name_of(each.name)}: another runs {service}")
    return found


def main_container(workload: Manifest, service: str) -> Json:
    own = {relaxed(service), relaxed(workload.name)}
    return max(
        workload.containers or [{}],
        key=lambda each: (
            relaxed(str(each.get("name"))) in own,
            "readinessProbe" in each and "proxy" not in str(each.get("name")),
        ),
    )


def holder_of(system: str, host: str, manifests: list[Manifest]) -> str | None:
    """The name of the workload of that host, or else of the only one that runs that system."""
    workloads = workloads_of(manifests)
    if host and any(each.name == host for each in workloads):
        return host
    stem = re.sub("(?<=postgres)ql|(?<=mongo)db", "", system.lower())
    running = {
        each.name
        for each in workloads
        for container in each.containers[:1]
        if stem
        and re.match(
            rf"{re.escape(stem)}(ql|db)?([:@]|$)", str(container.get("image")).split("/")[-1]
        )
    }
    return running.pop() if len(running) == 1 else None
