"""Forged logs of delays, bursts and zones, of what a balancer makes of a crash, and of quotas."""

from forged_services import fleet
from oracle_kit import caught_by, forged_figures, jobs, record, sleep

from harness import MS, executor


def delayed(**entry):
    """Three jobs at once, of which the first two are delayed by 5 ms."""
    return record(jobs([], 3, inject=[{"task": "job", "delay": "5ms", "count": 2, **entry}]))


def bursting():
    return record(jobs([], inject=[{"burst": "job", "count": 3, "start": "2ms"}]))


def zone_loss():
    """Of four replicas in two zones, 1 and 3 are down from 1 ms."""
    top = {"zones": 2, "inject": [{"crash": "*", "zone": 1, "start": "1ms"}]}
    return fleet([sleep(5)], top=top, replicas=4)


def restarting(**service):
    """A job comes each ms. Replica 0 is down from 0.5 ms to 6.5 ms."""
    crash = {"crash": "s", "replica": 0, "start": "500us", "until": "6500us"}
    return fleet([], 20, source={"every": "1ms"}, top={"inject": [crash]}, **service)


def crash_loop(restart):
    """Every probe fails, and crashes the replica."""
    probe = {"task": "bad", "every": "1ms", "failures": 1, "restart": restart}
    tasks = {"bad": [{"fail": True}]}
    return fleet([], 2, tasks, {"every": "40ms"}, replicas=1, probe=probe)


def throttled():
    """The budget is 5 ms in each 10 ms, so 12 ms of work end at 22 ms."""
    return record(jobs([{"compute": "12ms"}], cores={"quota": "500m", "period": "10ms"}))


def busy():
    """Jobs of 10 ms come at 0, 40 and 80 ms, on one core of the top level."""
    scenario = jobs([{"compute": "10ms"}], 3, executor(2), cores=1, windows={"w": ["0s", "50ms"]})
    scenario["load"][0]["every"] = "40ms"
    return record(scenario)


def service_is(capture, **keys):
    capture.bare().header["scenario"]["services"]["s"] |= keys
    return capture


def injection_is(capture, **keys):
    capture.bare().header["scenario"]["inject"][0] |= keys
    return capture


@caught_by("closure.values", needs_conformance=True)
def delay_outlasts_its_entry():
    return injection_is(delayed(), until="3ms")


@caught_by("lifecycle.outcome", needs_conformance=True)
def delay_strikes_beyond_its_count():
    return injection_is(delayed(), count=1)


@caught_by("closure.draws", needs_conformance=True)
def delay_strikes_too_large_a_share():
    capture = record(jobs([], 300, inject=[{"task": "job", "delay": "1ms", "share": 0.9}]))
    return injection_is(capture, share=0.1)


@caught_by("closure.arrivals", needs_conformance=True)
def burst_beyond_its_count():
    return injection_is(bursting(), count=2)


@caught_by("lifecycle.crash")
def crash_in_another_zone():
    return injection_is(zone_loss(), zone=0)


@caught_by("policy.balance")
def sent_to_a_replica_that_is_noticed_to_be_down():
    return service_is(restarting(), notice="1ms")


@caught_by("policy.balance")
def full_share_in_a_slow_start():
    return service_is(restarting(), slow_start="1s")


@caught_by("policy.ejection")
def last_one_is_ejected_despite_keep_one():
    capture = fleet([{"fail": True}], 1, replicas=1, eject={"failures": 1, "keep_one": False})
    return service_is(capture, eject={"failures": 1})


@caught_by("time.never_early", needs_conformance=True)
def pause_stops_doubling_below_its_cap():
    capture = crash_loop({"base": "2ms", "cap": "2ms"}).bare()
    capture.header["scenario"]["services"]["s"]["probe"]["restart"]["cap"] = "8ms"
    return capture


@caught_by("closure.values", needs_conformance=True)
def cost_is_left_out():
    return service_is(fleet([{"compute": "1ms"}], 1), cost=2)


@caught_by("time.shared_cores", needs_conformance=True)
def computes_a_nanosecond_beyond_its_quota():
    capture = throttled().bare()
    capture.shift(22 * MS, -1)
    return capture


@caught_by("time.shared_cores", needs_conformance=True)
def stays_throttled_with_its_work_done():
    capture = record(jobs([{"compute": "5ms"}], cores={"quota": 0.5, "period": "10ms"})).bare()
    capture.shift(5 * MS, MS)
    return capture


@caught_by("time.shared_cores", needs_conformance=True)
def replicas_do_not_share_the_cores():
    return service_is(fleet([{"compute": "4ms"}], 2, top={"cores": 1}), cores="shared")


_FIGURES = [
    *("all_requests.good", "all_requests.error_rate", "windows.w.all_requests.offered"),
    *("core_ns", "cores.busy_share", "resources.pool.busy_share"),
]
globals().update(forged_figures(busy, _FIGURES))
