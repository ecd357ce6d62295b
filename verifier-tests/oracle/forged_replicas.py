"""Forged logs of a replica's life, and of processors."""

from forged_services import fleet, move
from oracle_kit import caught_by, jobs, record, sleep

from harness import MS

BOOT = {"boot": [sleep(3)]}


def deploying(steps=None, count=12, surge=1, unavailable=0, **service):
    """A job comes each ms. Replica 2 is added at 2 ms, and takes the place of 1 at 5 ms."""
    deploy = {"deploy": "s", "start": "2ms", "surge": surge, "unavailable": unavailable}
    top, source = {"inject": [deploy]}, {"every": "1ms"}
    return fleet(steps or [], count, BOOT, source, top, startup={"task": "boot"}, **service)


def scaling(steps=None, **keys):
    """Both replicas are busy for 10 ms, twice the target. So at 4 ms it wants four."""
    autoscale = {"max": 5, "target": 0.5, "every": "4ms", **keys}
    return fleet(steps or [{"compute": "10ms"}], 2, cores=1, autoscale=autoscale)


def overfull():
    """Each replica holds two tasks, and replica 0 gets three."""
    return fleet([sleep(10)], 5, memory={"tasks": 2, "restart": "1ms"})


def service_of(capture):
    return capture.header["scenario"]["services"]["s"]


def deploy_of(capture):
    return capture.header["scenario"]["inject"][0]


def send_to(capture, time, replica):
    service_of(capture)["balance"] = "random"
    return move(capture, capture.first("submitted", kind="job", t=time)["task"], replica)


@caught_by("lifecycle.withheld")
def sent_to_a_starting_replica():
    return send_to(deploying(), 3 * MS, 2)


@caught_by("lifecycle.withheld")
def sent_to_a_draining_replica():
    return send_to(deploying([sleep(10)]), 6 * MS, 1)


@caught_by("lifecycle.withheld")
def starting_replica_fails_a_probe():
    capture = deploying(probe={"task": "ping", "every": "3ms"}).bare()
    timer = capture.first("timer", step="services.s.probe")
    capture.insert_after(timer, "probed", service="s", replica=2, result="failed")
    return capture


@caught_by("lifecycle.startup")
def ready_before_its_startup_ends():
    capture = deploying().bare()
    boot = capture.first("sleep", step="tasks.boot[0]")
    capture.insert_after(boot, "started_up", service="s", replica=2, result="passed")
    return capture


@caught_by("lifecycle.startup")
def completed_startup_fails():
    capture = deploying().bare()
    capture.first("started_up")["result"] = "failed"
    return capture


@caught_by("lifecycle.drain")
def gone_with_a_live_task():
    capture = deploying([sleep(10)]).bare()
    capture.insert_after(capture.first("removed"), "gone", service="s", replica=1)
    return capture


@caught_by("lifecycle.drain")
def drain_cut_short():
    capture = deploying([sleep(10)], drain="2ms").bare()
    service_of(capture)["drain"] = "3ms"
    return capture


@caught_by("lifecycle.drain", needs_conformance=True)
def idle_replica_lingers():
    capture = deploying(surge=2).bare()
    capture.drop(capture.first("gone"))
    return capture


@caught_by("lifecycle.crash")
def draining_replica_restarts():
    capture = deploying([sleep(10)], drain="2ms").bare()
    capture.first("gone")["ev"] = "restarted"
    return capture


@caught_by("capacity.memory")
def out_of_memory_at_the_limit():
    capture = overfull().bare()
    service_of(capture)["memory"]["tasks"] = 3
    return capture


@caught_by("time.never_late")
def memory_exceeded_with_no_crash():
    capture = fleet([sleep(10)], 5).bare()
    service_of(capture)["memory"] = {"tasks": 2}
    return capture


@caught_by("policy.deploy")
def past_the_surge():
    capture = deploying(surge=2).bare()
    deploy_of(capture)["surge"] = 1
    return capture


@caught_by("policy.deploy")
def past_the_unavailable():
    capture = deploying(unavailable=1).bare()
    deploy_of(capture)["unavailable"] = 0
    return capture


@caught_by("policy.reconcile")
def the_earlier_replica_removed():
    capture = deploying().bare()
    capture.first("removed")["replica"] = 0
    return capture


@caught_by("policy.reconcile")
def added_under_too_high_a_number():
    capture = deploying().bare()
    capture.first("added")["replica"] = 3
    return capture


@caught_by("policy.reconcile", needs_conformance=True)
def surge_left_unused():
    capture = deploying().bare()
    deploy_of(capture)["surge"] = 2
    return capture


@caught_by("capacity.replicas")
def scaled_past_max():
    capture = scaling().bare()
    service_of(capture)["autoscale"]["max"] = 3
    return capture


@caught_by("capacity.replicas")
def added_beyond_what_is_wanted():
    capture = scaling().bare()
    capture.insert_after(capture.first("added", replica=3), "added", service="s", replica=4)
    return capture


@caught_by("policy.autoscale")
def scaled_to_another_number():
    capture = scaling().bare()
    capture.first("scaled")["value"] = 3
    return capture


@caught_by("policy.autoscale")
def scaled_by_a_pool_while_the_cores_idle():
    capture = scaling([sleep(10)], of="web").bare()
    del service_of(capture)["autoscale"]["of"]
    return capture


@caught_by("policy.autoscale")
def scaling_withheld():
    capture = scaling(target=1).bare()
    service_of(capture)["autoscale"]["target"] = 0.5
    return capture


@caught_by("policy.ejection")
def ejected_beyond_the_share():
    capture = fleet([{"fail": True}], replicas=4, eject={"failures": 1}).bare()
    service_of(capture)["eject"]["max_share"] = 0.5
    return capture


@caught_by("policy.probe")
def ready_after_too_few_passes():
    probe = {"task": "ping", "on": "web", "every": "2ms", "timeout": "1ms", "failures": 1}
    capture = fleet([sleep(5)], 2, source={"every": "20ms"}, probe=probe).bare()
    service_of(capture)["probe"]["passes"] = 2
    return capture


@caught_by("closure.values")
def no_warmup():
    capture = deploying([{"compute": "1us"}]).bare()
    service_of(capture)["warmup"] = {"slow": 2, "for": "10ms"}
    return capture


def computing(count, cores, claimed):
    capture = record(jobs([{"compute": "10ms"}], count, cores=cores)).bare()
    capture.header["scenario"]["cores"] = claimed
    return capture


@caught_by("time.shared_cores")
def a_whole_core_for_half_of_one():
    return computing(1, 1, claimed=0.5)


@caught_by("time.shared_cores")
def peak_of_a_curve_that_has_fallen():
    return computing(4, 2, claimed={"curve": [[2, 2], [6, 1]]})


def _figure(name, wrong):
    def forge():
        capture = scaling()
        capture.files["summary.json"]["services"]["s"][name] = wrong
        return capture

    forge.__name__ = name
    return caught_by("claim.summary")(forge)


busy_share = _figure("busy_share", 1.0)
replica_ns = _figure("replica_ns", 20 * MS)
peak_replicas = _figure("peak_replicas", 2)
least_ready = _figure("least_ready", 4)
unready = _figure("unready", 1)
history = _figure("history", [[0, 0, 2, 0]])
