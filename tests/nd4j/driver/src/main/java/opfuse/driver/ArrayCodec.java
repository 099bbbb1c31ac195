package opfuse.driver;

import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.bytedeco.javacpp.BytePointer;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.api.shape.Shape;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.shade.jackson.databind.JsonNode;

/**
 * The wire form of an array: dtype, shape, order and raw bytes. ND4J's .npy support would not do,
 * as that format has no bfloat16 and no rank-0 empty array (sent here as a null shape).
 */
final class ArrayCodec {
  private ArrayCodec() {}

  static INDArray decode(JsonNode wire) {
    if (wire.isNull() || wire.isMissingNode()) {
      return null;
    }
    DataType type = DataType.valueOf(wire.get("dtype").asText());
    if (wire.get("shape").isNull()) {
      return Nd4j.empty(type);
    }
    long[] shape = Json.longs(wire.get("shape"));
    if (type == DataType.UTF8) {
      List<String> strings = Json.strings(wire.get("strings"));
      return shape.length == 0 ? Nd4j.scalar(strings.get(0)) : Nd4j.create(strings, shape, 'c');
    }
    INDArray array = Nd4j.createUninitialized(type, shape, wire.get("order").asText().charAt(0));
    byte[] bytes = Base64.getDecoder().decode(wire.get("data").asText());
    if (bytes.length > 0) {
      memory(array, bytes.length).put(bytes);
    }
    return array;
  }

  static Map<String, Object> encode(INDArray array) {
    if (array == null) {
      return null;
    }
    boolean shapeless = array.isEmpty() && Arrays.stream(array.shape()).noneMatch(n -> n == 0);
    Map<String, Object> wire = new LinkedHashMap<>();
    wire.put("dtype", array.dataType().name());
    wire.put("shape", shapeless ? null : array.shape());
    wire.put("order", String.valueOf(array.ordering()));
    if (array.dataType() == DataType.UTF8) {
      wire.put("strings", strings(array));
    } else {
      wire.put("data", bytes(array));
    }
    return wire;
  }

  static Map<String, INDArray> decodeAll(JsonNode wires) {
    return Json.map(wires, ArrayCodec::decode);
  }

  static Map<String, Object> encodeAll(Map<String, INDArray> arrays) {
    Map<String, Object> wires = new LinkedHashMap<>();
    arrays.forEach((name, array) -> wires.put(name, encode(array)));
    return wires;
  }

  static List<Map<String, Object>> encodeAll(List<INDArray> arrays) {
    return arrays.stream().map(ArrayCodec::encode).toList();
  }

  private static List<String> strings(INDArray array) {
    List<String> strings = new ArrayList<>();
    for (long i = 0; i < array.length(); i++) {
      strings.add(array.getString(i));
    }
    return strings;
  }

  private static byte[] bytes(INDArray array) {
    if (array.isEmpty() || array.length() == 0) {
      return new byte[0];
    }
    boolean dense = !array.isView() && Shape.hasDefaultStridesForShape(array);
    INDArray source = dense ? array : array.dup(array.ordering());
    byte[] bytes = new byte[Math.toIntExact(array.length() * array.dataType().width())];
    memory(source, bytes.length).get(bytes);
    // The collector frees native memory, and the pointer alone does not hold the array.
    Reference.reachabilityFence(source);
    return bytes;
  }

  private static BytePointer memory(INDArray array, int size) {
    return new BytePointer(array.data().addressPointer()).position(0).capacity(size).limit(size);
  }
}
