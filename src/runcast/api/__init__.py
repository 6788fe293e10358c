"""What each command does, as functions. Only the names that `runcast` itself exports are public."""
