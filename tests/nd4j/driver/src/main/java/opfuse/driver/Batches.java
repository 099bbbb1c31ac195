package opfuse.driver;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.nd4j.autodiff.samediff.SameDiff;
import org.nd4j.autodiff.samediff.TrainingConfig;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.dataset.api.MultiDataSet;
import org.nd4j.linalg.dataset.api.MultiDataSetPreProcessor;
import org.nd4j.linalg.dataset.api.iterator.MultiDataSetIterator;

/** Feeds by placeholder name, presented as the positional data sets that `fit` wants. */
final class Batches implements MultiDataSetIterator {
  private final List<MultiDataSet> batches;
  private int position;

  Batches(SameDiff graph, List<Map<String, INDArray>> feeds) {
    TrainingConfig config =
        Objects.requireNonNull(graph.getTrainingConfig(), "The graph has no training config");
    batches = feeds.stream().map(feed -> dataSet(config, feed)).toList();
  }

  private static MultiDataSet dataSet(TrainingConfig config, Map<String, INDArray> feed) {
    return new org.nd4j.linalg.dataset.MultiDataSet(
        pick(feed, config.getDataSetFeatureMapping()),
        pick(feed, config.getDataSetLabelMapping()),
        pick(feed, config.getDataSetFeatureMaskMapping()),
        pick(feed, config.getDataSetLabelMaskMapping()));
  }

  private static INDArray[] pick(Map<String, INDArray> feed, List<String> names) {
    if (names == null || names.isEmpty()) {
      return null;
    }
    return names.stream().map(feed::get).toArray(INDArray[]::new);
  }

  @Override public boolean hasNext() { return position < batches.size(); }
  @Override public MultiDataSet next() { return batches.get(position++); }
  @Override public void reset() { position = 0; }
  @Override public boolean resetSupported() { return true; }
  @Override public boolean asyncSupported() { return false; }
  @Override public MultiDataSetPreProcessor getPreProcessor() { return null; }

  @Override
  public MultiDataSet next(int size) {
    throw new UnsupportedOperationException("The batches are already cut");
  }

  @Override
  public void setPreProcessor(MultiDataSetPreProcessor preProcessor) {
    throw new UnsupportedOperationException("The batches are fed as given");
  }
}
