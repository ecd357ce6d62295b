package evlab;

import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import java.util.concurrent.*;
import jdk.jfr.Event;
import jdk.jfr.Name;
import jdk.jfr.StackTrace;

/**
 * Writes a log for evlab-oracle of what happens in wrapped executors and semaphores. Wrap them all
 * before the first task. Needs Java 21, and nothing else.
 */
public final class Recorder implements AutoCloseable {
    public enum ThreadType { platform, virtual }

    @Name("evlab.Transition")
    @StackTrace(false)
    static final class Transition extends Event {
        long seq;
        String ev;
    }

    private final Map<String, Object> resources = new LinkedHashMap<>();
    private final Map<String, Object> threadTypes = new LinkedHashMap<>();
    private final Map<String, Object> header = new LinkedHashMap<>(
        Map.of("format", 1, "order", "observed", "thread_types", threadTypes));
    private final ThreadLocal<Task<?>> current = new ThreadLocal<>();
    private final ThreadLocal<Task<?>> standIn = new ThreadLocal<>();
    private final List<Task<?>> standIns = new ArrayList<>();
    private final Writer out;
    private IOException failure;
    private long seq, nextId, live, startNanos;
    private boolean ended;

    public Recorder(Path log) throws IOException {
        out = Files.newBufferedWriter(log);
        header.put("scenario", Map.of("resources", resources));
    }

    /** Wraps a pool of platform threads, and sees what its rejection policy does. */
    public ExecutorService wrap(String name, ThreadPoolExecutor pool) {
        var policy = pool.getRejectedExecutionHandler();
        pool.setRejectedExecutionHandler((offered, executor) -> {
            Task<?> task = offered instanceof Task<?> ours ? ours : new Task<>("", () -> null);
            task.log("overflow");
            boolean discards = policy instanceof ThreadPoolExecutor.DiscardPolicy;
            if (policy instanceof ThreadPoolExecutor.DiscardOldestPolicy && !pool.isShutdown()) {
                // The stock policy does the same, but does not say whom it dropped.
                if (pool.getQueue().poll() instanceof Task<?> oldest) {
                    oldest.decide("discarded");
                }
                pool.execute(offered);
                return;
            }
            policy.rejectedExecution(offered, executor);
            if (discards || (pool.isShutdown() && !pool.getQueue().contains(offered))) {
                task.dropUnlessStarted();
            }
        });
        int most = pool.getMaximumPoolSize();
        ExecutorService recorded = wrap(name, pool, most, ThreadType.platform);
        // Any other policy may run a task on its caller, which is not one of the pool's threads.
        String stock = Map.of("AbortPolicy", "abort", "DiscardPolicy", "discard",
            "DiscardOldestPolicy", "discard_oldest")
            .getOrDefault(policy.getClass().getSimpleName(), "caller_runs");
        declare(resources, name, Map.of("type", "executor", "threads", most, "on_full", stock));
        return recorded;
    }

    /** Wraps any executor; the oracle holds the log to the ceiling and the type that you claim. */
    public ExecutorService wrap(String name, ExecutorService pool, int most, ThreadType type) {
        declare(resources, name, Map.of("type", "executor", "threads", most));
        declare(threadTypes, name, type.name());
        return new RecordedPool(name, pool);
    }

    /** Wraps a semaphore whose permits are all free. Use only the wrapper from then on. */
    public Semaphore wrap(String name, Semaphore semaphore) {
        int permits = semaphore.availablePermits();
        declare(resources, name, Map.of("type", "semaphore", "permits", permits));
        return new RecordedSemaphore(name, permits, semaphore.isFair());
    }

    /** Names a task's kind. Give the result to a wrapped executor's {@code execute}. */
    public <T> Task<T> task(String kind, Callable<T> work) {
        return new Task<>(kind, work);
    }

    private synchronized void declare(Map<String, Object> section, String name, Object value) {
        if (seq > 0) {
            throw new IllegalStateException("wrap " + name + " before the first task");
        }
        section.put(name, value);
    }

    void describe(Map<String, Object> keys, Map<String, Object> types) {
        header.putAll(keys);
        threadTypes.putAll(types);
    }

    /** Fields are names and values in turn; a null value is left out. */
    synchronized void log(String ev, Object... fields) {
        if (ended) {
            return;
        }
        if (seq == 0) {
            write(header);
            startNanos = System.nanoTime();
        }
        Map<String, Object> event = new LinkedHashMap<>();
        event.put("seq", seq);
        event.put("t", now());
        event.put("ev", ev);
        for (int i = 0; i < fields.length; i += 2) {
            event.put((String) fields[i], fields[i + 1]);
        }
        event.values().removeIf(Objects::isNull);
        write(event);
        Transition transition = new Transition();
        transition.seq = seq++;
        transition.ev = ev;
        transition.commit();
    }

    Long deadline(Long nanos) {
        return nanos == null ? null : now() + Math.clamp(nanos, 0, Long.MAX_VALUE / 2);
    }

    private synchronized long now() { return System.nanoTime() - startNanos; }
    synchronized long events() { return seq; }
    synchronized long liveTasks() { return live; }

