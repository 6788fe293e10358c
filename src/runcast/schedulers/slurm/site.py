"""What a cluster allows and assumes: its configuration and its partitions."""

import hashlib
import json
import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from runcast.schedulers.slurm import programs
from runcast.schedulers.slurm.request import parse_memory, parse_time
from runcast.store.folder import prepare, write_atomically

FOLDER = "slurm"
"""Where in the store our files about Slurm are."""

_KEPT_FOR_S = 3600.0
_PATIENCE_S = 20.0
_DEFAULT_SAMPLING_S = 30.0


@dataclass(frozen=True, kw_only=True)
class Partition:
    """None is no limit, or no default. Memory is in bytes."""

    name: str | None = None
    is_default: bool = False
    default_s: float | None = None
    longest_s: float | None = None
    default_per_cpu: float | None = None
    default_per_node: float | None = None
    most_per_cpu: float | None = None
    most_per_node: float | None = None


@dataclass(frozen=True)
class Site:
    """`sampling_s` is the time between samples of a job's memory; None if none are taken."""

    cluster: str
    sampling_s: float | None
    partitions: tuple[Partition, ...]

    def partition(self, names: str | None) -> Partition | None:
        """The named one or the default. Of several, a nameless one that allows only what all of them do."""
        wanted = (names or "").split(",")
        found = [each for each in self.partitions if (each.name in wanted if names else each.is_default)]
        if len(found) <= 1:
            return next(iter(found), None)
        amounts = [name for name in vars(found[0]) if name not in ("name", "is_default")]
        least = {name: min(filter(None, (getattr(each, name) for each in found)), default=None) for name in amounts}
        return Partition(name=None, is_default=False, **least)


def configuration(cluster: str | None = None) -> dict[str, str]:
    """slurm.conf, as the controller has it."""
    text = _ask(["scontrol", "show", "config"], cluster)
    return dict(re.findall(r"^(\w+) *= (.*?) *$", text, re.MULTILINE))


def describe(cluster: str | None = None) -> Site:
    """Ask the controller of this cluster, or of another."""
    partitions = _ask(["scontrol", "--oneliner", "--all", "show", "partition"], cluster)
    nodes = _ask(["sinfo", "--noheader", "--all", "--exact", "--format=%R %m"], cluster)
    return parse(configuration(cluster), partitions, nodes)


def remembered(folder: Path, cluster: str | None = None, *, keep: bool = True) -> Site:
    """As `describe`, at most once an hour, so that a loop of submissions doesn't load the controller."""
    # Clusters often share a home folder, and with it a store.
    place = ascii((os.uname().nodename, os.environ.get("SLURM_CONF"), cluster))
    path = folder / FOLDER / f"site-{hashlib.blake2b(place.encode(), digest_size=8).hexdigest()}.json"
    with suppress(OSError, ValueError, TypeError, KeyError):
        if abs(time.time() - path.stat().st_mtime) < _KEPT_FOR_S:
            record = json.loads(path.read_bytes())
            return Site(**{**record, "partitions": tuple(Partition(**each) for each in record["partitions"])})
    site = describe(cluster)
    if keep:
        prepare(folder)
        write_atomically(path, [json.dumps(asdict(site)).encode()])
    return site


def parse(config: Mapping[str, str], partitions: str, nodes: str) -> Site:
    """From `configuration`, a line for each partition, and a `PARTITION MIB` line for each kind of node."""
    sizes = re.findall(r"^(\S+) (\d+)", nodes, re.MULTILINE)
    described = [dict(re.findall(r"(\w+)=(\S*)", line)) for line in partitions.splitlines()]
    return Site(
        config.get("ClusterName", ""),
        sampling_s(config),
        tuple(
            _partition(fields, config, [size for name, size in sizes if name == fields["PartitionName"]])
            for fields in described
            if "PartitionName" in fields
        ),
    )


def sampling_s(config: Mapping[str, str]) -> float | None:
    if is_off(config.get("JobAcctGatherType")):
        return None
    found = re.search(r"(?:^|task=)(\d+)", config.get("JobAcctGatherFrequency", ""))
    return float(found[1]) or None if found else _DEFAULT_SAMPLING_S


def is_off(plugin: str | None) -> bool:
    return plugin is None or plugin == "(null)" or plugin.endswith("/none")


def _partition(fields: Mapping[str, str], config: Mapping[str, str], node_sizes: Sequence[str]) -> Partition:
    def memory(kind: str) -> list[float | None]:
        own, general = ([parse_memory(at.get(kind + per, "")) for per in ("CPU", "Node")] for at in (fields, config))
        return own if any(own) else general

    (default_per_cpu, default_per_node), (most_per_cpu, most_per_node) = memory("DefMemPer"), memory("MaxMemPer")
    largest = max((parse_memory(size) or 0 for size in node_sizes), default=None)
    longest_s = parse_time(fields.get("MaxTime", ""))
    return Partition(
        name=fields["PartitionName"],
        is_default=fields.get("Default") == "YES",
        default_s=parse_time(fields.get("DefaultTime", "")) or longest_s,
        longest_s=longest_s,
        default_per_cpu=default_per_cpu,
        default_per_node=default_per_node,
        most_per_cpu=most_per_cpu,
        most_per_node=min(filter(None, (most_per_node, largest)), default=None),
    )


def _ask(command: Sequence[str], cluster: str | None) -> str:
    return programs.ask(command, cluster=cluster, patience_s=_PATIENCE_S).decode(errors="replace")
