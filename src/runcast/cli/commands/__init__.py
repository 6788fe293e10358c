"""A file for each command, which defines `command`. Import heavy modules inside it, to keep start-up quick."""
