"""`system`, `config` and the time of day, against /proc, /sys and the log."""
import lzma
import re
import struct
import time

import pytest
from dumps import PAGE, Copy
from harness import ROOT, ktinspect, parse, row, rows
from lab import CORES, INCIDENTS, lab, truth

SECOND = 10**9
TICKS = 30 * 10**6  # A tick is at most 10 ms, and the guest reads its clocks one after another.
EDITED = next(name for name in INCIDENTS if "amd64-6.1-" in name)


def utc(seconds, form="%Y-%m-%d %H:%M:%S UTC"):
    return time.strftime(form, time.gmtime(seconds))


def true_lag(folder):
    """From printk's clock to the time of day: the scheduler's report has that clock beside the monotonic one."""
    local, monotonic = (float(re.search(rf"^{key} +: (\S+)", truth(folder, "sched"), re.M)[1]) for key in ("cpu_clk", "ktime"))
    return int(re.search(r"\.offset: +([1-9]\d+)", truth(folder, "timer-list"))[1]) - round((local - monotonic) * 1e6)


def lag_of(line):
    return line["wall_ns"] - line["time_ns"]


def test_the_machine_is_named_as_proc_and_sys_name_it(incident):
    [system] = incident.rows("sys")
    dmi = {path.split("/")[-1]: lines[0] for path, lines in incident.files("dmi").items()}
    version = incident.truth("version").strip()
    assert (system["hostname"], system["cmdline"]) == ("ktlab", incident.truth("cmdline").strip())
    assert version.split()[2] == system["release"] and version[version.index("#"):] == system["version"]
    assert system["cpus_online"] == len(re.findall(r"^cpu\d", incident.truth("stat"), re.M))
    assert system["memory_total"] == int(incident.truth("meminfo").split()[1]) * 1024
    if dmi:
        assert (system["hardware"], system["hypervisor"]) == (f"{dmi['sys_vendor']} {dmi['product_name']}", "qemu")
        assert system["firmware"].startswith(f"{dmi['bios_vendor']} {dmi['bios_version']} ")
    elif "s390x" not in system["release"]:  # which keeps no such text
        assert re.search(rf"(Machine model|Hardware name): {re.escape(system['hardware'])}\s",
                         (incident.folder / "console.log").read_text(errors="replace"))


