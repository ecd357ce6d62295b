"""Istio's rules for the calls to a host: a VirtualService and a DestinationRule."""

import re
from collections import defaultdict
from typing import Any

from ..amounts import duration_text
from ..naming import name_of, relaxed
from ..notes import Json, Notes
from .manifests import Manifest

_UNITS = {"h": 3600e9, "m": 60e9, "s": 1e9, "ms": 1e6, "us": 1e3}
_PART = r"(\d{1,6}(?:\.\d+)?)(h|ms|m|s|us)"
_BALANCERS = {
    "ROUND_ROBIN": "round_robin",
    "RANDOM": "random",
    "LEAST_REQUEST": "two_choices",
    "LEAST_CONN": "two_choices",
}


def _duration(rule: Manifest, *keys: str, within: Any) -> str | None:
    """Istio takes 0 for none."""
    text = rule.text(f"({_PART})+|0", *keys, within=within or {}) or ""
    ns = sum(float(size) * _UNITS[unit] for size, unit in re.findall(_PART, text))
    return duration_text(ns) if ns else None


def _of_routes(rule: Manifest, notes: Notes) -> Json:
    """The last route is the one for all that no other matches."""
    *others, route = rule.objects("spec", "http") or [{}]
    if any(each.get(key) != route.get(key) for each in others for key in ("timeout", "retries")):
        notes.left_out.append(f"{name_of(rule.name)}: this VirtualService's routes but the last")
    for key in sorted(route.keys() & {"fault", "mirror", "mirrors"}):
        notes.left_out.append(f"{name_of(rule.name)}: this VirtualService's {key}")
    conditions = str(rule.at("retries", "retryOn", within=route) or "5xx")
    errors = ["crashed", "rejected"] + (
        ["timeout"] if re.search("gateway-error|reset|deadline", conditions) else []
    )
    has_retries = rule.at("retries", "attempts", within=route) is not None
    return {
        "deadline": _duration(rule, "timeout", within=route),
        "timeout": _duration(rule, "retries", "perTryTimeout", within=route),
        "errors": None if re.search("5xx|500|internal", conditions) else errors,
        "attempts": 1 + rule.count("retries", "attempts", within=route) if has_retries else None,
    }


def _policy(rule: Manifest, notes: Notes) -> Json:
    """That of a lone subset, and then of a lone port, lies over the whole host's."""
    whole = rule.at("spec", "trafficPolicy")
    policy: Json = whole if isinstance(whole, dict) else {}
    subsets = [each.get("trafficPolicy") for each in rule.objects("spec", "subsets")]
    for what in ("subsets", "ports"):
        own = (
            subsets if what == "subsets" else list(rule.objects("portLevelSettings", within=policy))
        )
        if len(own) == 1 and isinstance(own[0], dict):
            policy = policy | own[0]
        elif any(own):
            notes.left_out.append(
                f"{name_of(rule.name)}: the policies of this DestinationRule's several {what}"
            )
    return policy


def _of_policy(rule: Manifest, policy: Json) -> Json:
    outliers = rule.at("outlierDetection", within=policy)
    counts = (f"consecutive{each}Errors" for each in ("5xx", "Gateway", ""))
    failures = next(filter(None, (rule.count(key, within=outliers or {}) for key in counts)), 5)
    balancer = rule.at("loadBalancer", within=policy) or {}
    return {
        "connections": rule.count("connectionPool", "tcp", "maxConnections", within=policy),
        "pending": rule.count("connectionPool", "http", "http1MaxPendingRequests", within=policy),
        "requests": rule.count("connectionPool", "http", "http2MaxRequests", within=policy),
        "balance": _BALANCERS.get(str(rule.at("simple", within=balancer))),
        "slow_start": _duration(rule, "warmupDurationSecs", within=balancer),
        "eject": outliers
        and {
            "failures": failures,
            "for": _duration(rule, "baseEjectionTime", within=outliers) or "30s",
            "max_share": min(rule.count("maxEjectionPercent", within=outliers) or 10, 100) / 100,
            "keep_one": False,
        },
    }


def rules_by_host(manifests: list[Manifest], namespaces: set[str], notes: Notes) -> dict[str, Json]:
    """By the first word of the host, relaxed. `namespaces` are those of the services' workloads."""
    rules: dict[str, Json] = defaultdict(dict)
    for each in manifests:
        if each.at("kind") == "VirtualService":
            routes = each.objects("route", within=(each.objects("spec", "http") or [{}])[-1])
            hosts = [each.at("destination", "host", within=route) for route in routes]
            hosts, keys = hosts or each.at("spec", "hosts") or [], _of_routes(each, notes)
        elif each.at("kind") == "DestinationRule":
            hosts, keys = [each.at("spec", "host")], _of_policy(each, _policy(each, notes))
        else:
            continue
        for host in hosts:
            name, namespace, sort, *_ = (*str(host).split("."), "", "")
            namespace = (
                namespace
                if sort == "svc"
                else ""
                if namespace
                else each.at("metadata", "namespace")
            )
            if namespace and namespaces - {"default"} and namespace not in namespaces:
                notes.left_out.append(
                    f"{name_of(each.name)}: Istio's rule for the namespace "
                    f"{name_of(str(namespace))}"
                )
            else:
                rules[relaxed(name)] |= {k: v for k, v in keys.items() if v}
    return {host: keys for host, keys in rules.items() if keys}
