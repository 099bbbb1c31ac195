package opfuse.driver;

import java.io.File;
import java.lang.reflect.Field;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.nd4j.autodiff.functions.DifferentialFunction;
import org.nd4j.autodiff.samediff.SameDiff;
import org.nd4j.imports.converters.DifferentialFunctionClassHolder;
import org.nd4j.linalg.api.ops.impl.controlflow.compat.Enter;
import org.nd4j.linalg.api.ops.impl.controlflow.compat.Merge;
import org.nd4j.linalg.api.ops.impl.layers.recurrent.LSTMLayer;
import org.nd4j.linalg.api.ops.impl.layers.recurrent.config.LSTMActivations;
import org.nd4j.linalg.api.ops.impl.layers.recurrent.config.LSTMDataFormat;
import org.nd4j.linalg.api.ops.impl.layers.recurrent.config.LSTMDirectionMode;

/**
 * Loads what 1.0.0-M2.1 can run but not read: any graph with an lstmLayer, and its own loops with
 * an invariant. Only loading is changed, so answers and timings are still ND4J's.
 */
final class RepairingLoader {
  private RepairingLoader() {}

  static SameDiff load(File file) {
    Map<Long, Class<?>> classes = opClassesByHash();
    long hash = new LSTMLayer().opHash();
    Class<?> stock = classes.put(hash, LoadableLstmLayer.class);
    try {
      SameDiff graph = SameDiff.load(file, true);
      markLoopInvariants(graph);
      return graph;
    } finally {
      classes.put(hash, stock);
    }
  }

  /** The writer drops this flag. An enter that starts no loop variable must be an invariant. */
  private static void markLoopInvariants(SameDiff graph) {
    Set<String> merged = new HashSet<>();
    for (DifferentialFunction op : graph.ops()) {
      if (op instanceof Merge) {
        merged.addAll(List.of(op.argNames()));
      }
    }
    for (DifferentialFunction op : graph.ops()) {
      if (op instanceof Enter enter && !merged.contains(op.outputVariablesNames()[0])) {
        enter.setConstant(true);
      }
    }
  }

  @SuppressWarnings("unchecked")
  private static Map<Long, Class<?>> opClassesByHash() {
    try {
      Field field = DifferentialFunctionClassHolder.class.getDeclaredField("customOpHashToClass");
      field.setAccessible(true);
      return (Map<Long, Class<?>>) field.get(DifferentialFunctionClassHolder.getInstance());
    } catch (ReflectiveOperationException missing) {
      throw new IllegalStateException("This release keeps its op classes elsewhere", missing);
    }
  }

  public static final class LoadableLstmLayer extends LSTMLayer {
    /** The reader calls this before it has wired the inputs. */
    @Override
    public void configureWithSameDiff(SameDiff graph) {
      if (graph.getInputsForOp(this) != null) {
        super.configureWithSameDiff(graph);
      }
    }

    /** Older files hold these enums as numbers; the integer arguments say the same in all. */
    @Override
    public void setPropertiesForFunction(Map<String, Object> saved) {
      Map<String, Object> properties = new HashMap<>(saved);
      properties.put("lstmdataformat", argumentName(0, LSTMDataFormat.values()));
      properties.put("directionMode", argumentName(1, LSTMDirectionMode.values()));
      properties.put("gateAct", argumentName(2, LSTMActivations.values()));
      properties.put("cellAct", argumentName(3, LSTMActivations.values()));
      properties.put("outAct", argumentName(4, LSTMActivations.values()));
      super.setPropertiesForFunction(properties);
    }

    private String argumentName(int index, Enum<?>[] choices) {
      return choices[getIArgument(index).intValue()].name();
    }
  }
}
