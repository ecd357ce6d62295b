import evlab.Recorder;
import java.nio.file.Path;
import java.util.*;
import java.util.concurrent.*;

/** A correct program: 5,000 tasks race for a pool and a semaphore, and some are cancelled. */
public class RacingTasks {
    public static void main(String[] arguments) throws Exception {
        int seed = Integer.parseInt(arguments[0]);
        var policy = List.of(new ThreadPoolExecutor.AbortPolicy(),
            new ThreadPoolExecutor.CallerRunsPolicy(), new ThreadPoolExecutor.DiscardPolicy(),
            new ThreadPoolExecutor.DiscardOldestPolicy()).get(seed % 4);
        try (Recorder recorder = new Recorder(Path.of("events.jsonl"))) {
            ExecutorService pool = recorder.wrap("pool", new ThreadPoolExecutor(
                2, 6, 1, TimeUnit.MILLISECONDS, new ArrayBlockingQueue<>(8), policy));
            Semaphore permits = recorder.wrap("permits", new Semaphore(3, seed % 3 == 0));
            List<Thread> callers = new ArrayList<>();
            for (int i = 0; i < 10; i++) {
                Random random = new Random(seed * 10L + i);
                callers.add(Thread.ofPlatform().start(() -> call(pool, permits, random)));
            }
            for (Thread caller : callers) {
                caller.join();
            }
            pool.close();
        }
    }

    static void call(ExecutorService pool, Semaphore permits, Random random) {
        for (int i = 0; i < 500; i++) {
            Future<?> future = null;
            try {
                future = pool.submit(() -> work(permits));
                future.get(random.nextInt(300), TimeUnit.MICROSECONDS);
            } catch (TimeoutException late) {
                future.cancel(random.nextBoolean());
            } catch (RejectedExecutionException | ExecutionException | InterruptedException lost) {
                Thread.yield();
            }
        }
    }

    static Void work(Semaphore permits) throws InterruptedException {
        if (permits.tryAcquire(100, TimeUnit.MICROSECONDS)) {
            try {
                Thread.sleep(0, 20_000);
            } finally {
                permits.release();
            }
        }
        return null;
    }
}
