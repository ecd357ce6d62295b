package evlab;

import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;

/** Turns steps into calls on the JDK, so that what cannot be played is refused before the run. */
final class Steps {
    interface Step {
        void run(Job job);
    }

    private final Stage stage;
    private final Map<String, Function<Node, Step>> readers = new LinkedHashMap<>();

    Steps(Stage stage) {
        this.stage = stage;
        readers.put("sleep", this::sleep);
        readers.put("compute", this::compute);
        readers.put("fail", this::fail);
        readers.put("hold", this::hold);
        readers.put("acquire", step -> acquire(step, "acquire"));
        readers.put("release", step -> job -> stage.semaphores.get(step.get("release").text()).release());
        readers.put("fork", this::fork);
        readers.put("call", this::call);
        readers.put("join", this::join);
        readers.put("retry", step -> new Retry(step, block(step.get("do"))));
        readers.put("try", this::attempt);
        readers.put("repeat", this::repeat);
        readers.put("await", this::await);
        readers.put("open", this::open);
        readers.put("settle", step -> job -> settle());
        readers.put("snapshot", step -> job -> {});
        readers.put("managed", this::managed);
        readers.put("split", this::split);
        readers.put("shutdown", this::shutdown);
        // Last, since `shutdown` has a key of this name.
        readers.put("cancel", this::cancel);
    }

    Step block(Node list) {
        List<Step> steps = list.items().stream().map(this::step).toList();
        return job -> steps.forEach(step -> step.run(job));
    }

    private Step step(Node step) {
        step.refuseKeys("guard", "take", "deadline", "hedge", "deliver", "lookup", "per", "errors", "error", "propagate");
        for (var reader : readers.entrySet()) {
            if (step.has(reader.getKey())) {
                return reader.getValue().apply(step);
            }
        }
        String name = step.has("choose") ? "choose" : step.has("batches") ? "batches" : "quiesce";
        throw step.refuse("the step \"" + name + "\"");
    }

    private Step sleep(Node step) {
        var nanos = step.get("sleep").value();
        return job -> job.sleep(step, "sleep", job.take(nanos));
    }

    private Step compute(Node step) {
        var nanos = step.get("compute").value();
        long between = step.get("check_every").or("forever").plain();
        return job -> {
            for (long left = job.take(nanos); left > 0; left -= Math.max(1, between)) {
                spin(Math.min(left, between));
                if (left > between && Thread.interrupted() && !step.get("on_interrupt").is("ignore")) {
                    throw new Job.Failure("interrupted");
                }
            }
        };
    }

    private void spin(long nanos) {
        for (long until = stage.now() + nanos; stage.now() < until;) {
            Thread.onSpinWait();
        }
    }

    private Step fail(Node step) {
        Node when = step.get("fail");
        if (!when.has("first")) {
            when.allow("true", "false", "0", "1");
        }
        var first = when.get("first").or(when.is("true") || when.is("1") ? "forever" : "0").value();
        return job -> {
            var planned = Objects.requireNonNullElseGet(job.attempt.plannedFailures(), HashMap<String, Long>::new);
            long failures = planned.computeIfAbsent(step.place(), key -> job.take(first));
            if (job.attempt.number() <= failures) {
                throw new Job.Failure("fault");
            }
        };
    }

    private Step acquire(Node step, String key) {
        String name = step.get(key).text();
        var timeout = step.get("timeout").or("forever").value();
        return job -> {
            long nanos = job.take(timeout);
            if (!job.await(step, nanos, left -> Job.within(stage.semaphores.get(name), left))) {
                throw nanos == 0 ? new Job.Failure("rejected", name) : new Job.Failure("timeout");
            }
        };
    }

    private Step hold(Node step) {
        Step acquire = acquire(step, "hold"), body = block(step.get("do"));
        return job -> {
            acquire.run(job);
            try {
                body.run(job);
            } finally {
                stage.semaphores.get(step.get("hold").text()).release();
            }
        };
    }

    private Function<Job, Job> spawner(Node step, String key) {
        String kind = step.get(key).text();
        Step body = stage.steps(kind);
        return job -> job.fork(kind, body, step.get("on").text(), step.get("as").text());
    }

    private Step fork(Node step) {
        var count = step.get("count").or("1").value();
        var spawner = spawner(step, "fork");
        return job -> {
            for (long left = job.take(count); left > 0; left--) {
                spawner.apply(job);
            }
        };
    }

