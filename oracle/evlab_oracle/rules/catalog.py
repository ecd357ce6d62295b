"""Every rule, in the order of the families."""

from . import Rule, capacity, claim, closure, form, lifecycle, policy, time

RULES = [
    rule
    for family in (form, lifecycle, capacity, policy, time, closure, claim)
    for rule in vars(family).values()
    if isinstance(rule, Rule)
]
