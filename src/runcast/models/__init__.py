"""Learners: arrays in, arrays out. Fitted models are immutable records of arrays that predict with numpy alone."""
