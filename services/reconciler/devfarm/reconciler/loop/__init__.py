"""The control loop: takes each run that this reconciler holds from step to step."""
