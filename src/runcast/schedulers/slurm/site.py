"""What a cluster allows and assumes: its configuration and its partitions."""

import hashlib
import json
import math
import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from runcast.run import current_user
from runcast.schedulers.slurm import programs, qos
from runcast.schedulers.slurm.request import parse_memory, parse_time
from runcast.store.folder import prepare, write_atomically
from runcast.units import MIB

FOLDER = "slurm"
"""Where in the store our files about Slurm are."""

_KEPT_FOR_S = 3600.0
_PATIENCE_S = 20.0
_DEFAULT_SAMPLING_S = 30.0
_CACHE_COUNTS_FROM = (23, 11)
_OUT_OF_SERVICE = re.compile(r"DRAIN|FUTURE|(?<![A-Z_])DOWN")  # a POWERED_DOWN node starts on demand


class NodeKind(NamedTuple):
    """A kind of node, with the memory that jobs may have of it. `threads` are the CPUs that a core counts as."""

    memory_bytes: float = math.inf
    cpus: float = math.inf
    threads: int = 1
    has_gpus: bool = True
    is_up: bool = True


@dataclass(frozen=True, kw_only=True)
class Partition:
    """None is no limit, or no default. Memory is in bytes."""

    name: str | None = None
    is_default: bool = False
    default_s: float | None = None
    longest_s: float | None = None
    default_per_cpu: float | None = None
    default_per_node: float | None = None
    default_per_gpu: float | None = None
    default_cpus_per_gpu: int | None = None
    most_per_cpu: float | None = None
    most_per_node: float | None = None
    unit: Literal["cpu", "core", "socket", "node"] = "cpu"  # what a job gets whole
    one_task_per_core: bool = False
    bills_memory: bool = False
    billing_weights: str = ""
    gpus_per_node: float = 0.0  # on average
    preempts: bool = False  # a partition of a higher tier may take its jobs' nodes
    within: tuple[str, ...] = ()  # the partitions that have all of its nodes
    nodes: tuple[NodeKind, ...] = (NodeKind(),)  # none where the site hides them
    qos_name: str | None = None
    rules: qos.Rules | None = None  # the site's, where it enforces them
    choices: tuple["Partition", ...] = ()

    @property
    def is_for_gpus(self) -> bool:
        return bool(self.nodes) and all(node.has_gpus for node in self.nodes)


@dataclass(frozen=True)
class Site:
    """`sampling_s` is the time between samples of a job's memory; None if none are taken."""

    cluster: str
    sampling_s: float | None
    partitions: tuple[Partition, ...]
    peaks_hold_cache: bool = False
    rules: qos.Rules | None = None
    cancels_dependents: bool = False
    priority_flags: str = ""
    hides_jobs: bool = False  # a user sees only their own
    keeps_comments: bool = False  # in the accounts

    def partition(self, names: str | None) -> Partition | None:
        """The named one or the default. Of several, a nameless one that has them as its `choices`."""
        wanted = (names or "").split(",")
        named = (each for each in self.partitions if (each.name in wanted if names else each.is_default))
        found = tuple(replace(each, rules=self.rules) for each in named)
        return Partition(choices=found) if len(found) > 1 else next(iter(found), None)


def configuration(cluster: str | None = None) -> dict[str, str]:
    """slurm.conf, as the controller has it."""
    text = _ask(["scontrol", "show", "config"], cluster)
    return dict(re.findall(r"^(\w+) *= (.*?) *$", text, re.MULTILINE))


def describe(cluster: str | None = None) -> Site:
    """Ask the controller of this cluster, or of another."""
    config = configuration(cluster)
    partitions, nodes = (_ask(["scontrol", "--oneliner", "--all", "show", of], cluster) for of in ("partition", "node"))
    return replace(parse(config, partitions, nodes), rules=rules_of(config, cluster))


def rules_of(config: Mapping[str, str], cluster: str | None = None) -> qos.Rules | None:
    """None where the site enforces no limits of QOSs and associations."""
    if "limits" not in config.get("AccountingStorageEnforce", ""):
        return None
    return qos.read(config.get("ClusterName", ""), current_user(), cluster)


