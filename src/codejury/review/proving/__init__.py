"""Running the code: the project's own tests, and tests written to prove a finding."""
