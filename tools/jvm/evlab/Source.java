package evlab;

import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongBinaryOperator;

/** One entry of the load. */
final class Source {
    private final Stage stage;
    private final Node keys;
    private final int index;
    private final Steps.Step steps;
    private final long start, until, count, threads;
    private final LongBinaryOperator pause;
    private final AtomicLong offered = new AtomicLong();

    Source(Stage stage, Node keys, int index) {
        keys.refuseKeys("deadline", "key", "priority");
        if (keys.has("rate")) {
            keys.get("arrivals").or("poisson").allow("even");
            keys.get("rate").plain();
        }
        this.stage = stage;
        this.keys = keys;
        this.index = index;
        steps = stage.steps(keys.get("task").text());
        start = keys.get("start").or("0").plain();
        until = keys.get("until").or("forever").plain();
        count = keys.get("count").or("unlimited").plain();
        threads = keys.get("clients").or("1").plain();
        pause = keys.get(keys.has("clients") ? "think" : "every").or("0").value();
    }

    void start() {
        for (long i = 0; i < Math.min(threads, count); i++) {
            stage.start(Thread.ofPlatform().daemon(), () -> {
                try {
                    arrive();
                } catch (InterruptedException runEnded) {
                    return;
                }
            });
        }
    }

    private void arrive() throws InterruptedException {
        String kind = keys.get("task").text();
        double rate = keys.get("rate").or("1").json().getAsDouble();
        for (long due = start; due < until && offered.get() < count && rate > 0;) {
            Thread.sleep(Duration.ofNanos(due - stage.now()));
            long ordinal = offered.getAndIncrement();
            if (ordinal >= count) {
                return;
            }
            Job job = new Job(stage, kind, steps, keys.get("on").text(), ordinal, null);
            keys.refuseKeys("deadline");
        if (keys.has("rate")) {
                // A thread of its own, so that caller-runs does not slow the arrivals.
                stage.start(Thread.ofPlatform().daemon(), () -> job.submit(index));
                due = start + (long) ((ordinal + 1) * 1e9 / rate);
                continue;
            }
            job.submit(index);
            if (keys.has("clients")) {
                job.answered.await();
            }
            due = stage.now() + pause.applyAsLong(ordinal, stage.now());
        }
    }
}
