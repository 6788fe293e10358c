"""How long a job will wait in the queue. `live.py` answers, with numpy alone; `training.py` learns and publishes.

    from runcast.prediction.wait.live import Queue, QueuedJob, Request, load

    model = load(store_folder, cluster)  # never trains; raises UnusableModelError
    queue = Queue([QueuedJob("17", Request("ann", "batch", 8, 3600), eligible=now - 90), ...], now)
    waits = model.if_submitted(queue, [Request("ann", "batch", 4, 600), ...])
    waits = model.remaining(queue, ["17"])  # from now on, for jobs that are pending in `queue`

Give it everyone's jobs, whoever's the store holds: it counts those that its history would have counted. For each job,
`waits.basis` says what the answer rests on, and `waits.distribution` has the wait in seconds, or NaN without an answer.
"""
