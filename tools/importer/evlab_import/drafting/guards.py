"""What stands around a call: its connection, timeout, retries, and the rules of Resilience4j or
Istio."""

from collections.abc import Mapping
from statistics import median

from ..amounts import duration_text, fit_durations, rounded
from ..inputs import Inputs
from ..naming import name_of, relaxed
from ..notes import Json, Notes, some
from ..reading.labels import COMPOSITES, Label
from ..shown.profiles import Profiles, Work
from .draft import Draft
from .service import Service
from .titles import title_of

_ISTIO_BACKOFF = {"base": "25ms", "cap": "250ms", "jitter": "full"}


def retry_of(name: str, params: Mapping[str, str], notes: Notes) -> Json | None:
    """The head of a step, if the settings give attempts."""
    if "attempts" in params:
        return {"retry": name} | {k: params[k] for k in ("attempts", "backoff") if k in params}
    if "backoff" in params:
        notes.warnings.append(f"{name}: its backoff is not used, since it has no attempts")
    return None


class Guards:
    def __init__(
        self,
        inputs: Inputs,
        profiles: Profiles,
        services: dict[str, Service],
        draft: Draft,
        notes: Notes,
    ) -> None:
        self.inputs, self.profiles, self.services = inputs, profiles, services
        self.draft, self.notes = draft, notes
        self.bound: set[tuple[str, str]] = set()
        self.mesh: dict[str, Json] = {}  # the params of those hosts that are called
        self.client = {
            key: draft.param(f"client_{key}", each) for key, each in inputs.settings.client.items()
        }

    def callee_of(self, label: Label) -> Service | None:
        if label.is_query and label.part not in (*COMPOSITES, "wait"):
            return self.services.get(self.inputs.stores.get((label.peer, label.store), ""))
        return self.services.get(label.service) if label.role == "server" else None

    def _names_of(self, label: Label, name: str) -> set[str]:
        """All that a setting may call it by."""
        peer = label.peer if label.role == "call" else label.service
        hosts = label.host, label.host.partition(".")[0], peer.partition(".")[0]
        store = self.inputs.stores.get((label.peer, label.store), "")
        titles = name, title_of(label, False), title_of(label, True)
        return set(map(relaxed, (*titles, peer, *hosts, store))) - {""}

    def _instances(self, service: Service, label: Label, names: set[str]) -> list[str]:
        found = []
        for instance in service.resilience.names:
            for call in self.inputs.bindings.get(instance, [instance]):
                if relaxed(call) in names or call == label.path:
                    self.bound.add((instance, call))
                    found.append(instance)
        return list(dict.fromkeys(found))

    def _rules(self, names: set[str], callee: Service | None) -> tuple[str, Json]:
        """Istio's, as params. Those of the balancer go to the service when it is first called."""
        host = min(names & self.inputs.mesh.keys(), default="")
        if host and host not in self.mesh:
            lead, rules = name_of("mesh", callee.name if callee else host), self.inputs.mesh[host]
            self.mesh[host] = {
                key: self.draft.param(f"{lead}_{key}", each)
                for key, each in rules.items()
                if callee or key not in ("balance", "slow_start", "eject")
            }
            for key in ("balance", "slow_start", "eject"):
                if callee and key in rules:
                    callee.keys[key] = self.mesh[host][key]
            self.notes.used.append(
                f"{callee.name if callee else name_of(host)}: Istio's {', '.join(self.mesh[host])}"
            )
        return host, self.mesh.get(host, {})

    def _pooled(self, caller: Service, host: str, steps: list[Json]) -> list[Json]:
        """Envoy's pools, which each caller has for itself. What does not fit fails at once."""
        sizes, params = self.inputs.mesh.get(host, {}), self.mesh.get(host, {})
        waiting = sizes.get("connections", 0) + sizes.get("pending", 0)
        for key, timeout in (("connections", "forever"), ("pending", "0s"), ("requests", "0s")):
            if key in sizes and (key != "pending" or "connections" in sizes):
                if key == "pending":
                    self.draft.params[params[key][1:]] = waiting
                pool = caller.resource(
                    name_of(host, key), {"type": "semaphore", "permits": params[key]}
                )
                steps = [{"hold": pool, "timeout": timeout, "do": steps}]
        return steps

    def _through_the_mesh(self, name: str, rules: Json, steps: list[Json]) -> list[Json]:
        if "attempts" in rules:
            retry = {"retry": name_of("mesh", name), "attempts": rules["attempts"]}
            retry |= {"errors": rules["errors"]} if "errors" in rules else {}
            steps = [retry | {"backoff": _ISTIO_BACKOFF, "do": steps}]
        return (
            [{"deadline": rules["deadline"], "propagate": False, "do": steps}]
            if "deadline" in rules
            else steps
        )

    def _timed(self, name: str, steps: list[Json], timeout: str | None) -> list[Json]:
        """A timeout must cover the wait for a pool too, so such steps become a kind of their
        own."""
        if timeout and ("call" not in steps[0] or "timeout" in steps[0]):
            steps = [{"call": self.draft.kind(f"{name}-pooled", steps)}]
        return [steps[0] | {"timeout": timeout}] if timeout else steps

    def _retry(self, parent: Label, label: Label, name: str, params: dict[str, str]) -> Json | None:
        """By the settings, or else as the traces show it."""
        resend = self.inputs.shown.resends.get((parent.service, label))
        if resend and "attempts" not in params:
            pause = duration_text(rounded(1000 * median(resend.pauses_us), 2))
            params = {
                "attempts": self.draft.param(f"{name}_attempts", resend.attempts),
                "backoff": params.get("backoff") or self.draft.param(f"{name}_backoff", pause),
            }
            self.notes.assumed.append(
                f"{name}: it is tried at most {resend.attempts} times, as often as any trace shows"
            )
        return retry_of(name, params, self.notes)

    def around(self, parent: Label, work: Work, name: str) -> list[Json]:
        label, caller = work.label, self.services[parent.service]
        callee, names = self.callee_of(label), self._names_of(label, name)
        steps: list[Json] = [{"call": name} | ({"on": callee.entrance} if callee else {})]
        if label.is_pooled and callee:
            steps = caller.with_connection(steps)
        host, rules = ("", {}) if label.is_query else self._rules(names, callee)
        steps = self._timed(name, self._pooled(caller, host, steps), rules.get("timeout"))
        steps = self._through_the_mesh(name, rules, steps)
        # What was set for a store is not set again for each statement of a transaction.
        is_whole = (
            not label.is_query
            or parent.part not in ("transaction", "lock", "session")
            or parent.name == "session"
        )
        params = caller.call_settings(names, not label.is_query) if is_whole else {}
        steps = self._timed(name, steps, params.get("timeout"))
        if callee and (network_us := self.profiles.by_work[work].network_us):
            steps.insert(0, {"about": "The network", "sleep": fit_durations(network_us)})
        instances = self._instances(caller, label, names) if is_whole else []
        retries = any(each in caller.resilience.modules["retry"] for each in instances)
        if ("attempts" in params or not retries) and (
            retry := self._retry(parent, label, name, params)
        ):
            steps = [retry | {"do": steps}]
        for instance in instances:
            steps = caller.resilience.wrap(instance, steps)
            self.notes.used.append(
                f"Resilience4j's {caller.resilience.names[instance]} guards {name}"
            )
        return [{"try": steps, "catch": []}] if "optional" in params else steps

    def from_the_client(self, label: Label, name: str, handler: str) -> list[Json]:
        service = self.services[label.service]
        _, rules = self._rules({relaxed(label.service.partition(".")[0])}, service)
        steps = self._timed(name, [{"call": handler, "on": service.entrance}], rules.get("timeout"))
        steps = self._timed(
            name, self._through_the_mesh(name, rules, steps), self.client.get("timeout")
        )
        if retry := retry_of("client", self.client, self.notes):
            steps = [retry | {"do": steps}]
        return (
            [{"about": f"{label.method} {label.path}".strip(), **steps[0]}] if label.path else steps
        )

    def has_a_client(self) -> bool:
        return bool(self.client) or relaxed(self.inputs.entry.partition(".")[0]) in self.inputs.mesh

    def note_unused(self) -> None:
        if unused := [name_of(each) for each in self.inputs.mesh if each not in self.mesh]:
            self.notes.left_out.append(
                f"Istio's rules for {some(unused)}: no traced call goes there"
            )
