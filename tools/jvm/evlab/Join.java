package evlab;

import java.util.List;
import java.util.concurrent.*;
import java.util.function.LongBinaryOperator;

/** A `join` step, or the second half of a `call` or `split`. */
final class Join {
    private final Node step;
    private final LongBinaryOperator timeout;
    private final boolean any, endsEarly;

    Join(Node step) {
        step.get("blocking").allow("true");
        step.get("for").allow("outcome");
        this.step = step;
        timeout = step.get("timeout").or("forever").value();
        any = step.get("join").is("any");
        endsEarly = any || step.get("fail_fast").is("true");
    }

    void run(Job job, List<Job> children) {
        boolean settled = false;
        try {
            settled = job.await(step, job.take(timeout),
                nanos -> endsEarly ? awaitNews(job, children, nanos) : awaitEach(job, children, nanos));
            if (!settled) {
                throw new Job.Failure("timeout");
            }
        } catch (Job.Failure left) {
            Node then = step.get("on_timeout").or("leave");
            for (Job child : children) {
                job.future.log("waiter_returned", "child", child.future.id(), "result", left.error);
                if (!then.is("leave")) {
                    child.cancel(then.is("interrupt"));
                }
            }
            throw left;
        }
        long completed = count(children, Future.State.SUCCESS);
        if (endsEarly) {
            children.forEach(child -> child.cancel(true));
        }
        job.children.removeAll(children);
        if (completed < (any ? Math.min(1, children.size()) : children.size())) {
            throw new Job.Failure("child");
        }
    }

    private static long count(List<Job> children, Future.State state) {
        return children.stream().filter(child -> child.future.state() == state).count();
    }

    private static boolean awaitEach(Job job, List<Job> children, long nanos) throws InterruptedException {
        long deadline = job.stage.now() + nanos;
        for (Job child : children) {
            // Only a fork/join task's own join helps and compensates.
            Future<?> future = child.adapter != null ? child.adapter : child.future;
            try {
                if (nanos == Node.FOREVER) {
                    future.get();
                } else {
                    future.get(deadline - job.stage.now(), TimeUnit.NANOSECONDS);
                }
            } catch (ExecutionException | CancellationException lost) {
                continue;
            } catch (TimeoutException late) {
                return false;
            } catch (RejectedExecutionException noSpareThread) {
                throw new Job.Failure("rejected");
            }
        }
        return true;
    }

    private boolean awaitNews(Job job, List<Job> children, long nanos) throws InterruptedException {
        long deadline = job.stage.now() + nanos;
        while (count(children, Future.State.RUNNING) > 0 && (any ? count(children, Future.State.SUCCESS)
                : count(children, Future.State.FAILED) + count(children, Future.State.CANCELLED)) == 0) {
            if (!Job.within(job.news, nanos == Node.FOREVER ? nanos : deadline - job.stage.now())) {
                return false;
            }
        }
        return true;
    }
}
