package opfuse.driver;

import java.io.File;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.nd4j.autodiff.samediff.SDVariable;
import org.nd4j.autodiff.samediff.SameDiff;
import org.nd4j.autodiff.samediff.VariableType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.shade.jackson.databind.JsonNode;

/** Runs, differentiates and trains saved graphs. Each request loads its file afresh. */
final class Graphs {
  private Graphs() {}

  static Object run(JsonNode request) {
    var feeds = ArrayCodec.decodeAll(request.get("feeds"));
    return ArrayCodec.encodeAll(load(request).output(feeds, Json.strings(request.get("outputs"))));
  }

  static Object gradients(JsonNode request) {
    SameDiff graph = load(request);
    var feeds = ArrayCodec.decodeAll(request.get("feeds"));
    return ArrayCodec.encodeAll(graph.calculateGradients(feeds, weights(graph).keySet()));
  }

  static Object train(JsonNode request) {
    SameDiff graph = load(request);
    List<Map<String, INDArray>> feeds = Json.list(request.get("batches"), ArrayCodec::decodeAll);
    graph.fit(new Batches(graph, feeds), request.get("epochs").asInt());
    if (request.hasNonNull("save_to")) {
      graph.save(new File(request.get("save_to").asText()), true);
    }
    return ArrayCodec.encodeAll(weights(graph));
  }

  static SameDiff load(JsonNode request) {
    File file = new File(request.get("path").asText());
    return request.path("repair").asBoolean()
        ? RepairingLoader.load(file)
        : SameDiff.load(file, true);
  }

  static Map<String, INDArray> weights(SameDiff graph) {
    Map<String, INDArray> weights = new LinkedHashMap<>();
    for (SDVariable variable : graph.variables()) {
      if (variable.getVariableType() == VariableType.VARIABLE) {
        weights.put(variable.name(), variable.getArr());
      }
    }
    return weights;
  }
}
