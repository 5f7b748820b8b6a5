"""Node ids, the timeline, shards and where they are kept."""
