package opfuse.driver;

import java.io.File;
import java.io.IOException;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.shade.jackson.databind.JsonNode;

/** Files that hold one array in the format of `Nd4j.write`. */
final class ArrayFiles {
  private ArrayFiles() {}

  static Object read(JsonNode request) throws IOException {
    return ArrayCodec.encode(Nd4j.readBinary(new File(request.get("path").asText())));
  }

  static Object write(JsonNode request) throws IOException {
    File file = new File(request.get("path").asText());
    Nd4j.saveBinary(ArrayCodec.decode(request.get("array")), file);
    return null;
  }
}