def test_dates_follow_the_clock_after_it_was_stepped(incident):
    [system], [summary], [line] = incident.rows("system"), incident.rows("summary"), incident.rows("log -T -n 1")
    lag = true_lag(incident.folder)
    crash = summary["first_panic"]["time_ns"] + lag
    assert abs(lag_of(line) - lag) < TICKS
    assert system["crashed_at"] == summary["crashed_at"] in {(crash - TICKS) // SECOND, (crash + TICKS) // SECOND}
    assert system["booted_at"] == int(re.search(r"btime (\d+)", incident.truth("stat"))[1])
    assert f"\nHost     ktlab, crashed {utc(system['crashed_at'])}\n" in incident.text("summary")
    stamp = utc(line["wall_ns"] // SECOND, "%FT%T") + f".{line['wall_ns'] % SECOND // 1000:06}Z"
    assert incident.text("log -T -n 1") == f"{stamp} {line['text']}\n"
    [event] = incident.rows("trace --wall -n 1")
    assert event["clock"] in ("local", "global") and lag_of(event) == lag_of(line)


# s390x has no RTC, and logs no date.
@pytest.mark.parametrize("name", [name for name in CORES if "s390x" not in name])
def test_the_log_agrees_with_the_date_that_the_kernel_set_at_boot(name):
    """Some of these lay in their panic until QEMU dumped them. The kernel adds half a second to the RTC's date."""
    folder = lab(name)
    stamp, date = re.search(r"\[ *([\d.]+)\].*setting system clock.*\((\d+)\)",
                            (folder / "console.log").read_text(errors="replace")).groups()
    lag = lag_of(row(folder / "core.elf", "log", "--wall", "-n", "1"))
    assert abs(float(stamp) + lag / SECOND - int(date) - 0.5) < 0.1
    online = len(re.findall(r"^cpu\d", truth(folder, "stat"), re.M))
    assert row(folder / "core.elf", "system")["cpus_online"] == online


@pytest.mark.parametrize("name", [name for name in CORES if "+tracers" in name])
def test_each_of_ftraces_clocks_has_its_own_way_to_the_time_of_day(name):
    core = lab(name) / "core.elf"
    events = rows(core, "trace", "--wall", "--instance", "all")
    lags = {event["clock"]: event["wall_ns"] and event["wall_ns"] - event["timestamp"] for event in events if "clock" in event}
    assert lags["local"] == lags["global"] == lag_of(row(core, "log", "-T", "-n", "1")) and lags["counter"] is None
    assert lags["boot"] // SECOND == int(re.search(r"btime (\d+)", truth(lab(name), "stat"))[1])


def test_a_console_log_knows_the_hardware_and_no_date():
    folder = lab("amd64-6.1-kdump-oops")
    logged, dumped = row(folder / "console.log", "system"), row(folder / "core.elf", "system")
    assert all(logged[key] == dumped[key] for key in ("hardware", "release", "panic"))
    assert dumped["firmware"].endswith(logged["firmware"]) and logged["crashed_at"] is logged["cpus_online"] is None
    assert row("triage", folder / "core.elf")["hostname"] == "ktlab"


def test_a_libkt_core_is_dated_by_the_clock_of_its_trace(tmp_path):
    core = tmp_path / "core"
    core.write_bytes(lzma.decompress((ROOT / "tests/data/v1/core.vmcore.xz").read_bytes()))
    system, lag = row(core, "system"), lag_of(row(core, "trace", "-n", "1"))
    assert (system["booted_at"], system["crashed_at"]) == (lag // SECOND, (lag + row(core, "panic")["time_ns"]) // SECOND)
    assert lag_of(row(core, "log", "-T", "-n", "1")) == lag and system["cmdline"] is None


@pytest.fixture
def copy(tmp_path):
    return Copy(EDITED, tmp_path / "core")


def add(copy, pointer, amount):
    address = copy.address(pointer)
    [old] = struct.unpack("<q", copy.read_at(copy.offsets(address)[0], 8))
    copy.write(address, struct.pack("<q", old + amount))


def keeper(member):
    return f"&shadow_timekeeper.{member}"


def test_a_panic_that_went_on_for_an_hour_keeps_its_date(copy):
    """The CPU that panicked ticks on, and the timekeeper stands still."""
    before = row(copy.path, "system")["crashed_at"]
    for pointer in ("&runqueues.clock", "&tick_cpu_sched.sched_timer._softexpires"):
        add(copy, pointer, 3600 * SECOND)
    assert row(copy.path, "system")["crashed_at"] == before


def test_times_from_before_a_suspend_are_not_guessed(copy):
    lines = rows(copy.path, "log", "--wall")
    woke = next(line for line in lines if line["text"].startswith("sysrq: Trigger a crash"))
    for place in rows(copy.path, "search", "--string", woke["text"]):
        copy.write(int(place["address"], 16), b"PM: suspend exit")
    add(copy, keeper("offs_boot"), 600 * SECOND)
    done = ktinspect("--json", copy.path, "log", "--wall")
    assert done.returncode == 0 and "suspended" in done.stderr
    assert [line["wall_ns"] for line in parse(done.stdout)] == [
        line["wall_ns"] if line["time_ns"] >= woke["time_ns"] else None for line in lines]
    assert row(copy.path, "trace", "--wall", "-n", "1")["wall_ns"] is None


def test_a_clock_that_ntp_has_steered_gets_a_note(copy):
    add(copy, keeper("tkr_raw.base"), 100 * SECOND)
    assert re.search("steered by (99|100) s", ktinspect(copy.path, "log", "-T").stderr)


def test_a_damaged_timekeeper_leaves_the_date_that_kdump_noted(copy):
    whole = row(copy.path, "system")
    add(copy, keeper("offs_real"), 86400 * SECOND)
    [system] = rows(copy.path, "system", status=3)
    assert system["booted_at"] is None and 0 <= system["crashed_at"] - whole["crashed_at"] <= 5
    assert system["cmdline"] == whole["cmdline"] and "wall_ns" not in row(copy.path, "log", "-n", "1")
    assert ktinspect(copy.path, "log", "--wall").returncode == 1


def test_the_configuration_is_the_one_that_the_module_holds(incident):
    """Debian leaves CONFIG_IKCONFIG off, so the lab's module has the kernel's file under its symbols."""
    lines = re.sub(r"# (CONFIG_\w+) is not set", r"\1=n", (incident.folder / "config").read_text())
    options = re.findall(r"^(CONFIG_\w+)=(.*)", lines, re.M)
    assert [(option["name"], option["value"]) for option in incident.rows("config")] == options
    assert [option["name"] for option in incident.rows("config", "hz_")] == [name for name, _ in options if "HZ_" in name]
    assert [option["name"] for option in incident.rows("config", "h?")] == ["CONFIG_HZ"]


def test_a_configuration_that_is_missing_or_damaged_is_an_error(copy):
    done = ktinspect(lab("amd64-6.1-kdump-oops") / "core.elf", "config")
    assert (done.returncode, done.stdout) == (1, "") and "without CONFIG_IKCONFIG" in done.stderr
    copy.write(int(row(copy.path, "sym", "kernel_config_data")["address"], 16) + PAGE, b"\0")
    done = ktinspect(copy.path, "config")
    assert (done.returncode, done.stdout) == (1, "") and "the configuration" in done.stderr