def remembered(folder: Path, cluster: str | None = None, *, keep: bool = True) -> Site:
    """As `describe`, at most once an hour, so that a loop of submissions doesn't load the controller."""
    # Clusters often share a home folder, and with it a store.
    place = ascii((os.uname().nodename, os.environ.get("SLURM_CONF"), cluster, os.getuid()))
    path = folder / FOLDER / f"site-{hashlib.blake2b(place.encode(), digest_size=8).hexdigest()}.json"
    with suppress(OSError, ValueError, TypeError, KeyError):
        if abs(time.time() - path.stat().st_mtime) < _KEPT_FOR_S:
            return _decoded(json.loads(path.read_bytes()))
    site = describe(cluster)
    if keep:
        prepare(folder)
        write_atomically(path, [json.dumps(asdict(site)).encode()])
    return site


def last_seen(folder: Path, cluster: str | None) -> Site | None:
    """What was last remembered of a cluster, however long ago. It needs no Slurm."""
    with suppress(OSError):
        for path in sorted((folder / FOLDER).glob("site-*.json"), key=os.path.getmtime, reverse=True):
            with suppress(ValueError, TypeError, KeyError):
                if (site := _decoded(json.loads(path.read_bytes()))).cluster == cluster:
                    return site
    return None


def _decoded(record: Mapping[str, Any]) -> Site:
    """Raises KeyError for a record of an earlier release, which lacks some of the facts."""
    rules = record["rules"]
    if rules is not None:
        rules = qos.Rules([qos.Association(*each) for each in rules[0]], [qos.Qos(*each) for each in rules[1]])
    partitions = tuple(
        Partition(**each | {"nodes": nodes, "within": tuple(each["within"]), "choices": ()})
        for each in record["partitions"]
        for nodes in [tuple(NodeKind(*node) for node in each["nodes"])]
    )
    return Site(
        record["cluster"],
        record["sampling_s"],
        partitions,
        record["peaks_hold_cache"],
        rules,
        record["cancels_dependents"],
        record["priority_flags"],
        record["hides_jobs"],
        record["keeps_comments"],
    )


def parse(config: Mapping[str, str], partitions: str, nodes: str) -> Site:
    """From `configuration`, and scontrol's line for each partition and each node."""
    kinds = {(fields["Partitions"], _node(fields)) for fields in programs.records(nodes, "Partitions")}
    listed = programs.records(partitions, "PartitionName")
    top = max((int(fields.get("PriorityTier", 1)) for fields in listed), default=1)
    described = tuple(_partition(fields, config, kinds, top) for fields in listed)
    cancels = any("kill_invalid_depend" in value for value in config.values())
    return Site(
        config.get("ClusterName", ""),
        sampling_s(config),
        described,
        peaks_hold_cache(config),
        cancels_dependents=cancels,
        priority_flags=config.get("PriorityFlags", ""),
        hides_jobs="jobs" in config.get("PrivateData", ""),
        keeps_comments=keeps_comments(config),
    )


def keeps_comments(config: Mapping[str, str]) -> bool:
    return "job_comment" in config.get("AccountingStoreFlags", "") or config.get("AccountingStoreJobComment") == "Yes"


def peaks_hold_cache(config: Mapping[str, str]) -> bool:
    """Whether MaxRSS counts the page cache, so that a job that reads much seems to need all that it has."""
    if "cgroup" not in config.get("JobAcctGatherType", ""):
        return False
    version = tuple(map(int, re.findall(r"\d+", config.get("SLURM_VERSION", "")))) or _CACHE_COUNTS_FROM
    return version >= _CACHE_COUNTS_FROM and "no_file_cache" not in config.get("JobAcctGatherParams", "").lower()


def sampling_s(config: Mapping[str, str]) -> float | None:
    if is_off(config.get("JobAcctGatherType")):
        return None
    found = re.search(r"(?:^|task=)(\d+)", config.get("JobAcctGatherFrequency", ""))
    return float(found[1]) or None if found else _DEFAULT_SAMPLING_S


