"""Running work: in threads, in processes or on Ray."""
