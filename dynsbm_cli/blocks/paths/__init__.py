"""What a grouping does over time: sizes, flows, ties between groups, and their rates."""
