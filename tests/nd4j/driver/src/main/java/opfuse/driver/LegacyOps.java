package opfuse.driver;

import java.util.List;
import java.util.Set;
import org.nd4j.autodiff.samediff.SDVariable;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.api.ops.BaseBroadcastBoolOp;
import org.nd4j.linalg.api.ops.BaseBroadcastOp;
import org.nd4j.linalg.api.ops.BaseIndexAccumulation;
import org.nd4j.linalg.api.ops.BaseOp;
import org.nd4j.linalg.api.ops.BaseReduceBoolOp;
import org.nd4j.linalg.api.ops.BaseReduceFloatOp;
import org.nd4j.linalg.api.ops.BaseReduceLongOp;
import org.nd4j.linalg.api.ops.BaseReduceSameOp;
import org.nd4j.linalg.api.ops.BaseScalarBoolOp;
import org.nd4j.linalg.api.ops.BaseScalarOp;
import org.nd4j.linalg.api.ops.BaseTransformAnyOp;
import org.nd4j.linalg.api.ops.BaseTransformBoolOp;
import org.nd4j.linalg.api.ops.BaseTransformFloatOp;
import org.nd4j.linalg.api.ops.BaseTransformSameOp;
import org.nd4j.linalg.api.ops.BaseTransformStrictOp;
import org.nd4j.linalg.api.ops.Op;
import org.nd4j.linalg.api.ops.ReduceOp;
import org.nd4j.linalg.api.ops.ScalarOp;
import org.nd4j.linalg.api.ops.impl.reduce3.BaseReduce3Op;
import org.nd4j.linalg.api.ops.impl.summarystats.Variance;
import org.nd4j.linalg.api.ops.random.BaseRandomOp;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.shade.jackson.databind.JsonNode;

/**
 * Calls a legacy op by family and number. Each family's own base class is subclassed, so the call
 * meets ND4J's ordinary checks even where the number has no Java class.
 */
final class LegacyOps {
  private static final int ALL = 1;
  // Gaussian, binomial, log-normal and truncated normal exist only as kernels of three arrays.
  private static final Set<Integer> THREE_ARRAY_RANDOM = Set.of(6, 8, 9, 10, 11);

  private final String family;
  private final int number;
  private final String label;
  private final INDArray x;
  private final INDArray y;
  private final INDArray z;
  private final int[] dimensions;
  private final boolean keepDims;
  private final boolean allDistances;
  private final boolean biasCorrected;

  private LegacyOps(JsonNode call, INDArray x, INDArray y, INDArray z) {
    family = call.get("family").asText();
    number = call.get("number").asInt();
    label = family + " " + number;
    dimensions = Json.ints(call.path("dimensions"));
    keepDims = call.path("keepdims").asBoolean();
    allDistances = call.path("all_distances").asBoolean();
    biasCorrected = call.path("bias_corrected").asBoolean(true);
    this.x = x;
    this.y = y;
    this.z = z == null ? newOutput() : z;
  }

  static Object execute(JsonNode request) {
    Op op =
        build(
            request,
            ArrayCodec.decode(request.path("x")),
            ArrayCodec.decode(request.path("y")),
            ArrayCodec.decode(request.path("z")));
    return ArrayCodec.encode(run(op));
  }

  static Op build(JsonNode call, INDArray x, INDArray y, INDArray z) {
    BaseOp op = new LegacyOps(call, x, y, z).create();
    if (!call.path("extra").isEmpty()) {
      op.setExtraArgs(Json.list(call.get("extra"), JsonNode::numberValue).toArray());
    }
    return op;
  }

  static INDArray run(Op op) {
    // Only this overload returns the copy that a reduction over an axis of length 1 makes.
    return op instanceof ReduceOp reduction ? Nd4j.getExecutioner().exec(reduction) : Nd4j.exec(op);
  }

  /** An output for the families whose callers must bring one, or null to let ND4J allocate it. */
  private INDArray newOutput() {
    return switch (family) {
      case "scalar", "broadcast", "random" -> x == null ? null : x.ulike();
      case "scalar_bool", "broadcast_bool" -> Nd4j.create(DataType.BOOL, x.shape());
      default -> null;
    };
  }

  private BaseOp create() {
    return switch (family) {
      case "scalar" -> withScalars(scalar());
      case "scalar_bool" -> withScalars(scalarBool());
      case "transform_same" -> transformSame();
      case "transform_float" -> transformFloat();
      case "transform_strict" -> transformStrict();
      case "transform_any", "pairwise_transform" -> transformAnyOrPairwise();
      case "transform_bool", "pairwise_bool" -> transformOrPairwiseBool();
      case "broadcast" -> broadcast();
      case "broadcast_bool" -> broadcastBool();
      case "reduce_same" -> reduceSame();
      case "reduce_float" -> reduceFloat();
      case "reduce_long" -> reduceLong();
      case "reduce_bool" -> reduceBool();
      case "reduce3" -> reduce3();
      case "index_reduce" -> indexReduce();
      case "summary_stats" -> summaryStats();
      case "random" -> random();
      default -> throw new IllegalArgumentException("Java has no way to call family " + family);
    };
  }

  private <T extends BaseOp & ScalarOp> T withScalars(T op) {
    if (dimensions.length > 0) {
      op.setDimension(dimensions);
    } else {
      // As the Java constructors do with their Number.
      op.setY(null);
      op.setScalar(y.castTo(x.dataType()));
    }
    return op;
  }

  private static UnsupportedOperationException noGradient() {
    return new UnsupportedOperationException("An op called by number is never part of a graph");
  }