    /** A failed write must not disturb the program; the end of the log reports it. */
    private void write(Object line) {
        try {
            out.write(json(line) + "\n");
        } catch (IOException error) {
            failure = error;
        }
    }

    private static String json(Object value) {
        if (value instanceof Map<?, ?> map) {
            var text = new StringJoiner(",", "{", "}");
            map.forEach((key, each) -> text.add(json(key) + ":" + json(each)));
            return text.toString();
        }
        if (!(value instanceof String string)) {
            return value.toString();
        }
        var text = new StringBuilder("\"");
        for (char each : string.toCharArray()) {
            boolean plain = each >= ' ' && each <= '~' && each != '"' && each != '\\';
            text.append(plain ? each : String.format("\\u%04x", (int) each));
        }
        return text.append('"').toString();
    }

    /** Ends the log. Say "stuck" only if you know that no task can move. */
    public synchronized void end(String status) throws IOException {
        if (!ended) {
            log("end", "status", status);
            ended = true;
            out.close();
        }
        if (failure != null) {
            throw failure;
        }
    }

    /** Ends the log, as "horizon" if tasks are still live. Shut the pools down first. */
    @Override
    public synchronized void close() throws IOException {
        for (Task<?> caller : standIns) {
            caller.decide("completed");
            caller.exit();
        }
        standIns.clear();
        end(live == 0 ? "quiescent" : "horizon");
    }

    /** The task on this thread. Outside any, one of kind "caller" stands in until the log ends. */
    private synchronized Task<?> actor() {
        if (current.get() == null && standIn.get() == null) {
            Task<?> caller = new Task<>("caller", () -> null);
            caller.submit(null, null, task -> caller.start(null, null));
            standIns.add(caller);
            standIn.set(caller);
        }
        return current.get() != null ? current.get() : standIn.get();
    }

    /** A future that logs its outcome and its work apart. The recorder's lock guards its state. */
    public class Task<T> extends FutureTask<T> {
        private final String kind;
        private Long id;
        private String pool;
        private boolean decided, started, exited;
        private int permits;

        Task(String kind, Callable<T> work) {
            super(work);
            this.kind = kind;
        }

        Long id() { return id; }

        /** Logs nothing for a future that runs inside another, as in a completion service. */
        void log(String ev, Object... fields) {
            if (id != null) {
                List<Object> all = new ArrayList<>(List.of("task", id));
                all.addAll(Arrays.asList(fields));
                Recorder.this.log(ev, all.toArray());
            }
        }

        void submit(String poolName, Integer source, Executor offer) {
            synchronized (Recorder.this) {
                Task<?> holder = standIn.get() != null && standIn.get().permits > 0 ? standIn.get() : null;
                Task<?> parent = current.get() != null ? current.get() : holder;
                id = nextId++;
                pool = poolName;
                live++;
                log("submitted", "kind", kind, "res", pool, "parent", parent == null ? null : parent.id,
                    "source", source);
            }
            try {
                offer.execute(this);
            } catch (RejectedExecutionException full) {
                decide("rejected", "res", pool);
                throw full;
            }
        }

        boolean decide(String outcome, Object... fields) {
            synchronized (Recorder.this) {
                if (decided) {
                    return false;
                }
                decided = true;
                live -= id != null && started == exited ? 1 : 0;
                log(outcome, fields);
                return true;
            }
        }

        void dropUnlessStarted() {
            synchronized (Recorder.this) {
                if (!started) {
                    decide("discarded");
                }
            }
        }

        private boolean start(Long thread, ThreadType type) {
            synchronized (Recorder.this) {
                if (decided || started || id == null) {
                    return false;
                }
                started = true;
                log("started", "res", pool, "thread", thread, "thread_type", type == null ? null : type.name());
                return true;
            }
        }

        private void exit() {
            synchronized (Recorder.this) {
                exited = true;
                live--;
                log("work_exited");
            }
        }

        @Override
        public void run() {
            Thread thread = Thread.currentThread();
            if (!start(thread.threadId(), thread.isVirtual() ? ThreadType.virtual : ThreadType.platform)) {
                super.run();
                return;
            }
            Task<?> beneath = current.get();
            current.set(this);
            try {
                super.run();
            } finally {
                current.set(beneath);
                exit();
            }
        }

        @Override
        protected void set(T result) {
            synchronized (Recorder.this) {
                decide("completed");
                super.set(result);
            }
        }

        @Override
        protected void setException(Throwable error) {
            synchronized (Recorder.this) {
                decideFailure(error);
                super.setException(error);
            }
        }

        void decideFailure(Throwable error) {
            decide("failed", "error", switch (error) {
                case InterruptedException e -> "interrupted";
                case TimeoutException e -> "timeout";
                case RejectedExecutionException e -> "rejected";
                case ExecutionException e -> "child";
                default -> "fault";
            });
        }

        @Override
        public boolean cancel(boolean interrupt) {
            synchronized (Recorder.this) {
                if (decide("cancelled") && interrupt && started) {
                    log("cancel_signal");
                }
                return super.cancel(interrupt);
            }
        }

