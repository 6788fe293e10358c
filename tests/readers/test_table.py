import io
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import openpyxl
import pytest

from runcast.errors import InputError
from runcast.readers.reading import Options
from runcast.readers.source import text_source
from runcast.readers.table.reader import read_questions
from tests.readers.samples import JSON_LINES, TABLE

CLEAN = "task,size,runtime_s\nglätten,1250000,1312.5\nglätten,0.5,60\n"
MARCH_2 = datetime(2025, 3, 2, 14, 30, tzinfo=UTC).timestamp()


def test_headers_name_fields_and_any_other_is_a_feature(read):
    assert read(TABLE).each("id", "runtime_s", "peak_memory_bytes", "state", "features") == [
        ("1", 4.5, 2**31, "completed", {"reads": 1000, "aligner": "bwa"}),
        ("2", 5400, None, "timeout", {"reads": 48e6, "aligner": "bowtie, v2"}),
    ]


def test_json_lines_may_nest_and_differ_in_their_keys(read):
    assert read(JSON_LINES).each("runtime_s", "features", "observed") == [
        (4.5, {"reads": 1000, "options.k": 31}, {"load": 0.5}),
        (120, {}, {}),
    ]


@pytest.mark.parametrize(
    "saved",
    [
        "Run time;;\r\n;;\r\nTASK;size;Runtime_S\r\nglätten;1.250.000;1.312,5\r\n;;\r\nglätten;0,5;60\r\n",
        'task,size,runtime_s\nglätten,"1,250,000","1,312.50"\nglätten,.5,60',
        "task\tsize\tWall time\nglätten\t1\u202f250\u202f000\t1 312,5\nglätten\t0,5\t1:00\n",
        "sep=;\ntask;size;Elapsed [min]\nglätten;1'250'000;21.875\nglätten;0.5;1\n",
        'task , size , runtime_ms,,\n "glätten" , 1.25e6 , 1312500,,\ntask , size , runtime_ms\nglätten,0.5,60000\n',
        ",task,size,time (s)\n0,glätten,1.25M,21m 52.5s\n1,glätten,0.5,PT1M\n",
        "task,size,runtime_s\nglätten,1250000,1312.5\nglätten,0.5,60\nTotal,,1372.5\n",
        CLEAN.encode("cp1252"),
    ],
)
def test_a_table_as_people_save_it_reads_as_a_clean_one(read, saved):
    assert read(saved).runs == read(CLEAN).runs


def test_another_code_page_is_warned_of_and_can_be_named(read):
    saved = "task,runtime_s\nсчёт,1\n".encode("cp1251")  # noqa: RUF001
    assert "--encoding" in read(saved).warnings[0]
    assert read(saved, encoding="cp1251").each("task") == ["счёт"]


def test_a_workbook_has_typed_cells_and_maybe_other_sheets(read):
    book = openpyxl.Workbook()
    book.active.append(["notes"])
    sheet = book.create_sheet("runs")
    rows = [["Timings"], [], ["Elapsed", "Start", "ratio"], [time(1, 30), datetime(2025, 3, 2, 14, 30), 1.234]]
    for row in [*rows, [timedelta(hours=26), None, "n/a"]]:
        sheet.append(row)
    book.save(saved := io.BytesIO())
    result = read(saved.getvalue(), decimal=",")
    assert not result.warnings
    assert result.each("runtime_s", "started", "features") == [
        (5400, MARCH_2, {"ratio": 1.234}),
        (93600, None, {}),
    ]


