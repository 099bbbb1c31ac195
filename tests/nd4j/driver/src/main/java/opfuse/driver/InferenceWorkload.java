package opfuse.driver;

import java.util.Map;
import org.nd4j.autodiff.samediff.SameDiff;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.shade.jackson.databind.JsonNode;

/** One forward pass. SameDiff keeps its session and recycles its own arrays between calls. */
final class InferenceWorkload implements Workload {
  private final SameDiff graph;
  private final Map<String, INDArray> feeds;
  private final String[] outputs;
  private Map<String, INDArray> results;

  InferenceWorkload(JsonNode request) {
    graph = Graphs.load(request);
    feeds = ArrayCodec.decodeAll(request.get("feeds"));
    outputs = Json.strings(request.get("outputs")).toArray(String[]::new);
  }

  @Override
  public void run(int calls) {
    for (int i = 0; i < calls; i++) {
      results = graph.output(feeds, outputs);
    }
  }

  @Override
  public Object result() {
    return ArrayCodec.encodeAll(results);
  }
}