        @Override
        public T get() throws InterruptedException, ExecutionException {
            try {
                return await(null);
            } catch (TimeoutException impossible) {
                throw new AssertionError(impossible);
            }
        }

        @Override
        public T get(long timeout, TimeUnit unit)
                throws InterruptedException, ExecutionException, TimeoutException {
            return await(unit.toNanos(timeout));
        }

        private T await(Long nanos) throws InterruptedException, ExecutionException, TimeoutException {
            if (id == null || (isDone() && current.get() == null && standIn.get() == null)) {
                return nanos == null ? super.get() : super.get(nanos, TimeUnit.NANOSECONDS);
            }
            Task<?> waiter = actor();
            waiter.log("waiting", "on", "join", "child", id, "until", deadline(nanos));
            String result = "child";
            try {
                T value = nanos == null ? super.get() : super.get(nanos, TimeUnit.NANOSECONDS);
                result = "ok";
                return value;
            } catch (TimeoutException | InterruptedException left) {
                result = left instanceof TimeoutException ? "timeout" : "interrupted";
                throw left;
            } finally {
                waiter.log("waiter_returned", "child", id, "result", result);
            }
        }
    }

    private final class RecordedPool extends AbstractExecutorService {
        private final String name;
        private final ExecutorService pool;

        RecordedPool(String name, ExecutorService pool) {
            this.name = name;
            this.pool = pool;
        }

        @Override
        protected <T> RunnableFuture<T> newTaskFor(Callable<T> work) {
            return new Task<>("task", work);
        }

        @Override
        protected <T> RunnableFuture<T> newTaskFor(Runnable work, T result) {
            return newTaskFor(Executors.callable(work, result));
        }

        @Override
        public void execute(Runnable work) {
            Task<?> task = work instanceof Task<?> ours ? ours : new Task<>("task", Executors.callable(work)) {
                /** Nobody holds this future, so its failure must reach the thread's handler. */
                @Override
                protected void setException(Throwable error) {
                    super.setException(error);
                    Thread thread = Thread.currentThread();
                    thread.getUncaughtExceptionHandler().uncaughtException(thread, error);
                }
            };
            task.submit(name, null, pool);
        }

        @Override
        public List<Runnable> shutdownNow() {
            List<Runnable> drained = pool.shutdownNow();
            for (Runnable each : drained) {
                if (each instanceof Task<?> task) {
                    task.decide("drained");
                }
            }
            return drained;
        }

        @Override public void shutdown() { pool.shutdown(); }
        @Override public boolean isShutdown() { return pool.isShutdown(); }
        @Override public boolean isTerminated() { return pool.isTerminated(); }

        @Override
        public boolean awaitTermination(long timeout, TimeUnit unit) throws InterruptedException {
            return pool.awaitTermination(timeout, unit);
        }
    }

    @SuppressWarnings("serial")
    private final class RecordedSemaphore extends Semaphore {
        private final String name;

        RecordedSemaphore(String name, int permits, boolean fair) {
            super(permits, fair);
            this.name = name;
        }

        private boolean note(boolean granted, int count, String otherwise) {
            Task<?> task = actor();
            for (int i = 0; i < (granted ? count : 1); i++) {
                task.log(granted ? "acquired" : otherwise, "res", name);
            }
            task.permits += granted ? count : 0;
            return granted;
        }

        private void announce(int count, Long nanos) {
            if (availablePermits() < count || hasQueuedThreads()) {
                actor().log("waiting", "on", "permit", "res", name, "until", deadline(nanos));
            }
        }

        private boolean take(int count, Long nanos) throws InterruptedException {
            boolean waits = nanos == null || nanos > 0;
            if (waits) {
                announce(count, nanos);
            }
            try {
                if (nanos == null) {
                    super.acquire(count);
                }
                boolean granted = nanos == null || super.tryAcquire(count, nanos, TimeUnit.NANOSECONDS);
                return note(granted, count, waits ? "timed_out" : "refused");
            } catch (InterruptedException interrupt) {
                actor().log("interrupt_observed");
                throw interrupt;
            }
        }

        @Override
        public void acquireUninterruptibly(int count) {
            announce(count, null);
            super.acquireUninterruptibly(count);
            note(true, count, null);
        }

        @Override
        public void release(int count) {
            Task<?> task = actor();
            for (int i = 0; i < count; i++) {
                task.log("released", "res", name);
            }
            task.permits -= count;
            super.release(count);
        }

        @Override
        public boolean tryAcquire(int count, long timeout, TimeUnit unit) throws InterruptedException {
            return take(count, unit.toNanos(timeout));
        }

        @Override
        public boolean tryAcquire(long timeout, TimeUnit unit) throws InterruptedException {
            return tryAcquire(1, timeout, unit);
        }

        @Override public boolean tryAcquire(int count) { return note(super.tryAcquire(count), count, "refused"); }
        @Override public boolean tryAcquire() { return tryAcquire(1); }
        @Override public void acquire(int count) throws InterruptedException { take(count, null); }
        @Override public void acquire() throws InterruptedException { take(1, null); }
        @Override public void acquireUninterruptibly() { acquireUninterruptibly(1); }
        @Override public void release() { release(1); }
    }
}
