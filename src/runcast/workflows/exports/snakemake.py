"""A Snakemake profile: `set-resources` as formulas in input size and attempt."""

import re
from collections.abc import Iterator, Mapping

from runcast.engines import SNAKEMAKE
from runcast.workflows.exports.amounts import Amount, Amounts, heading

_NEEDS_ESCAPE = re.compile(r'[^ -~]|["\\]')


def can_be_set(task: str) -> bool:
    """Snakemake splits these settings at the first colon, takes a leading dash as a flag, and would refuse them all."""
    return ":" not in task and not task.startswith("-")


def profile(tasks: Mapping[str, Amounts], risk: float) -> str:
    """The text of a profile's config.yaml."""
    lines = [f"# {heading(risk)}", "# runtime is in minutes. A retry asks for more of both resources.", "retries: 2"]
    usable = {task: amounts for task, amounts in tasks.items() if can_be_set(task)}
    if usable:
        lines += ["set-resources:", *_rules(usable)]
    if others := {task: amounts for task, amounts in tasks.items() if task not in usable}:
        lines += ["# Snakemake can't set resources by these names, and skips this part. Copy each formula to its rule."]
        lines += ["not-set:", *_rules(others)]
    return "\n".join(lines) + "\n"


def _rules(tasks: Mapping[str, Amounts]) -> Iterator[str]:
    for task, amounts in tasks.items():
        yield f"  {_quoted(task)}:"
        for resource, amount in amounts.items():
            yield f"    # {amount.comment}"
            yield f'    {SNAKEMAKE.directives[resource].name}: "{_expression(amount)}"'


def _expression(amount: Amount) -> str:
    first = f"max({amount.floor}, 1 + int({amount.expression('input.size_mb')}))" if amount.formula else amount.count()
    return f"attempt * {first}" if amount.ceiling is None else f"min({amount.ceiling}, attempt * {first})"


def _quoted(text: str) -> str:
    """A double-quoted YAML scalar. JSON's surrogate pairs wouldn't read back."""

    def escaped(match: re.Match[str]) -> str:
        return (
            f"\\{match[0]}" if match[0] in '"\\' else match[0] if match[0].isprintable() else f"\\U{ord(match[0]):08x}"
        )

    return f'"{_NEEDS_ESCAPE.sub(escaped, text)}"'
