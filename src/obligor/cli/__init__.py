"""The command line: arguments, progress and messages. Commands import their work when run."""
