package evlab;

import java.util.*;
import java.util.concurrent.*;

/** A scenario's resources as the JDK's own objects, and the threads that are in play. */
final class Stage {
    final Recorder recorder;
    final Map<String, ExecutorService> pools = new HashMap<>();
    final Map<String, ExecutorService> recordedPools = new HashMap<>();
    final Set<String> removesCancelled = new HashSet<>();
    final Map<String, Semaphore> semaphores = new HashMap<>();
    final Map<String, CountDownLatch> gates = new HashMap<>();
    private final Map<String, Steps.Step> kinds = new HashMap<>();
    private final Node tasks;
    /** Those that carry a task or a source. */
    final Set<Thread> threads = ConcurrentHashMap.newKeySet();
    long startNanos = System.nanoTime();

    Stage(Node scenario, Recorder recorder) {
        this.recorder = recorder;
        tasks = scenario.get("tasks");
        for (String name : scenario.get("resources").keys()) {
            Node keys = scenario.get("resources").get(name);
            keys.refuseKeys("adapt", "drop_after", "handoff", "per");
            keys.get("order").allow("fifo");
            keys.get("owned").allow("true");
            switch (keys.get("type").text()) {
                case "executor" -> addExecutor(name, keys);
                case "stealing" -> addStealingPool(name, keys);
                case "semaphore" -> semaphores.put(name, recorder.wrap(name, new Semaphore(
                    Math.min(1 << 30, keys.get("permits").size()), !keys.get("fair").is("false"))));
                case "gate" -> gates.put(name, new CountDownLatch(1));
                default -> keys.get("type").allow();
            }
        }
    }

    /** Only kinds that the load can reach are read, so an unplayable one elsewhere is no bar. */
    Steps.Step steps(String kind) {
        if (!kinds.containsKey(kind)) {
            kinds.put(kind, null); // It may fork its own kind.
            kinds.put(kind, new Steps(this).block(tasks.get(kind)));
        }
        return job -> kinds.get(kind).run(job);
    }

    private void addExecutor(String name, Node keys) {
        keys.get("grow").allow("queue_first");
        Node onFull = keys.get("on_full").or("abort");
        RejectedExecutionHandler policy = switch (onFull.text()) {
            case "abort" -> new ThreadPoolExecutor.AbortPolicy();
            case "caller_runs" -> new ThreadPoolExecutor.CallerRunsPolicy();
            case "discard" -> new ThreadPoolExecutor.DiscardPolicy();
            case "discard_oldest" -> new ThreadPoolExecutor.DiscardOldestPolicy();
            default -> throw onFull.refuse(onFull.json().toString());
        };
        int bound = keys.get("queue").or("unlimited").size();
        boolean fixed = keys.has("threads");
        var pool = new ThreadPoolExecutor(
            Math.min(1 << 28, keys.get(fixed ? "threads" : "core").size()),
            keys.get(fixed ? "threads" : "max").size(),
            keys.get("keep_alive").or("60s").plain(), TimeUnit.NANOSECONDS,
            bound == 0 ? new SynchronousQueue<>() : new LinkedBlockingQueue<>(bound), policy);
        pools.put(name, pool);
        recordedPools.put(name, recorder.wrap(name, pool));
        if (keys.get("remove_cancelled").is("true")) {
            removesCancelled.add(name);
        }
    }

    private void addStealingPool(String name, Node keys) {
        for (String cost : List.of("fork_cost", "steal_cost")) {
            if (keys.get(cost).or("0").plain() > 0) {
                throw keys.get(cost).refuse("a cost: a real pool has its own");
            }
        }
        int parallelism = keys.get("parallelism").size();
        pools.put(name, new ForkJoinPool(parallelism, ForkJoinPool.defaultForkJoinWorkerThreadFactory,
            null, keys.get("async_mode").is("true"), parallelism, keys.get("max_threads").or("32767").size(),
            keys.get("min_runnable").or("1").size(), pool -> keys.get("saturate").is("true"),
            1, TimeUnit.HOURS));
    }

    long now() {
        return System.nanoTime() - startNanos;
    }

    void start(Thread.Builder builder, Runnable work) {
        Thread thread = builder.unstarted(() -> {
            try {
                work.run();
            } finally {
                threads.remove(Thread.currentThread());
            }
        });
        threads.add(thread);
        thread.start();
    }

    boolean allOthersAre(Thread.State... states) {
        return threads.stream().allMatch(
            each -> each == Thread.currentThread() || List.of(states).contains(each.getState()));
    }

    /** Work that ignores its interrupt is left behind after a second. */
    void shutDown() throws InterruptedException {
        threads.forEach(Thread::interrupt);
        pools.values().forEach(ExecutorService::shutdownNow);
        long deadline = now() + 1_000_000_000;
        for (ExecutorService pool : pools.values()) {
            pool.awaitTermination(deadline - now(), TimeUnit.NANOSECONDS);
        }
    }
}