@pytest.mark.parametrize(
    ("text", "options", "seconds"),
    [
        ("a\truntime\nx\t1,234\nx\t2,5\n", {}, 1.234),
        ("a\truntime\nx\t1,234\nx\t2.5\n", {}, 1234),
        ("a;runtime\nx;1.234\n0,5;7\n", {}, 1234),
        ("a\truntime\nx\t1,234\n", {"decimal": "."}, 1234),
        ('a,runtime\n"0,1","1,234"\n', {}, 1234),
        ('a,runtime\n"0,1",1.234\n', {}, 1.234),
        ("a;runtime\nx;1,234\n", {}, 1.234),
        ("runtime\n1,5\n2,25\n", {}, 1.5),
    ],
)
def test_other_cells_settle_what_a_separator_is(read, text, options, seconds):
    assert read(text, **options).runs[0].runtime_s == seconds


def test_a_list_in_a_comma_separated_file_stays_text(read):
    assert read('devices,runtime_s\n"0,1",5\n').each("features") == [{"devices": "0,1"}]


@pytest.mark.parametrize(
    "spelled",
    ["2025-03-02T15:30:00+01:00", "2025/03/02 14:30", "02.03.2025 14:30", "2 Mar 2025 14:30", "March 2, 2025 2:30 PM",
     "Sun Mar  2 14:30:00 UTC 2025", "2025-03-02 16:30 GMT+2", "1740925800", "1740925800000", "45718.604166667"],
)  # fmt: skip
def test_dates_have_many_spellings(read, spelled):
    assert read(f"started;runtime_s\n{spelled};1\n").each("started") == [MARCH_2]


