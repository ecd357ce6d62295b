"""Enters why replicas fail their probes, leave the balancer, crash and are replaced."""

from functools import partial

from ..accounts.fold import Accounts
from ..accounts.hooks import Hooks
from ..accounts.services import fleet_named
from ..accounts.state import Replica, Task
from ..result import Json, Topic
from ..stops import Stop, commonest, injected
from ..units import FOREVER, counted, format_duration
from .blame import costliest_stop, current_stop, last_fault
from .fleet import FleetHistory

HOOKS = Hooks()
on = partial(HOOKS.on, observed=False, only_with="services")

_MOST_TASKS_SAMPLED = 40


def _stop(accounts: Accounts, replica: Replica, words: str, via: Stop | None) -> Stop:
    return Stop(
        (words, replica.service), words, accounts.seq, via, (replica.service, replica.index)
    )


@on("submitted")
def note_replica_job(accounts: Accounts, task: Task, event: Json) -> None:
    if "parent" not in event and "step" in event and "replica" in event:
        accounts.part(FleetHistory).jobs[accounts.replica(event), event["step"]] = task


def _why_job_failed(accounts: Accounts, replica: Replica, place: str) -> Stop | None:
    history = accounts.part(FleetHistory)
    if replica.down or (task := history.jobs.get((replica, place))) is None:
        return history.why_down.get(replica)
    return last_fault(task) if task.outcome else costliest_stop(accounts, task)[0]


@on("probed")
def fail_probe(accounts: Accounts, nobody: Task, event: Json) -> None:
    probes = accounts.service(event).probes
    probe = next((each for each in probes if each.named_as == event.get("step")), None)
    if probe and event["result"] == "failed":
        replica = accounts.replica(event)
        sort = "readiness" if probe.restart is None else "liveness"
        words = f'the {sort} probes "{probe.kind}" failed'
        via = _why_job_failed(accounts, replica, probe.place)
        accounts.part(FleetHistory).opener = _stop(accounts, replica, words, via)


@on("started_up")
def fail_startup(accounts: Accounts, nobody: Task, event: Json) -> None:
    if (startup := accounts.service(event).startup) and event["result"] == "failed":
        replica = accounts.replica(event)
        via = _why_job_failed(accounts, replica, startup.place)
        words = f'the start-up tasks "{startup.kind}" failed'
        if deploy := accounts.part(FleetHistory).deployed_by.get(replica):
            words += f" in the replicas that were added when {deploy.words}"
        accounts.part(FleetHistory).opener = _stop(accounts, replica, words, via)


@on("restarted")
def restart(accounts: Accounts, nobody: Task, event: Json) -> None:
    accounts.part(FleetHistory).added_at.setdefault(accounts.replica(event), accounts.now)


@on("started_up")
def time_startup(accounts: Accounts, nobody: Task, event: Json) -> None:
    history, replica = accounts.part(FleetHistory), accounts.replica(event)
    if (
        event["result"] == "passed"
        and (added_at := history.added_at.pop(replica, None)) is not None
    ):
        history.deployed_by.pop(replica, None)
        history.starts.setdefault(replica.service, []).append((added_at, accounts.now))


@on("timer")
def open_turn(accounts: Accounts, nobody: Task, event: Json) -> None:
    history, step = accounts.part(FleetHistory), event.get("step")
    if "service" not in event:
        for each in accounts.scenario.injections:
            if each.place == step:
                history.opener = injected(each, accounts.seq)
                if each.target:
                    history.deploys[each.target] = history.opener
    elif "replica" in event:
        service, replica = accounts.service(event), accounts.replica(event)
        if step == service.drain_place:
            words = f"a drain of {format_duration(service.drain_ns)} ran out with work unfinished"
            history.opener = _stop(accounts, replica, words, history.why_new.get(replica))
        elif service.memory and step == service.memory.place:
            tasks = [each for each in replica.tasks if not each.ended]
            sample = tasks[:: 1 + len(tasks) // _MOST_TASKS_SAMPLED]
            via = commonest(current_stop(accounts, each) for each in sample) if sample else None
            words = f"memory ran out, at over {counted(service.memory.tasks, 'task')}"
            history.opener = _stop(accounts, replica, words, via)


@on("unready")
def take_out(accounts: Accounts, nobody: Task, event: Json) -> None:
    history, replica = accounts.part(FleetHistory), accounts.replica(event)
    history.note_first("unready", replica)
    if history.opener:
        history.take_out(replica, history.opener)


@on("ejected")
def eject(accounts: Accounts, nobody: Task, event: Json) -> None:
    history, replica = accounts.part(FleetHistory), accounts.replica(event)
    history.note_first("ejection", replica)
    via = history.last_failure.get(replica)
    if via is None and (oldest := next(iter(replica.tasks), None)):
        via = costliest_stop(accounts, oldest)[0]
    words = "calls had failed, which led to an ejection"
    stop = _stop(accounts, replica, words, via)
    if "until" in event:
        stop.words += f" for {format_duration(event['until'] - accounts.now)}"
    history.take_out(replica, stop)


@on("crashed")
def crash(accounts: Accounts, nobody: Task, event: Json) -> None:
    history, replica = accounts.part(FleetHistory), accounts.replica(event)
    stop = _stop(accounts, replica, "there was a crash", history.opener)
    history.why_down[replica] = history.why_new[replica] = stop
    if not fleet_named(accounts, event).roster.members >> replica.index & 1:
        # It had been removed, and that is why it is out.
        return
    if accounts.service(event).startup:
        history.take_out(replica, stop.told_as("a start-up had to follow a crash"))
    elif accounts.service(event).notice_ns < FOREVER:
        history.take_out(replica, stop)


@on("added", "removed")
def replace(accounts: Accounts, nobody: Task, event: Json) -> None:
    history, service = accounts.part(FleetHistory), accounts.service(event).name
    words = f'the autoscaler of "{service}" had changed its number of replicas'
    scaled = Stop(("scaled", service), words, accounts.seq, topic=Topic("replicas", service))
    why = history.deploys.get(service) or scaled
    replica = accounts.replica(event)
    history.why_new[replica] = why
    history.take_out(replica, why)
    if event["ev"] == "added":
        history.added_at[replica] = accounts.now
        if why is not scaled:
            history.deployed_by[replica] = why


@on("scaled")
def scale(accounts: Accounts, nobody: Task, event: Json) -> None:
    if not fleet_named(accounts, event).roster.old:
        accounts.part(FleetHistory).deploys.pop(event["service"], None)
