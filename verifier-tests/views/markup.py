"""A foreign log with markup in every field that takes text."""

import json

MARKUP = (
    '</script><img src=x onerror="document.title=1">**bold** [a](http://b) `c`|cell{0}\n# d\x1b[2J'
)


def foreign_log():
    pool = {"pool": {"type": "executor", "threads": 1}}
    header = {
        "format": 1,
        "order": "observed",
        "case": MARKUP,
        "scenario": {"about": MARKUP, "resources": pool},
    }
    events = [
        {"ev": "submitted", "task": 7, "kind": MARKUP, "res": "pool"},
        {"ev": "started", "task": 7, "thread": 2**62},
        {"ev": "attempt", "task": 7, "retry": MARKUP, "n": 1, "step": MARKUP},
        {"ev": "submitted", "task": 2**62 + 1, "kind": MARKUP, "res": "pool", "parent": 7},
        {"ev": "waiting", "task": 7, "on": "join", "child": 2**62 + 1, "step": MARKUP},
        {"ev": "end", "status": "stuck", "t": 1000},
    ]
    lines = [header, *({"seq": seq, "t": 0, **event} for seq, event in enumerate(events))]
    return "".join(json.dumps(line) + "\n" for line in lines)
