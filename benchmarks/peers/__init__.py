"""Other predictors, behind the command line that the scorer drives. See __main__.py."""
