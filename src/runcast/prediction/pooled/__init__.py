"""The model of all of a scheduler's jobs, which sees what like jobs did lately."""
