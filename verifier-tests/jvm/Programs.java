import evlab.Recorder;
import java.nio.file.Path;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;

/** Runs small programs bare and wrapped. Prints "NAME\tBARE\tWRAPPED" and leaves NAME.jsonl. */
public class Programs {
    interface Program {
        Object run() throws Exception;
    }

    record Ranked(int rank, List<Integer> order) implements Runnable, Comparable<Ranked> {
        public void run() { order.add(rank); }
        public int compareTo(Ranked other) { return rank - other.rank; }
    }

    static final Map<String, Program> PROGRAMS = new LinkedHashMap<>();
    static final Runnable THROWS = () -> { throw new IllegalStateException(); };
    /** Null in the bare run. */
    static Recorder recorder;
    static CountDownLatch gate;

    static ExecutorService wrap(ThreadPoolExecutor pool) { return recorder == null ? pool : recorder.wrap("p", pool); }
    static Semaphore wrap(Semaphore permits) { return recorder == null ? permits : recorder.wrap("s", permits); }
    static ThreadPoolExecutor fixed(int threads) { return (ThreadPoolExecutor) Executors.newFixedThreadPool(threads); }

    static ExecutorService wrap(ForkJoinPool pool) {
        return recorder == null ? pool : recorder.wrap("p", pool, pool.getParallelism() + 256, Recorder.ThreadType.platform);
    }

    static ThreadPoolExecutor single(BlockingQueue<Runnable> queue, RejectedExecutionHandler policy) {
        return new ThreadPoolExecutor(1, 1, 0, TimeUnit.SECONDS, queue, policy);
    }

    static <T> CompletableFuture<T> supply(java.util.function.Supplier<T> work, ExecutorService pool) {
        return recorder == null ? CompletableFuture.supplyAsync(work, pool) : recorder.supplyAsync("task", work, pool);
    }

    static int awaitGate() {
        try {
            gate.await();
        } catch (InterruptedException stopped) {
            return -1;
        }
        return 1;
    }

    /** Holds a thread of the pool until the gate opens. */
    static void occupy(Executor pool) throws InterruptedException {
        CountDownLatch entered = new CountDownLatch(1);
        pool.execute(() -> { entered.countDown(); awaitGate(); });
        entered.await();
    }

    static <T> T finish(ExecutorService pool, T result) throws InterruptedException {
        gate.countDown();
        pool.shutdown();
        pool.awaitTermination(1, TimeUnit.MINUTES);
        return result;
    }

    static Object outcome(Program program) {
        try {
            return program.run();
        } catch (Exception error) {
            return error.getClass().getSimpleName();
        }
    }

    /** The pool's only thread waits for a task that is queued behind it. */
    static Object deadlock(java.util.function.Function<ExecutorService, Runnable> inner) throws Exception {
        var bare = fixed(1);
        var pool = wrap(bare);
        var worker = new CompletableFuture<Thread>();
        pool.execute(() -> { worker.complete(Thread.currentThread()); inner.apply(pool).run(); });
        while (bare.getQueue().isEmpty() || worker.get().getState() != Thread.State.WAITING) {
            Thread.sleep(1);
        }
        return "stuck";
    }

    static void outcomes() {
        PROGRAMS.put("cfFail", () -> {
            var pool = wrap(fixed(1));
            return finish(pool, outcome(CompletableFuture.runAsync(THROWS, pool)::get));
        });
        PROGRAMS.put("cfRecordedFail", () -> {
            var pool = wrap(fixed(1));
            return finish(pool, outcome(supply(() -> 1 / (gate.getCount() - 1), pool)::join));
        });
        PROGRAMS.put("cfRecordedTimeout", () -> {
            var pool = wrap(fixed(1));
            return finish(pool, outcome(supply(Programs::awaitGate, pool).orTimeout(20, TimeUnit.MILLISECONDS)::get));
        });
        PROGRAMS.put("cfDeadlock", () -> deadlock(pool -> CompletableFuture.supplyAsync(() -> 1, pool)::join));
        PROGRAMS.put("cfRecordedDeadlock", () -> deadlock(pool -> supply(() -> 1, pool)::join));
        PROGRAMS.put("completionFail", () -> {
            var pool = wrap(fixed(1));
            var service = new ExecutorCompletionService<Integer>(pool);
            service.submit(THROWS, 1);
            return finish(pool, outcome(service.take()::get));
        });
        PROGRAMS.put("invokeAny", () -> {
            var bare = fixed(1);
            var pool = wrap(bare);
            // invokeAny stops submitting once it has an answer, so the first waits for the rest.
            Callable<Integer> first = () -> {
                while (bare.getQueue().size() < 4) Thread.sleep(1);
                return Executors.callable(THROWS, 1).call();
            };
            Callable<Integer> slow = () -> { Thread.sleep(60_000); return 0; };
            return finish(pool, pool.invokeAny(List.of(first, () -> 2, slow, slow, slow)));
        });
        PROGRAMS.put("invokeAll", () -> {
            var pool = wrap(fixed(2));
            var futures = pool.invokeAll(List.of(() -> 1, Executors.callable(THROWS, 2)));
            return finish(pool, futures.stream().map(each -> outcome(each::get)).toList());
        });
        PROGRAMS.put("decorated", () -> {
            var pool = fixed(1);
            var decorator = recorder == null ? java.util.function.UnaryOperator.<Runnable>identity() : recorder.decorator("p", 1);
            var fails = new FutureTask<>(THROWS, 1);
            pool.execute(decorator.apply(fails));
            pool.execute(decorator.apply(() -> {}));
            return finish(pool, outcome(fails::get));
        });
        PROGRAMS.put("unused", () -> finish(wrap(fixed(1)), "ok"));
    }

