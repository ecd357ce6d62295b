"""A word that few requests share may be somebody's, and gives way to a neutral one."""

from collections import Counter

from ..naming import ID, shared_words, without_rare_words
from ..reading.labels import SURE_OF_ALL, Label
from .calls import Call, every_call


def keep_shared(requests: list[Call]) -> None:
    """However rare, it keeps a service, an operation's one word, a verb and a database's system."""
    counts = Counter(call.label for call in every_call(requests))
    shared = shared_words((f"{e.path} {e.name} {e.peer}", count) for e, count in counts.items())
    services = {label.service for label in counts}
    # Some frameworks give the raw path as the route. One that has given a template does not.
    with_templates = {e.service for e in counts if e.sure == SURE_OF_ALL and ID in e.path}

    def cleaned(label: Label) -> Label:
        sure = SURE_OF_ALL if label.sure and label.service in with_templates else label.sure
        if label.sure == 1 and "." in label.path:
            sure = 0
        words = label.name.split()
        is_one = len(words) == 1 and "." not in label.name
        kept = [
            e for at, e in enumerate(words) if e in shared or is_one or (label.is_query and not at)
        ]
        is_known = label.peer in shared or label.peer in services or label.role != "call"
        return label._replace(
            path=without_rare_words(label.path, shared, sure),
            name=" ".join(kept),
            peer=label.peer if is_known or label.is_query else "",
            sure=0,
        )

    better = {label: cleaned(label) for label in counts}
    for call in every_call(requests):
        call.label = better[call.label]
