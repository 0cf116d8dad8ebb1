"""Plan, run and resume any function of one input over many."""
