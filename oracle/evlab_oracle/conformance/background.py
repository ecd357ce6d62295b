"""The timers that act on a whole service: injected crashes, deploys and autoscalers."""

from ..accounts.balancer import members
from ..accounts.scaling_invariants import earned_scaling, within_surge_and_unavailable
from ..accounts.service_invariants import crash_ends_all
from ..model.injections import Injection
from ..model.services import Autoscaling
from ..units import FOREVER
from .probe_ending import LoadInTurn
from .probes import Prober
from .replicas import ManagedService
from .sources import LoadedRun
from .timers import Timer


def start_background(run: LoadedRun) -> None:
    """Sets the first timers."""
    services = {n: each for n, each in run.services.items() if isinstance(each, ManagedService)}
    for service in services.values():
        for probing in service.settings.probes:
            Prober(service, probing)
        if service.settings.autoscale:
            Autoscaler(service, service.settings.autoscale)
    for entry in run.scenario.injections:
        if entry.service is not None:
            InjectedCrash(run, [services[name] for name in services if entry.crashes(name)], entry)
        elif entry.effect == "deploy":
            Deploy(services[entry.target or ""], entry)


class InjectedCrash:
    def __init__(self, run: LoadedRun, services: list[ManagedService], entry: Injection) -> None:
        self._run, self._services, self._entry = run, services, entry
        # Once it has begun: the replicas that it took of each service.
        self._taken: dict[ManagedService, list[int]] = {}
        opening = {"ev": "timer", "step": entry.place}
        self._timer = Timer(run.timers, crash_ends_all, opening, self._fire)
        self._timer.set_in_background(entry.start)

    def _fire(self) -> None:
        (self._end if self._taken else self._begin)()

    def _begin(self) -> None:
        entry = self._entry
        for service in self._services:
            taken = [index for index in members(service.roster.existing) if entry.covers(index)]
            self._taken[service] = taken
            for index in taken:
                service.hold_down(service.replica(index), self)
            service.crashes_ahead.remove(entry)
        if entry.until < FOREVER:
            self._timer.set_in_background(entry.until)

    def _end(self) -> None:
        load = LoadInTurn(self._run)
        for service, taken in self._taken.items():
            restarted = False
            for index in taken:
                restarted = service.let_up(service.replica(index), self, load) or restarted
            if restarted:
                service.reconcile(load)


class Deploy:
    def __init__(self, service: ManagedService, entry: Injection) -> None:
        self._service, self._entry = service, entry
        opening = {"ev": "timer", "step": entry.place}
        timer = Timer(service.run.timers, within_surge_and_unavailable, opening, self._fire)
        timer.set_in_background(entry.start)

    def _fire(self) -> None:
        self._service.deploys_ahead -= 1
        self._service.roster.deploy(self._entry.pace)
        self._service.reconcile()


class Autoscaler:
    """The accounts hold each decision against the usage, also one that logs nothing."""

    def __init__(self, service: ManagedService, settings: Autoscaling) -> None:
        self._service, self._settings = service, settings
        opening = {"ev": "timer", "step": settings.place, "service": service.settings.name}
        self._timer = Timer(service.run.timers, earned_scaling, opening, self._fire)
        self._timer.set_in_background(settings.every_ns)

    def _fire(self) -> None:
        service, settings, log = self._service, self._settings, self._service.log
        if log.event.get("ev") == "scaled":
            wanted = log.within("value", settings.least, settings.most)
            due = {"ev": "scaled", "service": service.settings.name, "value": wanted}
            log.expect(earned_scaling, due)
            service.roster.wanted = wanted
            service.reconcile()
        self._timer.set_in_background(log.now + settings.every_ns)
