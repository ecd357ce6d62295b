"""How many requests one trace stands for."""

from collections import Counter
from dataclasses import dataclass

from ..notes import Notes
from ..reading.labels import Label
from .calls import Call


@dataclass
class Sampling:
    """--sampling wins, then what a trace says of itself, then its service's settings."""

    given: float | None
    # Each service with Spring's settings has its share here, or None.
    of_services: dict[str, float | None]

    def _share(self, call: Call) -> tuple[float, str]:
        if self.given:
            return self.given, "by --sampling"
        if call.origin.sampling:
            return call.origin.sampling, "as they say themselves"
        if share := self.of_services.get(call.label.service):
            return share, "by Spring's settings"
        return 1, ""

    def weights(self, requests: list[Call], notes: Notes) -> dict[Label, float]:
        """The mean of each route."""
        shares = Counter((call.label, *self._share(call)) for call in requests)
        sums, counts = Counter[Label](), Counter[Label]()
        kept: dict[str, set[float]] = {}
        for (label, share, source), count in shares.items():
            sums[label] += round(1000 * count / share)
            counts[label] += count
            kept.setdefault(source, set()).add(share)
            if not source and label.service in self.of_services:
                notes.warnings.append(
                    "Spring Boot traces a tenth of the requests by default, and these settings "
                    "do not say; if Micrometer made the traces, give --sampling 0.1"
                )
        if any(count > 1 for count in Counter(label for label, _, _ in shares).values()):
            notes.warnings.append(
                "the traces of one route were kept at different shares. Its rate allows for that, "
                "but its errors and durations lean to those that were kept more often"
            )
        for source, each in kept.items():
            amount = " to ".join(f"{100 * share:g}%" for share in sorted({min(each), max(each)}))
            if source:
                notes.used.append(f"the traces hold {amount} of the requests, {source}")
            else:
                notes.assumed.append(f"the traces hold {amount} of the requests; see --sampling")
        return {label: sums[label] / 1000 / counts[label] for label in counts}
