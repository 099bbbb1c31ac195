package opfuse.driver;

import java.io.File;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import opfuse.fixtures.Fixture;
import org.nd4j.autodiff.functions.DifferentialFunction;
import org.nd4j.autodiff.samediff.SameDiff;
import org.nd4j.autodiff.samediff.serde.FlatBuffersMapper;
import org.nd4j.graph.OpType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.api.ops.Op;
import org.nd4j.shade.jackson.databind.JsonNode;

/** Saves a fixture and reports what the graph in memory gives, as ND4J's reader has faults. */
final class FixtureWriter {
  private static final int TRAINING_BATCHES = 3;

  private FixtureWriter() {}

  static Object names() {
    return new TreeSet<>(Fixture.recipes().keySet());
  }

  static Object write(JsonNode request) {
    Fixture fixture = new Fixture();
    Fixture.recipes().get(request.get("name").asText()).accept(fixture);
    SameDiff graph = fixture.sd;
    if (fixture.earlierSteps > 0) {
      graph.fit(new Batches(graph, draw(fixture, fixture.earlierSteps)), 1);
    }
    File file = new File(request.get("save_to").asText());
    graph.save(file, fixture.savesUpdaterState);
    if (!fixture.savesUpdaterState) {
      graph = SameDiff.load(file, true); // The only way to make it forget that state.
    }

    Map<String, INDArray> feeds = fixture.drawFeeds();
    Map<String, Object> report = new LinkedHashMap<>();
    report.put("ops", opsByKind(graph));
    report.put("inputs", ArrayCodec.encodeAll(feeds));
    report.put("expected", ArrayCodec.encodeAll(graph.output(feeds, fixture.outputs)));
    if (graph.getTrainingConfig() != null) {
      var gradients = graph.calculateGradients(feeds, Graphs.weights(graph).keySet());
      report.put("gradients", ArrayCodec.encodeAll(gradients));
      var batches = draw(fixture, TRAINING_BATCHES);
      report.put("batches", batches.stream().map(ArrayCodec::encodeAll).toList());
      graph.fit(new Batches(graph, batches), 1);
      report.put("trained", ArrayCodec.encodeAll(Graphs.weights(graph)));
    }
    return report;
  }

  private static List<Map<String, INDArray>> draw(Fixture fixture, int count) {
    return Stream.generate(fixture::drawFeeds).limit(count).toList();
  }

  private static Map<String, Set<String>> opsByKind(SameDiff graph) {
    Map<String, Set<String>> ops = new LinkedHashMap<>();
    List.of("declarable", "legacy", "logic").forEach(kind -> ops.put(kind, new TreeSet<>()));
    for (DifferentialFunction op : graph.ops()) {
      if (op.opType() == Op.Type.CUSTOM) {
        ops.get("declarable").add(op.opName());
      } else if (op.opType() == Op.Type.LOGIC) {
        ops.get("logic").add(op.opName());
      } else {
        String family = OpType.name(FlatBuffersMapper.getFlatOpType(op.opType()));
        ops.get("legacy").add(op.opName() + " (" + family + " " + op.opNum() + ")");
      }
    }
    return ops;
  }
}
