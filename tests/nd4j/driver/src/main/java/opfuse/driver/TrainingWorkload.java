package opfuse.driver;

import java.util.Collections;
import java.util.Map;
import org.nd4j.autodiff.samediff.SameDiff;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.shade.jackson.databind.JsonNode;

/** One training step. A sample is a single `fit`, so its steps share a session and its arrays. */
final class TrainingWorkload implements Workload {
  private final SameDiff graph;
  private final Map<String, INDArray> batch;

  TrainingWorkload(JsonNode request) {
    graph = Graphs.load(request);
    batch = ArrayCodec.decodeAll(request.get("feeds"));
  }

  @Override
  public void run(int calls) {
    graph.fit(new Batches(graph, Collections.nCopies(calls, batch)), 1);
  }

  @Override
  public Object result() {
    return ArrayCodec.encodeAll(Graphs.weights(graph));
  }
}