@pytest.mark.parametrize(
    ("text", "options"),
    [("02/03/2025 14:30,1\n13/03/2025,1", {}), ("3/2/25 2:30 PM,1\n3/13/25,1", {}),
     ("2/3/2025 14:30,1", {"dates": "dmy"}), ("2025-03-02 15:30 CET,1", {"timezone": ZoneInfo("Europe/Berlin")})],
)  # fmt: skip
def test_other_dates_or_a_flag_settle_a_date(read, text, options):
    assert read(f"started,runtime_s\n{text}\n", **options).runs[0].started == MARCH_2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title\n\ntask,runtime_s\na,1\n\na,-40\n", 'line 6: "-40" in column runtime_s is negative'),
        ('task,Elapsed\n"a\nb",1\na,n/a yet\n', 'line 4: "n/a yet" in column Elapsed is not a duration'),
        ("task\truntime_s\na\t1,234\n", "line 2: .*--decimal"),
        ("started,runtime_s\n01/02/2025,1\n", "line 2: .*--dates"),
        ("started,runtime_s\n13/02/2025,1\n02/13/2025,1\n", "line 3: .*order"),
        ("started,runtime_s\nMarch 2,1\n", "line 2: .*not a date"),
        ("started,runtime_s\n2025-03-02 15:30 CST,1\n", "line 2: .*--timezone"),
        ("state,runtime_s\nOhio,1\n", "line 2: .*not a state"),
        ("task,runtime_s\na,1,5\nb,2\n", "line 2: the row has 3 cells"),
        ('task,runtime_s\n"a,1\nb,2\n"c",3\n', "line 2: a quote"),
        ("runtime_s,size,size\n1,2,3\n", 'two columns are headed "size"'),
        ("Runtime (ticks)\n1\n", "no unit of runtime_s"),
        ("size,t\n1,2\n", "--column runtime_s="),
        ("size,Realtime\n1,2000\n", "runtime_s=Realtime:ms"),
    ],
)
def test_a_bad_or_ambiguous_table_is_refused_with_place_and_cure(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_options_beat_headers(read):
    options = {"columns": {"runtime_s": "t:ms", "features.state": "state"}, "observed": ["Load"], "ignore": ["note"]}
    (run,) = read("runtime,t,state,load,note\n9,1500,Ohio,0.5,x\n", **options).runs
    assert (run.runtime_s, run.features, run.observed) == (1.5, {"state": "Ohio"}, {"runtime": 9, "load": 0.5})


def test_a_mistyped_column_gets_a_suggestion(read):
    with pytest.raises(InputError, match='Did you mean "Realtime"'):
        read("Realtime,a\n1,2\n", columns={"runtime_s": "Realtme"})


def test_a_sites_export_keeps_what_comes_after_the_run_out_of_the_features(read):
    header = "job_id,job name,partition,time limit,status,run time,Max RSS,exit code,CPU time (s),end time,qos"
    result = read(
        f"{header}\n7,fit,gpu,1:00:00,CANCELLED by 5,90,2G,0,80,2025-03-02 14:30,low\n8,fit,gpu,,RUNNING,5,,,,,\n"
    )
    (run,) = result.runs
    assert (run.id, run.task, run.machine, run.requested_s, run.state) == ("7", "fit", "gpu", 3600, "cancelled")
    assert (run.peak_memory_bytes, run.ended, run.features) == (2**31, MARCH_2, {"qos": "low"})
    assert (run.observed, result.skipped) == ({"exit code": 0, "CPU time (s)": 80}, {"pending or running": 1})


def test_a_header_that_only_sounds_like_a_field_is_a_feature(read):
    (run,) = read("scale,start,status,partition,duration,memory,runtime_s\n20,1500,tumour,3,60,high,5\n").runs
    assert run.features == {
        "scale": 20,
        "start": 1500,
        "status": "tumour",
        "partition": 3,
        "duration": 60,
        "memory": "high",
    }


def test_bare_numbers_of_an_unclear_unit_are_warned_of(read):
    limit, peak = read("runtime,timelimit,peak memory\n1,60,512\n").warnings
    assert "requested_s=timelimit:min" in limit
    assert "peak_memory_bytes=peak memory:MB" in peak


def test_zero_means_unknown_except_for_the_run_time(read):
    (run,) = read("runtime_s,peak_memory_bytes,requested_s,cpus,a,b\n0,0,0,0,0,NA\n").runs
    assert (run.runtime_s, run.peak_memory_bytes, run.requested_s, run.cpus) == (0, None, None, None)
    assert run.features == {"a": 0}


def test_a_unit_in_a_features_cell_is_turned_into_its_headers(read):
    assert read("Size (MB),runtime\n512,1\n2 GB,1\n").each("features") == [{"Size (MB)": 512}, {"Size (MB)": 2048}]


def test_start_and_end_give_a_run_time(read):
    assert read("start,end\n2025-03-02 14:30,2025-03-02 15:00\n").each("runtime_s") == [1800]


def test_a_last_row_that_is_cut_is_skipped_with_a_warning(read):
    result = read("runtime_s,size\n120,5\n12")
    assert (result.each("runtime_s"), result.skipped) == ([120], {"cut off or damaged": 1})


def test_questions_keep_their_cells_and_need_no_run_time():
    questions = read_questions(
        text_source("q", "Plan\nreads;cpus;runtime_s;mode\n1,5M;8;soon;'=x\n", Options(task="map"))
    )
    assert (questions.header, questions.rows) == (["reads", "cpus", "runtime_s", "mode"], [["1,5M", "8", "soon", "=x"]])
    assert [(job.task, job.cpus, job.features) for job in questions.jobs] == [
        ("map", 8, {"reads": 1.5e6, "mode": "=x"})
    ]


def test_text_among_numbers_is_warned_of_and_a_spreadsheets_error_is_blank(read):
    result = read("n,runtime_s\n1,1\n\uff12,1\n3,1\nabout 4,1\n#DIV/0!,1\n")
    assert [features.get("n") for features in result.each("features")] == [1, 2, 3, "about 4", None]
    assert "line 5" in result.warnings[0]


def test_notes_are_written_afterwards_and_so_are_no_feature(read):
    (run,) = read("n,runtime_s,Notes\n1,5,hit the limit\n").runs
    assert (run.features, run.observed) == ({"n": 1}, {"Notes": "hit the limit"})


def test_a_row_that_only_sounds_like_a_total_is_a_run(read):
    assert len(read("method,runtime_s\ntotal,1\nmean,2\nSum,3\n").runs) == 3
