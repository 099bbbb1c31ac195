package opfuse.driver;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.nd4j.shade.jackson.core.JsonParser;
import org.nd4j.shade.jackson.databind.JsonNode;
import org.nd4j.shade.jackson.databind.ObjectMapper;

/** Reads the plain fields of a request. A missing or null list reads as an empty one. */
final class Json {
  static final ObjectMapper MAPPER =
      new ObjectMapper().enable(JsonParser.Feature.ALLOW_NON_NUMERIC_NUMBERS);

  private Json() {}

  static <T> List<T> list(JsonNode items, Function<JsonNode, T> read) {
    List<T> values = new ArrayList<>();
    items.forEach(item -> values.add(read.apply(item)));
    return values;
  }

  static <T> Map<String, T> map(JsonNode fields, Function<JsonNode, T> read) {
    Map<String, T> values = new LinkedHashMap<>();
    fields.fieldNames().forEachRemaining(name -> values.put(name, read.apply(fields.get(name))));
    return values;
  }

  static List<String> strings(JsonNode items) {
    return list(items, JsonNode::asText);
  }

  static int[] ints(JsonNode items) {
    return list(items, JsonNode::asInt).stream().mapToInt(Integer::intValue).toArray();
  }

  static long[] longs(JsonNode items) {
    return list(items, JsonNode::asLong).stream().mapToLong(Long::longValue).toArray();
  }
}
