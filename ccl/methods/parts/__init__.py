"""What methods are built from: batches, buffers, optimisers, averaged copies and penalties."""