    static void failures() {
        PROGRAMS.put("executeThrows", () -> {
            var seen = new AtomicReference<Throwable>();
            var pool = wrap(new ThreadPoolExecutor(1, 1, 0, TimeUnit.SECONDS, new LinkedBlockingQueue<>()) {
                @Override protected void afterExecute(Runnable work, Throwable error) { seen.set(error); }
            });
            pool.execute(THROWS);
            return finish(pool, seen);
        });
        PROGRAMS.put("namedThrows", () -> {
            var heard = new CompletableFuture<Throwable>();
            Thread.setDefaultUncaughtExceptionHandler((thread, error) -> heard.complete(error));
            var pool = wrap(fixed(1));
            pool.execute(recorder == null ? THROWS : recorder.task("task", Executors.callable(THROWS)));
            return finish(pool, heard.get(20, TimeUnit.SECONDS));
        });
        PROGRAMS.put("callerRunsThrows", () -> {
            var pool = wrap(single(new SynchronousQueue<>(), new ThreadPoolExecutor.CallerRunsPolicy()));
            occupy(pool);
            return finish(pool, outcome(() -> { pool.execute(THROWS); return "unheard"; }));
        });
        PROGRAMS.put("executeNull", () -> {
            var pool = wrap(fixed(1));
            return finish(pool, outcome(() -> { pool.execute(null); return "taken"; }));
        });
    }

    static void queues() {
        PROGRAMS.put("priority", () -> {
            var order = new CopyOnWriteArrayList<Integer>();
            var pool = wrap(single(new PriorityBlockingQueue<>(), new ThreadPoolExecutor.AbortPolicy()));
            occupy(pool);
            List.of(2, 3, 1).forEach(rank -> pool.execute(new Ranked(rank, order)));
            return finish(pool, order);
        });
        PROGRAMS.put("comparator", () -> {
            var queue = new PriorityBlockingQueue<Runnable>(1, Comparator.comparing(each -> (Ranked) each));
            return finish(wrap(single(queue, new ThreadPoolExecutor.AbortPolicy())), "taken");
        });
        PROGRAMS.put("handlerCast", () -> {
            var rank = new AtomicInteger();
            var pool = wrap(single(new SynchronousQueue<>(), (work, from) -> rank.set(((Ranked) work).rank)));
            occupy(pool);
            pool.execute(new Ranked(7, null));
            return finish(pool, rank);
        });
        PROGRAMS.put("discardOldestSub", () -> {
            var calls = new AtomicInteger();
            var pool = wrap(single(new ArrayBlockingQueue<>(1), new ThreadPoolExecutor.DiscardOldestPolicy() {
                @Override public void rejectedExecution(Runnable work, ThreadPoolExecutor from) {
                    calls.incrementAndGet();
                    super.rejectedExecution(work, from);
                }
            }));
            occupy(pool);
            var dropped = pool.submit(() -> 1);
            pool.submit(() -> 2);
            return finish(pool, calls) + " " + dropped.isDone();
        });
        PROGRAMS.put("shutdownNow", () -> {
            var pool = wrap(fixed(1));
            occupy(pool);
            pool.execute(THROWS);
            return finish(pool, pool.shutdownNow().equals(List.of(THROWS)));
        });
        PROGRAMS.put("ownFutureCancel", () -> {
            var bare = fixed(1);
            var pool = wrap(bare);
            occupy(pool);
            var own = new FutureTask<>(() -> 1);
            pool.execute(own);
            own.cancel(false);
            bare.purge();
            return finish(pool, bare.getQueue().size());
        });
        PROGRAMS.put("retryRejected", () -> {
            var pool = wrap(single(new ArrayBlockingQueue<>(1), new ThreadPoolExecutor.AbortPolicy()));
            occupy(pool);
            var queued = pool.submit(() -> 0);
            FutureTask<Integer> task = recorder == null ? new FutureTask<>(() -> 1) : recorder.task("task", () -> 1);
            Object first = outcome(() -> { pool.execute(task); return "taken"; });
            gate.countDown();
            queued.get();
            pool.execute(task);
            return finish(pool, first + " " + task.get());
        });
        PROGRAMS.put("resize", () -> {
            var bare = fixed(1);
            var pool = wrap(bare);
            bare.setMaximumPoolSize(3);
            bare.setCorePoolSize(3);
            for (int i = 0; i < 3; i++) {
                occupy(pool);
            }
            return finish(pool, bare.getPoolSize());
        });
    }

