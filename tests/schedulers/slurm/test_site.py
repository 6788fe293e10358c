import pytest

from runcast.schedulers.slurm import site
from runcast.schedulers.slurm.site import Partition

MB = 2**20
PARTITIONS = """\
PartitionName=cpu Default=YES DefaultTime=01:00:00 MaxTime=2-00:00:00 DefMemPerNode=UNLIMITED MaxMemPerCPU=8000
PartitionName=fat Default=NO DefaultTime=NONE MaxTime=UNLIMITED DefMemPerNode=64000 MaxMemPerNode=UNLIMITED
"""
SITE = site.parse({"ClusterName": "c", "DefMemPerCPU": "2000"}, PARTITIONS, "cpu 128000\ncpu 256000\nfat 1000000\n")


def test_a_partitions_own_memory_settings_beat_the_clusters():
    cpu, fat = SITE.partition(None), SITE.partition("fat")
    assert (cpu.name, cpu.default_s, cpu.default_per_cpu, cpu.most_per_node) == ("cpu", 3600, 2000 * MB, 256000 * MB)
    assert fat == Partition(name="fat", default_per_node=64000 * MB, most_per_node=1000000 * MB)


def test_several_partitions_allow_what_all_of_them_do():
    both = SITE.partition("fat,cpu")
    assert (both.name, both.longest_s, both.most_per_node) == (None, 172800, 256000 * MB)
    assert SITE.partition("nowhere") is None


@pytest.mark.parametrize(
    ("kind", "frequency", "seconds"),
    [("linux", "60", 60), ("cgroup", "energy=5,task=15", 15), ("cgroup", "task=0", None), ("none", "30", None)],
)
def test_the_sampling_interval_is_the_tasks(kind, frequency, seconds):
    assert (
        site.sampling_s({"JobAcctGatherType": f"jobacct_gather/{kind}", "JobAcctGatherFrequency": frequency}) == seconds
    )


def test_a_real_cluster_is_asked_once_and_then_remembered(slurm, store, monkeypatch):
    first = site.remembered(store)
    assert (first.cluster, first.partition("short").longest_s, first.partition(None).name) == ("runcast", 600, "main")
    with monkeypatch.context() as without_slurm:
        without_slurm.setenv("PATH", "")
        assert site.remembered(store) == first
