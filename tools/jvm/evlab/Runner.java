package evlab;

import com.google.gson.JsonParser;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;

/** Runner HEADER LOG [RECORDING]: plays the scenario in a lab log's header on the JDK. */
public final class Runner {
    private static final long STUCK_AFTER_NANOS = 2_000_000_000L;

    /** Loading a class takes longer than the gaps in many a scenario. */
    private static final String WARM_UP = """
        {"seed": 1, "case": "", "scenario": {
         "resources": {"p": {"type": "executor", "threads": 1, "queue": 1, "on_full": "caller_runs"},
                       "q": {"type": "executor", "threads": 1, "queue": 0},
                       "s": {"type": "semaphore", "permits": 1}, "g": {"type": "gate"}},
         "tasks": {"a": [{"fork": "b", "count": 2}, {"settle": true}, {"open": "g"}, {"join": "any"},
                         {"retry": "r", "backoff": "1ms", "do": [
                           {"call": "b", "on": "q", "timeout": "1ms", "on_timeout": "interrupt"}]}],
                   "b": [{"hold": "s", "do": [{"await": "g"}, {"sleep": "2ms"}]}]},
         "load": [{"task": "a", "on": "p", "count": 4}], "until": "2s"}}""";

    public static void main(String[] arguments) throws IOException, InterruptedException {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> crash(error));
        Path log = Path.of(arguments[1]);
        Path recording = arguments.length > 2 ? Path.of(arguments[2]) : null;
        try (var lines = Files.newBufferedReader(Path.of(arguments[0]))) {
            play(WARM_UP, log, recording);
            play(lines.readLine(), log, recording);
        } catch (Node.Unplayable refusal) {
            System.err.println(refusal.getMessage());
            System.exit(2);
        }
        // Deadlocked workers would keep the JVM alive.
        System.exit(0);
    }

    static void crash(Throwable error) {
        error.printStackTrace();
        Runtime.getRuntime().halt(70);
    }

    private static void play(String headerLine, Path log, Path recording)
            throws IOException, InterruptedException {
        var header = JsonParser.parseString(headerLine).getAsJsonObject();
        Node scenario = new Node(header.get("scenario"), "", header.get("seed").getAsLong());
        scenario.refuseKeys("services", "inject", "zones");
        Recorder recorder = new Recorder(log);
        Stage stage = new Stage(scenario, recorder);
        List<Source> sources = new ArrayList<>();
        for (Node keys : scenario.get("load").items()) {
            sources.add(new Source(stage, keys, sources.size()));
        }
        Map<String, Object> threadTypes = new TreeMap<>(Map.of("*", "virtual"));
        stage.pools.keySet().forEach(pool -> threadTypes.put(pool, "platform"));
        recorder.describe(Map.of("format", 4, "clock", "real", "case", header.get("case"), "seed", header.get("seed"),
            "scenario", scenario.json()), threadTypes);
        var flight = recording == null ? null : Flight.start(recording, recorder);
        stage.startNanos = System.nanoTime();
        sources.forEach(Source::start);
        recorder.end(watch(stage, scenario));
        if (flight != null) {
            flight.stop();
        }
        stage.shutDown();
    }

    /** Returns the status with which the run ends. */
    private static String watch(Stage stage, Node scenario) throws InterruptedException {
        long until = scenario.get("until").or("forever").plain();
        long wall = scenario.get("limits").get("wall").or("25s").plain();
        long events = 0, lastMoved = 0;
        while (stage.now() < Math.min(until, wall)) {
            Thread.sleep(2);
            if (stage.threads.isEmpty() && stage.recorder.liveTasks() == 0) {
                return "quiescent";
            }
            if (events != stage.recorder.events() || !stage.allOthersAre(Thread.State.WAITING)) {
                events = stage.recorder.events();
                lastMoved = stage.now();
            } else if (stage.now() - lastMoved > STUCK_AFTER_NANOS) {
                return "stuck";
            }
        }
        return until <= wall ? "horizon" : "watchdog";
    }
}
