"""Health checks are no users' load."""

import re

from ..reading.labels import Label
from .calls import Call

# Everyday words name a probe only near the root: /streams/live and /orders/ready are for users.
_HEALTH = re.compile(
    r"(/[\w.-]+)*/_?(health(z|y|-?check)?|readyz|readiness|livez|liveness)"
    r"(/(live|ready|liveness|readiness|check))?"
    r"|(/(-|api|v\d|internal|status|probes?))*/_?(ready|live|alive)|/ping",
    re.I,
)


def is_a_probe(label: Label, probe_paths: set[str]) -> bool:
    """The root is often probed, and is still what users ask for."""
    is_named = label.path in probe_paths and label.path != "/"
    return label.role == "server" and (is_named or bool(_HEALTH.fullmatch(label.path)))


def set_apart(requests: list[Call], probe_paths: set[str]) -> tuple[list[Call], list[Call]]:
    """The users' requests, and the probes. With nothing else, the probes are the load."""
    probed = {each for each in {call.label for call in requests} if is_a_probe(each, probe_paths)}
    users = [each for each in requests if each.label not in probed]
    return (users, [each for each in requests if each.label in probed]) if users else (requests, [])
