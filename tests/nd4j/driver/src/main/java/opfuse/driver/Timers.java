package opfuse.driver;

import java.util.HashMap;
import java.util.Map;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.linalg.profiler.ProfilerConfig;
import org.nd4j.shade.jackson.databind.JsonNode;

/** Holds prepared workloads by name and times them, away from the pipe and the JSON. */
final class Timers {
  private record Timer(Workload workload, boolean panic) {
    double seconds(int calls) {
      workload.rewind();
      setPanic(panic);
      try {
        long start = System.nanoTime();
        workload.run(calls);
        return (System.nanoTime() - start) * 1e-9;
      } finally {
        setPanic(false);
      }
    }
  }

  private static final Map<String, Timer> TIMERS = new HashMap<>();

  private Timers() {}

  /** Returns the result of the first call, before repetition has changed any state. */
  static Object prepare(JsonNode request) {
    String kind = request.get("kind").asText();
    Workload workload =
        switch (kind) {
          case "chain" -> new ChainWorkload(request);
          case "inference" -> new InferenceWorkload(request);
          case "training" -> new TrainingWorkload(request);
          default -> throw new IllegalArgumentException("Unknown workload " + kind);
        };
    Timer timer = new Timer(workload, request.get("panic").asBoolean());
    timer.seconds(1);
    TIMERS.put(request.get("timer").asText(), timer);
    return workload.result();
  }

  static Object sample(JsonNode request) {
    Timer timer = TIMERS.get(request.get("timer").asText());
    if (timer == null) {
      throw new IllegalStateException("The timer was closed, or its JVM has ended");
    }
    return timer.seconds(request.get("calls").asInt());
  }

  static Object release(JsonNode request) {
    TIMERS.remove(request.get("timer").asText());
    System.gc(); // Native memory goes only when its Java owner is collected.
    return null;
  }

  private static void setPanic(boolean on) {
    Nd4j.getExecutioner()
        .setProfilingConfig(ProfilerConfig.builder().checkForNAN(on).checkForINF(on).build());
  }
}
