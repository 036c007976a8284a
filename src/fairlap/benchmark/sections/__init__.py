"""The parts of a document that every scenario shares: cases, comparisons, the gate and the samples."""
