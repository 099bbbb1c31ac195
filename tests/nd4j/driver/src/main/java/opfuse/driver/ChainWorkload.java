package opfuse.driver;

import java.util.ArrayList;
import java.util.List;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.api.ops.DynamicCustomOp;
import org.nd4j.linalg.api.ops.Op;
import org.nd4j.linalg.api.ops.OpContext;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.shade.jackson.databind.JsonNode;

/**
 * Ops that each read the one before, as a careful ND4J user would write them: op objects, contexts
 * and outputs are made once, and each step overwrites its input wherever that is allowed.
 */
final class ChainWorkload implements Workload {
  private record Step(Runnable call, List<INDArray> outputs) {}

  private final INDArray original;
  private final INDArray input;
  private final boolean inPlace;
  private final List<Step> steps = new ArrayList<>();

  ChainWorkload(JsonNode request) {
    original = ArrayCodec.decode(request.get("x"));
    inPlace = request.get("in_place").asBoolean();
    input = inPlace ? copy(original) : original;
    INDArray current = input;
    for (JsonNode call : request.get("steps")) {
      Step step = bind(call, current, List.of());
      if ((inPlace || current != input) && canOverwrite(call, current, step.outputs())) {
        step = bind(call, current, List.of(current));
      }
      steps.add(step);
      current = step.outputs().get(0);
    }
  }

  @Override
  public void run(int calls) {
    for (int i = 0; i < calls; i++) {
      for (Step step : steps) {
        step.call().run();
      }
    }
  }

  @Override
  public Object result() {
    return ArrayCodec.encodeAll(steps.get(steps.size() - 1).outputs());
  }

  @Override
  public void rewind() {
    if (inPlace) {
      input.assign(original);
    }
  }

  /** ND4J never checks for overlap, so the only test is whether the answer survives it. */
  private static boolean canOverwrite(JsonNode call, INDArray x, List<INDArray> wanted) {
    INDArray z = wanted.get(0);
    if (wanted.size() > 1 || z.dataType() != x.dataType() || !z.equalShapes(x)) {
      return false;
    }
    INDArray trial = copy(x);
    bind(call, trial, List.of(trial));
    return trial.equals(z);
  }

  /** Makes a step and runs it once, which allocates its outputs if none are given. */
  private static Step bind(JsonNode call, INDArray x, List<INDArray> outputs) {
    return call.has("family") ? bindLegacy(call, x, outputs) : bindDeclarable(call, x, outputs);
  }

  private static Step bindLegacy(JsonNode call, INDArray x, List<INDArray> outputs) {
    INDArray z = outputs.isEmpty() ? null : outputs.get(0);
    INDArray y = ArrayCodec.decode(call.path("y"));
    INDArray result = LegacyOps.run(LegacyOps.build(call, x, y, z));
    Op op = LegacyOps.build(call, x, y, result);
    return new Step(() -> LegacyOps.run(op), List.of(result));
  }

  private static Step bindDeclarable(JsonNode call, INDArray x, List<INDArray> outputs) {
    List<INDArray> inputs = Json.list(call.get("operands"), ArrayCodec::decode);
    if (x != null) {
      inputs.add(0, x);
    }
    DynamicCustomOp op = DeclarableOps.build(call, inputs, outputs);
    List<INDArray> results = List.of(Nd4j.exec(op));
    OpContext context = Nd4j.getExecutioner().buildContext();
    context.setInputArrays(inputs);
    context.setOutputArrays(results);
    context.setIArguments(op.iArgs());
    context.setTArguments(op.tArgs());
    context.setBArguments(op.bArgs());
    context.setDArguments(op.dArgs());
    context.shapeFunctionOverride(true);
    return new Step(() -> Nd4j.exec(op, context), results);
  }

  private static INDArray copy(INDArray array) {
    return array.dup(array.ordering());
  }
}
