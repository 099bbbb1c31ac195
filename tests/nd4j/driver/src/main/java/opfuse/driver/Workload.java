package opfuse.driver;

/** Work that is prepared once and then timed many times. */
interface Workload {
  void run(int calls);

  /** What the latest call produced, in wire form. */
  Object result();

  /** Restores whatever the calls overwrite. Never timed. */
  default void rewind() {}
}
