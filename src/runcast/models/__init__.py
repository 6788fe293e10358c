"""Learners: arrays in, arrays out. Fitted models are frozen dataclasses of arrays that predict with numpy alone."""
