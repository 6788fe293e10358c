"""Cases on WfFormat instances: past executions predict each task of larger ones."""

import json
from pathlib import Path
from typing import Any

from benchmarks.score.figures import Answer, Result, by_share_of_total
from benchmarks.score.product import Product, predicted_for


def forecast(folder: Path, product: Product) -> Result:
    answers = []
    with product.trial() as trial:
        trial.call("import", *sorted(folder.glob("past/*.json")))
        for path in sorted(folder.glob("next/*.json")):
            instance = json.loads(path.read_text())
            actual = {task["id"]: task["runtimeInSeconds"] for task in instance["workflow"]["execution"]["tasks"]}
            _hide_outcome(instance["workflow"])
            (trial.folder / "next.json").write_text(json.dumps(instance))
            rows = trial.rows_by_id("forecast", trial.folder / "next.json")
            answers += [Answer(seconds, *predicted_for(task, rows)) for task, seconds in actual.items()]
    return by_share_of_total(answers)


def _hide_outcome(workflow: dict[str, Any]) -> None:
    """Leaves each task's command and the sizes of its inputs."""
    specification, execution = workflow["specification"], workflow["execution"]
    inputs = {name for task in specification["tasks"] for name in task["inputFiles"]}
    for file in specification["files"]:
        if file["id"] not in inputs:
            file["sizeInBytes"] = 0
    execution["makespanInSeconds"] = 0
    execution["tasks"] = [
        {"id": task["id"], "runtimeInSeconds": 0, "command": task["command"]} for task in execution["tasks"]
    ]
