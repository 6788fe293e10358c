import pytest

from runcast.features.speeds import speed_names, with_every_speed

SPEEDS = """
java_mflops, JavaMFlops, kflops, KFlops, mips, MIPS, DMIPS, Dhrystone MIPS, dhrystones_per_second, SciMark2, GFLOP/s,
Linpack (GFLOP/s), peak.gflops, gflops_per_core, TFLOPS, hpl, Rmax, SPECint2006, SPECrate2017_fp_base, spec_fp, HS06,
HEP-SPEC06, HEPscore23, CoreMark, PassMark, cpu_mark, Geekbench 6,
geekbench5_single, cinebench_r23, STREAM Triad (MB/s),
stream_triad_gb_s, sysbench events/s, coremark_iterations_per_sec, disk_iops, cpu_score
"""
OTHERS = """
cores, clock_mhz, memory_bytes, bogomips, BogoMIPS, linpack_time, linpack_s, Linpack (s), hpl_seconds, LinpackRuntime,
dhrystone_ms, sysbench latency, passmark_rank, gflops_per_watt, GFLOPS/W, price_per_gflops, geekbench_version, hpl_n,
gpu_tflops, linpack_efficiency, coremark_per_mhz, ns_per_flop, spec, specification, streams, chips, disk_read_latency
"""


@pytest.mark.parametrize(("names", "are_speeds"), [(SPEEDS, True), (OTHERS, False)])
def test_rates_are_speeds_however_they_are_spelled_and_other_figures_are_not(names, are_speeds):
    names = [name.strip() for name in names.split(",")]
    assert speed_names({"m": dict.fromkeys(names, 2.0)}) == (names if are_speeds else [])


@pytest.mark.parametrize("value", [0.0, -1.0, "fast"])
def test_a_column_with_anything_but_positive_numbers_is_no_speed(value):
    assert speed_names({"a": {"mips": 5.0}, "b": {"mips": value}}) == []


def test_a_missing_speed_follows_the_others_but_a_disk_does_not_follow_a_processor():
    machines = {"a": {"mips": 10.0, "kflops": 300.0, "disk_score": 50.0}, "b": {"mips": 20.0}, "c": {"cores": 4.0}}
    assert with_every_speed(machines) == machines | {"b": {"mips": 20, "kflops": pytest.approx(600)}}
