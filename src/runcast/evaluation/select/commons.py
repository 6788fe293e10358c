"""The model commons: every regressor on every training set, with its adjusted twin and its validation scores."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from runcast.arrays import Floats
from runcast.evaluation.parallel import in_parallel
from runcast.evaluation.select.result import Member, scores
from runcast.models.learner import Sample
from runcast.models.published.recipe import FULL_SCALE_ONLY, TRAINING_SETS, Made, ModelRecipe, split_runs
from runcast.models.published.tuned import REGRESSORS
from runcast.progress import Progress

_ALIKE = 0.01  # of the mean time


class Commons(NamedTuple):
    """It is stored, so that another policy can choose from it without training again."""

    fingerprint: str
    members: tuple[Member, ...]
    models: Mapping[str, Made]  # each member that isn't adjusted

    def predict(self, member: Member, x: Floats) -> Floats:
        return member.factor * self.models[member.name.replace("/adjusted", "")].predict(x)


def fingerprint(sample: Sample, seed: int, io_profile: bool) -> str:
    """Of all that the commons depends on."""
    digest = hashlib.blake2b(ascii((seed, io_profile, sample.x.shape)).encode(), digest_size=16)
    for array in (sample.x, sample.y, sample.categorical, sample.full, sample.profile if io_profile else None):
        digest.update(b"" if array is None else array.tobytes())
    return digest.hexdigest()


def build_commons(sample: Sample, seed: int, io_profile: bool, progress: Progress) -> Commons:
    sets = (*TRAINING_SETS, FULL_SCALE_ONLY)
    recipes = [ModelRecipe(regressor, on, io_profile=io_profile) for regressor in REGRESSORS for on in sets]
    fitted = in_parallel([partial(recipe.fit, sample, seed) for recipe in recipes], progress)
    validation = sample.take(split_runs(sample, seed).validation)
    predicted = {(r.regressor, r.training_set): m.predict(validation.x) for r, m in zip(recipes, fitted, strict=True)}
    among_rivals = look_alikes(predicted, TRAINING_SETS, validation.y)
    among_baselines = look_alikes(predicted, [FULL_SCALE_ONLY], validation.y)
    members = []
    for recipe, model in zip(recipes, fitted, strict=True):
        like = (among_baselines if recipe.training_set == FULL_SCALE_ONLY else among_rivals).get(recipe.regressor)
        for adjusted, twin in ((False, model), (True, model.adjusted(validation))):
            name, scored = replace(recipe, adjusted=adjusted).name, scores(twin.predict(validation.x), validation.y)
            members.append(
                Member(
                    name, recipe.regressor, recipe.training_set, adjusted, twin.factor, twin.tuned.setting, scored, like
                )
            )
    models = {recipe.name: model for recipe, model in zip(recipes, fitted, strict=True)}
    return Commons(fingerprint(sample, seed, io_profile), tuple(members), models)


def look_alikes(predicted: Mapping[tuple[str, str], Floats], sets: Sequence[str], actual: Floats) -> dict[str, str]:
    """The regressors that predict as an earlier one does on every training set, each with that one."""
    distinct: list[str] = []
    found = {}
    for regressor in dict.fromkeys(regressor for regressor, _ in predicted):
        for earlier in distinct:
            gaps = (np.abs(predicted[regressor, on] - predicted[earlier, on]).mean() for on in sets)
            if max(gaps) <= _ALIKE * actual.mean():
                found[regressor] = earlier
                break
        else:
            distinct.append(regressor)
    return found
