"""Random services of the sort that people model: calm as they stand, with load for a while."""

from harness import executor, scenario, semaphore


def duration(rng, mean_ms):
    """With that mean, give or take a tenth."""
    forms = [
        f"{mean_ms}ms",
        {"exp": f"{mean_ms}ms"},
        {"uniform": [f"{mean_ms // 2}ms", f"{3 * mean_ms // 2}ms"]},
        {"lognormal": {"p50": f"{max(1, 4 * mean_ms // 5)}ms", "p99": f"{4 * mean_ms}ms"}},
    ]
    return rng.choice(forms)


def _database(rng, content, rate):
    """Returns the steps that reach `query`, and their mean time."""
    size, busy = rng.randint(1, 8), rng.uniform(0.25, 0.65)
    mean_ms = max(2, int(1000 * busy * size / rate))
    work = duration(rng, mean_ms)
    call = {"call": "query"}
    match rng.choice(["pool", "semaphore", "cores"]):
        case "pool":
            content["resources"]["db"] = executor(size, queue=rng.choice(["unlimited", 50]))
            content["tasks"]["query"], call["on"] = [{"sleep": work}], "db"
        case "semaphore":
            content["resources"]["db"] = semaphore(size)
            content["tasks"]["query"] = [{"hold": "db", "do": [{"sleep": work}]}]
        case _:
            content["services"]["db"] = {"cores": size}
            content["tasks"]["query"], call["on"] = [{"compute": work}], "db"
    if rng.random() < 0.6:
        call["timeout"] = f"{25 * mean_ms}ms"
    return [call], mean_ms


def _guarded(rng, steps, resources):
    if rng.random() < 0.25:
        resources["breaker"] = {
            "type": "breaker",
            "window": 20,
            "min_calls": 20,
            "open_for": rng.choice(["2s", "20s"]),
        }
        steps = [{"guard": "breaker", "do": steps}]
    if rng.random() < 0.5:
        backoff = rng.choice([None, "100ms"])
        steps = [{"retry": "again", "attempts": rng.randint(2, 4), "backoff": backoff, "do": steps}]
    return steps


def typical_service(rng, seconds=60):
    """`get` needs `query`. `home` shares its threads, and needs only `render`."""
    rate = rng.randint(10, 30)
    content = scenario({"render": [{"sleep": duration(rng, 4)}]}, [], services={})
    steps, mean_ms = _database(rng, content, rate)
    replicas = rng.choice([1, 1, 2, 4])
    threads = max(4, int(rng.choice([5, 10, 20, 200, 200]) * rate * mean_ms / 1000 / replicas))
    own = {"web": executor(threads, queue=rng.choice(["unlimited", 100]))}
    content["tasks"]["get"] = [{"call": "render"}, *_guarded(rng, steps, own)]
    content["tasks"]["home"] = [{"call": "render"}]
    if replicas > 1:
        balance = rng.choice(["round_robin", "random", "least_requests"])
        content["services"]["api"] = {"replicas": replicas, "resources": own, "balance": balance}
    else:
        content["resources"] |= own
    content["load"] = [
        {"task": kind, "on": "web", "rate": each, "until": f"{seconds}s"}
        for kind, each in (("get", rate), ("home", 5))
    ]
    within = {"within": f"{max(500, 30 * mean_ms)}ms"}
    return content | {"objectives": {"get": within, "home": within}, "seed": rng.randrange(10**6)}


def harmful_injection(rng, content, start, until):
    """It usually brings an outage."""
    effects = [
        {"task": "query", "slow": rng.choice([5, 10, 30])},
        {"task": "query", "fail": rng.choice([0.7, 1])},
        {"task": "get", "load": rng.choice([5, 8])},
        {"task": "render", "slow": rng.choice([300, 1000])},
    ]
    if "api" in content["services"]:
        effects.append({"crash": "api"} | rng.choice([{}, {"replica": 0}]))
    return {"start": f"{start}s", "until": f"{until}s"} | rng.choice(effects)
