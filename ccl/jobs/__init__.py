"""Running work. A `JobQueue` takes, orders, pauses and stops jobs; its back end says where a run trains."""
