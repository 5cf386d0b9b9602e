"""The ``darkped`` command: one thin module for each of its subcommands."""