  private BaseScalarOp scalar() {
    return new BaseScalarOp(x, y, z, 0) {
      @Override public int opNum() { return number; }
      @Override public String opName() { return label; }
      @Override public List<SDVariable> doDiff(List<SDVariable> g) { throw noGradient(); }
    };
  }

  private BaseScalarBoolOp scalarBool() {
    return new BaseScalarBoolOp(x, y, z, 0) {
      @Override public int opNum() { return number; }
      @Override public String opName() { return label; }
      @Override public List<SDVariable> doDiff(List<SDVariable> g) { throw noGradient(); }
    };
  }

  private BaseTransformSameOp transformSame() {
    return new BaseTransformSameOp(x, z) {
      @Override public int opNum() { return number; }
      @Override public String opName() { return label; }
      @Override public List<SDVariable> doDiff(List<SDVariable> g) { throw noGradient(); }
    };
  }

  private BaseTransformFloatOp transformFloat() {
    return new BaseTransformFloatOp(x, z) {
      @Override public int opNum() { return number; }
      @Override public String opName() { return label; }
      @Override public List<SDVariable> doDiff(List<SDVariable> g) { throw noGradient(); }
    };
  }

  private BaseTransformStrictOp transformStrict() {
    return new BaseTransformStrictOp(x, z) {
      @Override public int opNum() { return number; }
      @Override public String opName() { return label; }
      @Override public List<SDVariable> doDiff(List<SDVariable> g) { throw noGradient(); }
    };
  }

  private BaseTransformAnyOp transformAnyOrPairwise() {
    return new BaseTransformAnyOp(x, y, z) {
      @Override public int opNum() { return number; }
      @Override public String opName() { return label; }
      @Override public List<SDVariable> doDiff(List<SDVariable> g) { throw noGradient(); }
    };
  }

  private BaseTransformBoolOp transformOrPairwiseBool() {
    return new BaseTransformBoolOp(x, y, z) {
      @Override public int opNum() { return number; }
      @Override public String opName() { return label; }
      @Override public List<SDVariable> doDiff(List<SDVariable> g) { throw noGradient(); }
      @Override public Type getOpType() {
        return y == null ? Type.TRANSFORM_BOOL : Type.PAIRWISE_BOOL;
      }
    };
  }

  private BaseBroadcastOp broadcast() {
    return new BaseBroadcastOp(x, y, z, dimensions) {
      @Override public int opNum() { return number; }
      @Override public String opName() { return label; }
      @Override public List<SDVariable> doDiff(List<SDVariable> g) { throw noGradient(); }
    };
  }

  private BaseBroadcastBoolOp broadcastBool() {
    return new BaseBroadcastBoolOp(x, y, z, dimensions) {
      @Override public int opNum() { return number; }
      @Override public String opName() { return label; }
      @Override public List<SDVariable> doDiff(List<SDVariable> g) { throw noGradient(); }
    };
  }

  private BaseReduceSameOp reduceSame() {
    return new BaseReduceSameOp(x, null, z, keepDims, dimensions) {
      @Override public int opNum() { return number; }
      @Override public String opName() { return label; }
      @Override public List<SDVariable> doDiff(List<SDVariable> g) { throw noGradient(); }
    };
  }

  private BaseReduceFloatOp reduceFloat() {
    return new BaseReduceFloatOp(x, null, z, keepDims, dimensions) {
      @Override public int opNum() { return number; }
      @Override public String opName() { return label; }
      @Override public List<SDVariable> doDiff(List<SDVariable> g) { throw noGradient(); }
    };
  }

  private BaseReduceLongOp reduceLong() {
    return new BaseReduceLongOp(x, null, z, keepDims, dimensions) {
      @Override public int opNum() { return number; }
      @Override public String opName() { return label; }
      @Override public List<SDVariable> doDiff(List<SDVariable> g) { throw noGradient(); }
    };
  }

  private BaseReduceBoolOp reduceBool() {
    return new BaseReduceBoolOp(x, null, z, keepDims, dimensions) {
      @Override public int opNum() { return number; }
      @Override public String opName() { return label; }
      @Override public List<SDVariable> doDiff(List<SDVariable> g) { throw noGradient(); }
      @Override public boolean emptyValue() { return number == ALL; }
    };
  }

  private BaseReduce3Op reduce3() {
    return new BaseReduce3Op(x, y, z, keepDims, allDistances, dimensions) {
      @Override public int opNum() { return number; }
      @Override public String opName() { return label; }
      @Override public List<SDVariable> doDiff(List<SDVariable> g) { throw noGradient(); }
    };
  }

  private BaseIndexAccumulation indexReduce() {
    return new BaseIndexAccumulation(x, z, dimensions) {
      @Override public int opNum() { return number; }
      @Override public String opName() { return label; }
      @Override public List<SDVariable> doDiff(List<SDVariable> g) { throw noGradient(); }
      { setKeepDims(LegacyOps.this.keepDims); }
    };
  }

  private Variance summaryStats() {
    return new Variance(x, z, biasCorrected, keepDims, dimensions) {
      @Override public int opNum() { return number; }
      @Override public String opName() { return label; }
      @Override public List<SDVariable> doDiff(List<SDVariable> g) { throw noGradient(); }
    };
  }

  private BaseRandomOp random() {
    return new BaseRandomOp(x, y, z) {
      @Override public int opNum() { return number; }
      @Override public String opName() { return label; }
      @Override public List<SDVariable> doDiff(List<SDVariable> g) { throw noGradient(); }
      @Override public boolean isTripleArgRngOp() { return THREE_ARRAY_RANDOM.contains(number); }
    };
  }
}