def is_off(plugin: str | None) -> bool:
    return plugin is None or plugin == "(null)" or plugin.endswith("/none")


def _node(fields: Mapping[str, str]) -> NodeKind:
    def count(name: str) -> int:
        return int(text) if (text := fields.get(name, "")).isdecimal() else 0

    cores = count("Sockets") * count("CoresPerSocket")
    return NodeKind(
        memory_bytes=(count("RealMemory") - count("MemSpecLimit")) * MIB,
        cpus=count("CPUEfctv") or count("CPUTot"),
        threads=max(count("CPUTot") // cores, 1) if cores else 1,  # a site may count cores, whatever ThreadsPerCore is
        has_gpus="gpu" in fields.get("Gres", ""),
        is_up=not _OUT_OF_SERVICE.search(fields.get("State", "")),
    )


def _partition(
    fields: Mapping[str, str], config: Mapping[str, str], kinds: set[tuple[str, NodeKind]], top: int
) -> Partition:
    """`kinds` are the site's nodes, each with its partitions. `top` is the highest PriorityTier."""
    own = [(set(names.split(",")), node) for names, node in kinds if fields["PartitionName"] in names.split(",")]

    def memory(kind: str) -> list[float | None]:
        own, general = ([parse_memory(at.get(kind + per, "")) for per in ("CPU", "Node")] for at in (fields, config))
        return own if any(own) else general

    (default_per_cpu, default_per_node), (most_per_cpu, most_per_node) = memory("DefMemPer"), memory("MaxMemPer")
    for_gpus = dict(re.findall(r"(\w+)=(\d+)", f"{config.get('JobDefaults')},{fields.get('JobDefaults')}"))
    has = dict(re.findall(r"([^,=]+)=(\d+)", fields.get("TRES", "")))
    return Partition(
        name=fields["PartitionName"],
        is_default=fields.get("Default") == "YES",
        default_s=parse_time(fields.get("DefaultTime", "")),
        longest_s=parse_time(fields.get("MaxTime", "")),
        default_per_cpu=default_per_cpu,
        default_per_node=default_per_node,
        default_per_gpu=parse_memory(for_gpus.get("DefMemPerGPU", "")),
        default_cpus_per_gpu=int(for_gpus.get("DefCpuPerGPU", 0)) or None,
        most_per_cpu=most_per_cpu,
        most_per_node=most_per_node,
        unit=_unit(fields, config),
        one_task_per_core="ONE_TASK_PER_CORE" in config.get("SelectTypeParameters", "").upper(),
        bills_memory="mem=" in fields.get("TRESBillingWeights", "").lower(),
        billing_weights=fields.get("TRESBillingWeights", ""),
        gpus_per_node=int(has.get("gres/gpu", 0)) / max(int(has.get("node", 1)), 1),
        preempts=fields.get("PreemptMode", "OFF") != "OFF" and int(fields.get("PriorityTier", 1)) < top,
        within=tuple(sorted(set.intersection(*(names for names, _ in own)))) if own else (),
        nodes=tuple(sorted({node for _, node in own})),
        qos_name=None if fields.get("QoS") == "N/A" else fields.get("QoS"),
    )


def _unit(fields: Mapping[str, str], config: Mapping[str, str]) -> Literal["cpu", "core", "socket", "node"]:
    is_exclusive = fields.get("OverSubscribe") == "EXCLUSIVE" or fields.get("Exclusive") in ("NODE", "TOPO")
    if is_exclusive or config.get("SelectType") == "select/linear":
        return "node"
    selection = f"{fields.get('SelectTypeParameters')},{config.get('SelectTypeParameters')}".upper()
    found = re.search(r"CR_(CORE|SOCKET)(?:_MEMORY)?\b", selection)
    if not found:
        return "cpu"
    return "core" if found[1] == "CORE" else "socket"


def _ask(command: Sequence[str], cluster: str | None) -> str:
    return programs.ask(command, cluster=cluster, patience_s=_PATIENCE_S).decode(errors="replace")
