"""The limits that a user's associations and the site's QOSs put on one job, in Slurm's order of precedence."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from runcast.schedulers.slurm import programs
from runcast.schedulers.slurm.request import parse_time
from runcast.units import parse_number, parse_size

Caps = Mapping[str, float]
"""By `LIMIT RESOURCE`, as in `MaxTRESPerNode mem`, or `MaxWall`. In seconds, bytes, and resources times minutes."""

# sacctmgr's name for each, and scontrol's.
_LIMITS = {
    "MaxWall": "MaxWallPJ",
    "MaxTRESPerJob": "MaxTRESPJ",
    "MaxTRESPerNode": "MaxTRESPN",
    "MaxTRESMinsPerJob": "MaxTRESMinsPJ",
    "MaxTRESPerUser": "MaxTRESPU",
    "MaxTRESPerAccount": "MaxTRESPA",
    "MinTRESPerJob": "MinTRESPJ",
    "GrpTRES": "GrpTRES",
    "GrpTRESRunMins": "GrpTRESRunMins",
}
_PATIENCE_S = 5.0  # a submission waits for this, and needs no slurmdbd itself


class Qos(NamedTuple):
    name: str
    flags: str
    caps: Caps


class Association(NamedTuple):
    """`partition` is empty for any. `caps` include those of the accounts above it."""

    account: str
    partition: str
    is_default: bool
    default_qos: str
    caps: Caps


class Rules(NamedTuple):
    """One user's. Without associations, limits are enforced but couldn't be read."""

    associations: Sequence[Association] = ()
    qoses: Sequence[Qos] = ()

    def of_job(self, account: str | None, qos: str | None, partition: str | None, its_qos: str | None) -> Qos | None:
        """The job's QOS, with every limit that holds for the job. None if we can't tell."""
        own = [each for each in self.associations if (each.account == account.lower() if account else each.is_default)]
        found = next((each for name in (partition, "") for each in own if each.partition == name), None)
        known = {each.name: each for each in self.qoses}
        if not found or not (chosen := known.get((qos or found.default_qos).lower())):
            return None
        if its_qos and its_qos not in known:
            return None
        order = [known[its_qos].caps, chosen.caps] if its_qos else [chosen.caps]
        if "OverPartQOS" in chosen.flags:
            order.reverse()
        return chosen._replace(caps=_in_force([*order, found.caps]))


def read(cluster_name: str, user: str, cluster: str | None) -> Rules:
    """Only scontrol shows a user the accounts above theirs, and only sacctmgr the default QOS and a QOS's flags."""
    show = ["sacctmgr", "--noheader", "--parsable2", "show"]
    questions = (
        (["scontrol", "--oneliner", "show", "assoc_mgr", "flags=assoc", f"users={user}"], cluster),
        ([*show, "assoc", f"cluster={cluster_name}", f"user={user}", "format=Account,Partition,DefaultQOS,QOS"], None),
        ([*show, "qos", f"format=Name,Flags,{','.join(_LIMITS)}"], None),
    )
    try:
        answers = [programs.ask(command, cluster=where, patience_s=_PATIENCE_S) for command, where in questions]
        return parse(user, *(answer.decode(errors="replace") for answer in answers))
    except (programs.SlurmError, ValueError):
        return Rules()


def parse(user: str, associations: str, defaults: str, qoses: str) -> Rules:
    """From the three answers in `read`. Raises ValueError for any that isn't as expected."""
    default_qos = {
        (account, partition): default or ("normal" if "," in allowed else allowed)
        for account, partition, default, allowed in _rows(defaults)
    }
    records = programs.records(associations, "Account")
    accounts = {record["Account"]: record for record in records if not record.get("UserName")}

    def lineage(record: Mapping[str, str] | None) -> Iterator[Caps]:
        while record:
            yield _caps([record.get(name, "") for name in _LIMITS.values()])
            above = record["Account"] if record.get("UserName") else record.get("ParentAccount", "")
            record = accounts.get(above.partition("(")[0])

    own = [record for record in records if record.get("UserName", "").partition("(")[0] == user]
    default_accounts = {record["Account"] for record in own if record.get("DefAssoc") == "Yes"}
    return Rules(
        [
            Association(*key, key[0] in default_accounts, default_qos.get(key, ""), _in_force(list(lineage(record))))
            for record in own
            for key in [(record["Account"], record.get("Partition", ""))]
        ],
        [Qos(name, flags, _caps(cells)) for name, flags, *cells in _rows(qoses)],
    )


def _in_force(levels: Sequence[Caps]) -> Caps:
    """The first level to set a limit decides, but a group's limit holds at every level."""
    caps: dict[str, float] = {}
    for level in reversed(levels):
        for name, cap in level.items():
            caps[name] = min(cap, caps.get(name, cap)) if name.startswith("Grp") else cap
    return caps


def _caps(cells: Sequence[str]) -> Caps:
    """scontrol adds what is in use, as in `cpu=N(3),mem=9000(0)`, where N is no limit."""
    caps = {}
    for limit, cell in zip(_LIMITS, cells, strict=True):
        if limit == "MaxWall" and (wall_s := parse_time(cell)):
            caps[limit] = wall_s
        for resource, amount in re.findall(r"([^,=]+)=(\d[^,(]*)", cell):
            is_size = resource == "mem" and "Mins" not in limit
            caps[f"{limit} {resource}"] = (parse_size(amount, "m") if is_size else parse_number(amount)) or 0.0
    return caps


def _rows(text: str) -> list[list[str]]:
    return [line.split("|") for line in text.splitlines()]
