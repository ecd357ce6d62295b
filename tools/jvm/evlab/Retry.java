package evlab;

import java.util.List;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.LongBinaryOperator;

/** A `retry` step. Its jitter is the JVM's own. */
final class Retry implements Steps.Step {
    private final Node step, backoff;
    private final Steps.Step body;
    private final LongBinaryOperator attempts, base, cap, added;

    Retry(Node step, Steps.Step body) {
        step.get("budget").allow();
        this.step = step;
        this.body = body;
        backoff = step.get("backoff").or("none");
        if (!backoff.get("jitter").has("add")) {
            backoff.get("jitter").allow("none", "full", "equal");
        }
        attempts = step.get("attempts").or("3").value();
        base = backoff.is("none") ? null : (backoff.has("base") ? backoff.get("base") : backoff).value();
        cap = backoff.get("cap").or("forever").value();
        added = backoff.get("jitter").get("add").or("0").value();
    }

    @Override
    public void run(Job job) {
        Job.Attempt outer = job.attempt;
        String name = step.get("retry").text(), result = "succeeded";
        long most = job.take(attempts);
        var plannedFailures = new ConcurrentHashMap<String, Long>();
        try {
            for (long number = 1; number <= most; number++) {
                job.attempt = new Job.Attempt(number, plannedFailures);
                job.future.log("attempt", "retry", name, "n", number);
                List<Job> before = List.copyOf(job.children);
                try {
                    body.run(job);
                    return;
                } catch (Job.Failure failure) {
                    job.children.retainAll(before);
                    if (number == most || failure.error.equals("interrupted")) {
                        throw failure;
                    }
                }
                if (base != null) {
                    job.sleep(step, "backoff", waitAfter(job, number));
                }
            }
        } catch (Job.Failure failure) {
            result = failure.error.equals("interrupted") ? failure.error : "exhausted";
            throw failure;
        } finally {
            job.attempt = outer;
            if (most > 0) {
                job.future.log("retry_ended", "retry", name, "result", result);
            }
        }
    }

    private long waitAfter(Job job, long attempt) {
        double factor = backoff.has("base") ? backoff.get("factor").or("2").json().getAsDouble() : 1;
        long wait = (long) Math.min(job.take(cap), job.take(base) * Math.pow(factor, attempt - 1));
        Node jitter = backoff.get("jitter");
        long least = jitter.is("full") ? 0 : jitter.is("equal") ? wait / 2 : wait;
        return ThreadLocalRandom.current().nextLong(least, wait + job.take(added) + 1);
    }
}
