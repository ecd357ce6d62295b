"""How well the import predicts the Django shop, with and without its load test.

python3 verifier-tests/django_predictions.py
"""

import json
import statistics
import tempfile

from harness import SCENARIOS, SECOND, Lab

DJANGO = SCENARIOS / "django"
SETTINGS = "--settings", DJANGO / "settings.yml"
INPUTS = {
    "calm": ("--traces", DJANGO / "calm.otlp.jsonl.gz"),
    "calm2": ("--traces", DJANGO / "calm2.otlp.jsonl.gz"),
    "scrapes": (
        *("--metrics", DJANGO / "calm.start.prom.gz", "--metrics", DJANGO / "calm.end.prom.gz"),
        "--interval=60s",
    ),
}
MESSAGE = "run-shop-fulfil"
SEEDS = range(1, 11)


def model_of(lab, name, run=None):
    load = ("--load", DJANGO / f"{run}.arrivals.csv.gz") if run else ()
    return json.loads(lab.evlab("import", *INPUTS[name], *SETTINGS, *load).stdout)


def fitted_params(lab, name):
    path = lab.write(model_of(lab, name))
    done = lab.evlab("fit", path, "--measured", DJANGO / "k6.csv.gz", "--json")
    return json.loads(done.stdout)["settings"]


def capacity(lab, name, params):
    """The requests a second at which its one core is full."""
    model = model_of(lab, name)
    summary = lab.summary(model | {"params": model["params"] | params}, "--set=duration=600s")
    users = sum(each["offered"] for kind, each in summary["requests"].items() if kind != MESSAGE)
    return users / 600 / summary["cores"]["busy_share"]


def runs(lab, name, run, params):
    model = model_of(lab, name, run)
    model["params"] |= params
    model["objectives"] = {MESSAGE: {"within": "1s"}} if MESSAGE in model["tasks"] else {}
    return [lab.summary(model, "--seed", seed)["requests"] for seed in SEEDS]


def error_rate(lab, name, run, params):
    def of(requests):
        users = [each for kind, each in requests.items() if kind != MESSAGE]
        return 1 - sum(each["ok"] for each in users) / sum(each["offered"] for each in users)

    return statistics.median(map(of, runs(lab, name, run, params)))


def drain_seconds(lab, name, params):
    """From the end of the burst, at 15 s, until a new message is done within a second."""
    slots = [each[MESSAGE]["slots"] for each in runs(lab, name, "burst", params)]
    late = [
        max(at for at, good in enumerate(each["good"]) if good < each["offered"][at]) + 1
        for each in slots
    ]
    return statistics.median(late) * slots[0]["ns"] / SECOND - 15


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(folder)
        for name in INPUTS:
            for params in ({}, fitted_params(lab, name)):
                rates = {
                    run: f"{error_rate(lab, name, run, params):.0%}"
                    for run in ("p60", "p130", "spike")
                }
                drain = name != "scrapes" and drain_seconds(lab, name, params)
                print(name, params, f"{capacity(lab, name, params):.0f} a second", rates, drain)
