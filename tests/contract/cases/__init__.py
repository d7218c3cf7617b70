"""One module to a command. Each holds `CASES`, a list of `Case`."""
