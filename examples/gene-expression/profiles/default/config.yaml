logger: runcast    # tells runcast which runs belong to one execution
scheduler: greedy  # the default solver takes longer to choose a job than these take to run
