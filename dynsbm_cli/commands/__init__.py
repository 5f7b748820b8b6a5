"""The command line, whose options and help are read off the functions of `api/`."""
