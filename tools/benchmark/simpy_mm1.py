"""scenarios/mm1.json in SimPy's faster form: two processes and a Store."""

import random
import sys
from collections.abc import Iterator

import simpy


def mean_latency(count: int) -> float:
    environment = simpy.Environment()
    queue = simpy.Store(environment)
    exponential = random.Random(1).expovariate
    latencies = []

    def arrive() -> Iterator[simpy.Event]:
        for _ in range(count):
            yield environment.timeout(exponential(900))
            queue.put(environment.now)

    def serve() -> Iterator[simpy.Event]:
        while True:
            arrived = yield queue.get()
            yield environment.timeout(exponential(1000))
            latencies.append(environment.now - arrived)

    environment.process(arrive())
    environment.process(serve())
    environment.run()
    return float(sum(latencies) / count)


if __name__ == "__main__":
    print(mean_latency(int(sys.argv[1])))
