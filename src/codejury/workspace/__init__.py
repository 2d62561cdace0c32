"""Git, patches, child processes, the sandbox and the test gate."""
