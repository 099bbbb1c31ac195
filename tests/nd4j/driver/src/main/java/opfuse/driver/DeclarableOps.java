package opfuse.driver;

import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.api.ops.DynamicCustomOp;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.shade.jackson.databind.JsonNode;

/** Calls libnd4j's declarable ops by name, with no Java op class adding arguments of its own. */
final class DeclarableOps {
  private DeclarableOps() {}

  static Object execute(JsonNode request) {
    DynamicCustomOp op =
        build(
            request,
            Json.list(request.path("inputs"), ArrayCodec::decode),
            Json.list(request.path("outputs"), ArrayCodec::decode));
    return ArrayCodec.encodeAll(List.of(Nd4j.exec(op)));
  }

  static DynamicCustomOp build(JsonNode call, List<INDArray> inputs, List<INDArray> outputs) {
    DynamicCustomOp op = DynamicCustomOp.builder(call.get("name").asText()).build();
    inputs.forEach(op::addInputArgument);
    outputs.forEach(op::addOutputArgument);
    op.addIArgument(Json.longs(call.path("iargs")));
    call.path("targs").forEach(value -> op.addTArgument(value.asDouble()));
    call.path("bargs").forEach(value -> op.addBArgument(value.asBoolean()));
    call.path("dargs").forEach(value -> op.addDArgument(DataType.valueOf(value.asText())));
    call.path("sargs").forEach(value -> op.addSArgument(value.asText()));
    return op;
  }

  static Object registry(JsonNode request) {
    Map<String, Object> descriptors = new TreeMap<>();
    Nd4j.getExecutioner()
        .getCustomOperations()
        .forEach(
            (name, descriptor) ->
                descriptors.put(
                    name,
                    Map.of(
                        "hash", descriptor.getHash(),
                        "num_inputs", descriptor.getNumInputs(),
                        "num_outputs", descriptor.getNumOutputs(),
                        "inplace", descriptor.isAllowsInplace(),
                        "num_targs", descriptor.getNumTArgs(),
                        "num_iargs", descriptor.getNumIArgs())));
    return descriptors;
  }
}