    private Step call(Node step) {
        Join join = new Join(step);
        var spawner = spawner(step, "call");
        return job -> join.run(job, List.of(spawner.apply(job)));
    }

    private static List<Job> select(Job job, Node group, Node index) {
        if (!group.present() && !index.present()) {
            return List.copyOf(job.children);
        }
        return job.inGroup(group.text()).stream()
            .filter(child -> !index.present() || child.indexInGroup == index.plain()).toList();
    }

    private Step join(Node step) {
        Join join = new Join(step);
        return job -> join.run(job, select(job, step.get("of"), step.get("index")));
    }

    private Step cancel(Node step) {
        return job -> select(job, step.get("cancel"), step.get("index"))
            .forEach(child -> child.cancel(!step.get("interrupt").is("false")));
    }

    private Step attempt(Node step) {
        Step body = block(step.get("try")), handler = block(step.get("catch")), last = block(step.get("finally"));
        return job -> {
            try {
                body.run(job);
            } catch (Job.Failure failure) {
                if (!step.has("catch")) {
                    throw failure;
                }
                handler.run(job);
            } finally {
                last.run(job);
            }
        };
    }

    private Step repeat(Node step) {
        var rounds = step.get("repeat").value();
        Step body = block(step.get("do"));
        return job -> {
            for (long left = job.take(rounds); left > 0; left--) {
                body.run(job);
            }
        };
    }

    private Step await(Node step) {
        String name = step.get("await").text();
        return job -> job.await(step, Node.FOREVER, nanos -> {
            CountDownLatch gate = stage.gates.get(name);
            if (gate.getCount() > 0) {
                job.future.log("waiting", "on", "gate", "res", name);
            }
            try {
                return Job.within(gate, nanos);
            } catch (InterruptedException interrupt) {
                job.future.log("interrupt_observed");
                throw interrupt;
            }
        });
    }

    private Step open(Node step) {
        return job -> {
            job.future.log("opened", "res", step.get("open").text());
            stage.gates.get(step.get("open").text()).countDown();
        };
    }

    /** The JDK cannot say who is ready to run, so this takes five quiet looks in a row. */
    private void settle() {
        for (int quiet = 0; quiet < 5;) {
            long events = stage.recorder.events();
            LockSupport.parkNanos(1_000_000);
            boolean parked = stage.allOthersAre(Thread.State.WAITING, Thread.State.TIMED_WAITING);
            quiet = parked && events == stage.recorder.events() ? quiet + 1 : 0;
        }
    }

    private Step managed(Node step) {
        Step body = block(step.get("managed"));
        return job -> {
            try {
                ForkJoinPool.managedBlock(new ForkJoinPool.ManagedBlocker() {
                    @Override
                    public boolean block() {
                        body.run(job);
                        return true;
                    }

                    @Override
                    public boolean isReleasable() {
                        return false;
                    }
                });
            } catch (InterruptedException | RejectedExecutionException refused) {
                throw new Job.Failure(refused instanceof InterruptedException ? "interrupted" : "rejected");
            }
        };
    }

    private Step split(Node step) {
        long items = step.get("split").plain(), threshold = Math.max(1, step.get("threshold").plain());
        long item = step.get("item").plain(), merge = step.get("merge").or("0").plain();
        double ratio = step.get("ratio").or("0.5").json().getAsDouble();
        Join join = new Join(step);
        var splitter = new Object() {
            void split(Job job, long size) {
                if (size <= threshold) {
                    spin(size * item);
                    return;
                }
                long forked = Math.clamp((long) (size * ratio), 1, size - 1);
                Job part = job.fork(step.get("as").or("part").text(), each -> split(each, forked), null, null);
                split(job, size - forked);
                join.run(job, List.of(part));
                spin(merge);
            }
        };
        return job -> splitter.split(job, items);
    }

    private Step shutdown(Node step) {
        ExecutorService pool = stage.recordedPools.get(step.get("shutdown").text());
        if (pool == null) {
            throw step.refuse("the shutdown of a stealing pool");
        }
        step.get("cancel").allow("false");
        var grace = step.get("grace").or("0").value();
        return job -> {
            pool.shutdown();
            if (step.get("now").is("true") || (step.has("grace") && !job.await(
                    step, job.take(grace), nanos -> pool.awaitTermination(nanos, TimeUnit.NANOSECONDS)))) {
                pool.shutdownNow();
            }
        };
    }
}
