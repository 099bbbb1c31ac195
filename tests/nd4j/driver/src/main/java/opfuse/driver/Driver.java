package opfuse.driver;

import java.io.BufferedReader;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.Map;
import java.util.StringJoiner;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.nativeblas.NativeOpsHolder;
import org.nd4j.shade.jackson.databind.JsonNode;

/**
 * Answers one JSON request per line of standard input. Replies go to the pipe named by the first
 * argument, because native code prints to standard output. The second argument is a thread count.
 */
public final class Driver {
  private Driver() {}

  public static void main(String[] args) throws IOException {
    if (args.length > 1) {
      limitThreads(Integer.parseInt(args[1]));
    }
    var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    try (OutputStream replies = new FileOutputStream(args[0])) {
      for (String line = requests.readLine(); line != null; line = requests.readLine()) {
        replies.write(Json.MAPPER.writeValueAsBytes(reply(Json.MAPPER.readTree(line))));
        replies.write('\n');
      }
    }
    // ND4J's own threads would keep the JVM alive.
    Runtime.getRuntime().halt(0);
  }

  private static Object answer(JsonNode request) throws Exception {
    String method = request.get("method").asText();
    return switch (method) {
      case "start" -> Nd4j.getEnvironment().maxMasterThreads();
      case "op_list" -> DeclarableOps.registry(request);
      case "execute" -> DeclarableOps.execute(request);
      case "execute_legacy" -> LegacyOps.execute(request);
      case "run_graph" -> Graphs.run(request);
      case "gradients" -> Graphs.gradients(request);
      case "train_graph" -> Graphs.train(request);
      case "import_tensorflow" -> TensorflowImport.convert(request);
      case "read_array" -> ArrayFiles.read(request);
      case "write_array" -> ArrayFiles.write(request);
      case "fixture_names" -> FixtureWriter.names();
      case "write_fixture" -> FixtureWriter.write(request);
      case "prepare_timer" -> Timers.prepare(request);
      case "sample_timer" -> Timers.sample(request);
      case "release_timer" -> Timers.release(request);
      default -> throw new IllegalArgumentException("Unknown method " + method);
    };
  }

  private static Map<String, Object> reply(JsonNode request) {
    try {
      return Collections.singletonMap("result", answer(request));
    } catch (Throwable refusal) {
      // The native error flag stays set until its message is read, and would fail the next call.
      NativeOpsHolder.getInstance().getDeviceNativeOps().lastErrorMessage();
      return Map.of("refusal", describe(refusal));
    }
  }

  private static String describe(Throwable refusal) {
    StringJoiner causes = new StringJoiner("\ncaused by ");
    for (Throwable cause = refusal; cause != null; cause = cause.getCause()) {
      StackTraceElement[] stack = cause.getStackTrace();
      causes.add(stack.length == 0 ? cause.toString() : cause + " at " + stack[0]);
    }
    return causes.toString();
  }

  private static void limitThreads(int threads) {
    Nd4j.getEnvironment().setMaxThreads(threads);
    Nd4j.getEnvironment().setMaxMasterThreads(threads);
    Nd4j.factory().blas().setMaxThreads(threads);
  }
}
