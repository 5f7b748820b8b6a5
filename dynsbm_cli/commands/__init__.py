"""One short file per subcommand: options, read, one model call, write."""
