"""One module for each command: its public function and its result."""
