package opfuse.driver;

import java.io.File;
import org.nd4j.autodiff.samediff.SameDiff;
import org.nd4j.imports.graphmapper.tf.TFGraphMapper;
import org.nd4j.samediff.frameworkimport.tensorflow.importer.TensorflowFrameworkImporter;
import org.nd4j.shade.jackson.databind.JsonNode;

/** Converts a frozen TensorFlow graph with either of the release's two importers. */
final class TensorflowImport {
  // Made on first use, as it spends seconds loading its mapping rules.
  private static TensorflowFrameworkImporter framework;

  private TensorflowImport() {}

  static Object convert(JsonNode request) {
    String path = request.get("path").asText();
    String importer = request.get("importer").asText();
    SameDiff graph =
        switch (importer) {
          case "graph_mapper" -> TFGraphMapper.importGraph(new File(path));
          case "framework" ->
              framework().runImport(path, ArrayCodec.decodeAll(request.get("feeds")), false);
          default -> throw new IllegalArgumentException("Unknown importer " + importer);
        };
    graph.save(new File(request.get("save_to").asText()), false);
    return null;
  }

  private static TensorflowFrameworkImporter framework() {
    if (framework == null) {
      framework = new TensorflowFrameworkImporter();
    }
    return framework;
  }
}
