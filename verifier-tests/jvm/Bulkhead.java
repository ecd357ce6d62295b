import evlab.Recorder;
import java.nio.file.Path;
import java.util.concurrent.*;

/** A bulkhead of two around work that outlasts its callers' timeout. */
public class Bulkhead {
    public static void main(String[] arguments) throws Exception {
        boolean releasesAtTimeout = arguments[0].equals("at-timeout");
        CountDownLatch slowWork = new CountDownLatch(1);
        try (Recorder recorder = new Recorder(Path.of("events.jsonl"))) {
            ExecutorService pool = recorder.wrap("pool", Executors.newVirtualThreadPerTaskExecutor(),
                Integer.MAX_VALUE, Recorder.ThreadType.valueOf(arguments[1]));
            Semaphore permits = recorder.wrap("permits", new Semaphore(2));
            for (int call = 0; call < 5 && permits.tryAcquire(); call++) {
                CountDownLatch entered = new CountDownLatch(1);
                Future<?> work = pool.submit(() -> {
                    entered.countDown();
                    slowWork.await();
                    permits.release(releasesAtTimeout ? 0 : 1);
                    return null;
                });
                entered.await();
                try {
                    work.get(1, TimeUnit.MILLISECONDS);
                } catch (TimeoutException late) {
                    permits.release(releasesAtTimeout ? 1 : 0);
                }
            }
            slowWork.countDown();
            pool.close();
        }
    }
}
