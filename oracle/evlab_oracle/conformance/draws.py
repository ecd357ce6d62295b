"""Holds the draws of each place against its distribution. docs/spec/draws.md proves the bound.

A place only counts while the log is read, and is judged once, where the log stops.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from ..model.laws import UNIT_UNIFORM, Law
from ..model.popularity import Popularity

# The chance that any place of a true log is accused.
RISK = 1e-9
# Each bet is that the odds of an event are exp(bet) times what they should be.
_BETS = [sign * math.log(2) * 2.0**power for power in range(-7, 6) for sign in (1, -1)]
# A spread counts the draws above the values that are exceeded with these chances.
_TAILS = (0.99, 0.9, 0.75, 0.5, 0.25, 0.1, 0.01, 0.001)
# More than the relative error of double arithmetic, in either program.
_ARITHMETIC = 2**-40


def refutes(hits: int, expected: float, trials: float, risk: float) -> bool:
    """Whether some bet has won too much. With infinite `trials`, the hits are a Poisson count."""
    goal = math.log(len(_BETS) / risk)
    bets = _BETS[0::2] if hits > expected else _BETS[1::2]
    return any(bet * hits - _price(bet, expected, trials) > goal for bet in bets)


def _price(bet: float, expected: float, trials: float) -> float:
    if trials == math.inf:
        return expected * math.expm1(bet)
    return trials * math.log1p(expected / trials * math.expm1(bet)) if trials else 0


class DrawSite:
    """`risk` is its share of RISK, and `seq` the event at which it was first met."""

    def __init__(self, risk: float, seq: int) -> None:
        self.risk = risk
        self.seq = seq

    def objection(self) -> str | None:
        raise NotImplementedError


class Coin(DrawSite):
    """Something that happens or not, with a chance that may differ each time."""

    def __init__(self, risk: float, seq: int) -> None:
        super().__init__(risk, seq)
        self._trials = self._hits = 0
        self._expected = 0.0

    def observe(self, happened: int, chance: float) -> None:
        self._trials += 1
        self._hits += happened
        self._expected += chance

    def objection(self) -> str | None:
        if not refutes(self._hits, self._expected, self._trials, self.risk):
            return None
        found = f"{self._hits:,} of {self._trials:,} times"
        return f"it came up {found}, where about {self._expected:,.0f} are due"


class Spread(DrawSite):
    """Draws of one law, each known only to lie between two values."""

    def __init__(self, risk: float, seq: int, law: Law) -> None:
        super().__init__(risk, seq)
        self._law = law
        cuts = [law.exceeded_with(tail) for tail in _TAILS]
        self._just_above = [cut + self._margin(cut) for cut in cuts]
        self._just_below = [cut - self._margin(cut) for cut in cuts]
        # The draws, by how many cuts they surely lie above, and by how many they may.
        self._surely = [0] * (len(cuts) + 1)
        self._possibly = [0] * (len(cuts) + 1)
        self._greatest = 0.0

    def _margin(self, value: float) -> float:
        return self._law.rounding + abs(value) * _ARITHMETIC

    def observe(self, least: float, most: float) -> None:
        """`most` is infinite for a draw that was cut off."""
        self._surely[bisect_left(self._just_above, least)] += 1
        self._possibly[bisect_right(self._just_below, most)] += 1
        if least > self._greatest:
            self._greatest = least

    def objection(self) -> str | None:
        draws = sum(self._surely)
        return next(self._objections(draws), None) if draws else None

    def _objections(self, draws: int) -> Iterator[str]:
        risk = self.risk / (len(_TAILS) + 1)
        furthest = self._law.exceeded_with(risk / (draws * (draws + 1)))
        if self._greatest > furthest + self._margin(furthest):
            yield "one draw lies too far out in its tail"
        for passed, tail in enumerate(_TAILS, 1):
            expected = draws * tail
            fewest, most = sum(self._surely[passed:]), sum(self._possibly[passed:])
            hits = fewest if fewest > expected else most if most < expected else None
            if hits is not None and refutes(hits, expected, draws, risk):
                found = f"{hits:,} of {draws:,} draws lie above its p{100 * (1 - tail):g}"
                yield f"{found}, where about {expected:,.0f} are due"


class Flow(DrawSite):
    """Poisson arrivals that are logged late, so that no single gap is known."""

    def __init__(self, risk: float, seq: int) -> None:
        super().__init__(risk, seq)
        self._objection: str | None = None

    def is_too_few(self, arrivals: int, expected: float) -> bool:
        return arrivals < expected and refutes(arrivals, expected, math.inf, self.risk)

    def observe(self, arrivals: int, least: float, most: float) -> None:
        """So many have come in all, in a time in which from `least` to `most` are expected."""
        too_many = arrivals > most and refutes(arrivals, most, math.inf, self.risk)
        if too_many or self.is_too_few(arrivals, least):
            self._objection = f"{arrivals:,} arrivals came, where about {most:,.0f} are due"

    def objection(self) -> str | None:
        return self._objection


class Draws:
    """The places of one log. Ask for a place before looking at its draw; `seq` is for citing it."""

    def __init__(self) -> None:
        self._coins: dict[str, Coin] = {}
        self._spreads: dict[str, Spread] = {}
        self._places: list[tuple[str, DrawSite]] = []

    def _next_risk(self) -> float:
        """These shares add up to less than RISK, however many places follow."""
        rank = len(self._places) + 1
        return RISK / (rank * (rank + 1))

    def coin(self, place: str, seq: int) -> Coin:
        coin = self._coins.get(place)
        if coin is None:
            coin = self._coins[place] = Coin(self._next_risk(), seq)
            self._places.append((place, coin))
        return coin

    def spread(self, place: str, law: Law, seq: int) -> Spread:
        spread = self._spreads.get(place)
        if spread is None:
            spread = self._spreads[place] = Spread(self._next_risk(), seq, law)
            self._places.append((place, spread))
        return spread

    def flow(self, place: str, seq: int) -> Flow:
        flow = Flow(self._next_risk(), seq)
        self._places.append((place, flow))
        return flow

    def choice(self, places: Sequence[str], weights: Sequence[int], chosen: int, seq: int) -> None:
        """One of several was picked by weight. Each is a coin."""
        total = sum(weights)
        for index, weight in enumerate(weights):
            if 0 < weight < total:
                self.coin(places[index], seq).observe(index == chosen, weight / total)

    def key(self, place: str, popularity: Popularity, rank: int, seq: int) -> None:
        """A key stands for the uniform draws that lead to it. The likeliest has rank 1."""
        least, most = popularity.uniform_draws(rank)
        self.spread(f"the key of {place}", UNIT_UNIFORM, seq).observe(least, most)
        self.coin(f"the first key of {place}", seq).observe(rank == 1, popularity.chance(1))

    def objections(self) -> Iterator[tuple[str, int]]:
        """A message and a `seq` for each place whose draws do not fit."""
        for name, place in self._places:
            if objection := place.objection():
                yield f"{name} does not follow its distribution: {objection}", place.seq