    static void otherPools() {
        PROGRAMS.put("scheduled", () -> {
            var pool = (ScheduledExecutorService) wrap(new ScheduledThreadPoolExecutor(1));
            return finish(pool, pool.schedule(() -> 1, 1, TimeUnit.MILLISECONDS).get() + pool.submit(() -> 2).get());
        });
        PROGRAMS.put("fjNested", () -> {
            var pool = wrap(new ForkJoinPool(1));
            return finish(pool, pool.submit(() -> pool.submit(() -> 1).get()).get(20, TimeUnit.SECONDS));
        });
        PROGRAMS.put("fjShutdownNow", () -> {
            var pool = wrap(new ForkJoinPool(1));
            var entered = new CountDownLatch(1);
            pool.execute(() -> { entered.countDown(); while (gate.getCount() > 0) Thread.onSpinWait(); });
            entered.await();
            var queued = pool.submit(() -> 1);
            pool.shutdownNow();
            return outcome(finish(pool, queued)::get);
        });
        PROGRAMS.put("commonClose", () -> {
            var pool = wrap(ForkJoinPool.commonPool());
            int answer = pool.submit(() -> 1).get();
            if (pool instanceof AutoCloseable closeable) {
                closeable.close();
            }
            return answer;
        });
    }

    static void semaphores() {
        PROGRAMS.put("drain", () -> {
            var permits = wrap(new Semaphore(3));
            permits.release(permits.drainPermits());
            return permits.availablePermits();
        });
        PROGRAMS.put("signal", () -> {
            var signal = wrap(new Semaphore(0));
            var pool = wrap(fixed(1));
            pool.execute(signal::release);
            signal.acquire();
            return finish(pool, signal.availablePermits());
        });
        PROGRAMS.put("delayedRelease", () -> {
            var permits = wrap(new Semaphore(2));
            var timer = Executors.newScheduledThreadPool(1);
            for (int i = 0; i < 6; i++) {
                permits.acquire();
                timer.schedule(() -> permits.release(), 1, TimeUnit.MILLISECONDS);
            }
            return finish(timer, permits).availablePermits();
        });
        PROGRAMS.put("unowned", () -> {
            var permits = recorder == null ? new Semaphore(1) : recorder.wrapUnowned("s", new Semaphore(1));
            var pool = wrap(fixed(1));
            pool.submit(() -> permits.tryAcquire()).get();
            permits.release(2);
            return finish(pool, permits.availablePermits());
        });
        PROGRAMS.put("throttle", () -> {
            var permits = wrap(new Semaphore(2));
            var pool = wrap(fixed(4));
            for (int i = 0; i < 10; i++) {
                permits.acquire();
                pool.execute(permits::release);
            }
            return finish(pool, permits).availablePermits();
        });
        PROGRAMS.put("overRelease", () -> {
            var permits = wrap(new Semaphore(1));
            permits.release();
            return permits.availablePermits();
        });
    }

    static Object play(Program program, Recorder with) {
        recorder = with;
        gate = new CountDownLatch(1);
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {});
        return String.valueOf(outcome(program));
    }

    public static void main(String[] arguments) throws Exception {
        outcomes();
        failures();
        queues();
        otherPools();
        semaphores();
        for (var each : PROGRAMS.entrySet()) {
            try (Recorder with = new Recorder(Path.of(each.getKey() + ".jsonl"))) {
                System.out.println(each.getKey() + "\t" + play(each.getValue(), null) + "\t" + play(each.getValue(), with));
            }
        }
        // The deadlocked workers would keep the JVM alive.
        System.exit(0);
    }
}
