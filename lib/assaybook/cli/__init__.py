"""The `assaybook` command: options and dispatch. It imports no method, so it starts at once."""
