"""`why`, on libkt's cores and on logs. test_linux_why.py has Linux's cores."""
import pytest
from harness import ROOT, rows


@pytest.mark.parametrize("scenario, kind, word", [
    ("null-deref", "null_pointer", "demo_null_deref"),
    ("null-call", "null_pointer", "jump to 0x0"),
    ("stack-overflow", "stack_overflow", "times"),
    ("deadlock", "deadlock", "demo_first_lock"),
    ("panic", "panic", "demo_panic"),
])
def test_libkts_cores_are_explained_too(crashed, scenario, kind, word):
    (finding,) = rows(crashed(scenario) / "core.vmcore", "why")
    assert (finding["kind"], finding["certainty"]) == (kind, "proved") and word in str(finding)


@pytest.mark.parametrize("name, kind", [
    ("linux-x86_64.log", "null_pointer"), ("linux-aarch64.log", "null_pointer"), ("linux-i386.log", "use_after_free"),
    ("linux-kasan.log", "use_after_free"), ("linux-kfence.log", "out_of_bounds"), ("linux-hung.log", "blocked"),
    ("linux-stall.log", "lockup"), ("linux-riscv64.log", "assertion"), ("linux-panic.log", "panic"),
    ("posted/machine-check.log", "machine_check"), ("posted/mail-wrapped.txt", "list_corruption"),
    ("others/illumos.log", "null_pointer"), ("others/xen-aarch64.log", "assertion"),
])
def test_a_log_tells_what_its_words_do(name, kind):
    assert rows(ROOT / "tests/logs" / name, "why")[0]["kind"] == kind


@pytest.mark.parametrize("message, kind", [
    ("watchdog: BUG: soft lockup - CPU#0 stuck for 22s! [use-after-free:12]", "lockup"),
    ("BUG: unable to handle page fault for address: fffffffffffffff4", "wild_pointer"),
    ("general protection fault, probably for non-canonical address 0xdffffc0000000003: 0000 [#1] SMP KASAN", "null_pointer"),
    ("general protection fault: 0000 [#1] SMP", "bad_access"),
])
def test_a_message_is_not_taken_for_more_than_it_says(tmp_path, message, kind):
    lines = [message, "CPU: 0 PID: 12 Comm: pump Not tainted 6.1.0 #1", "RIP: 0010:valve_read+0x8/0x20", "Call Trace:",
             " valve_poll+0x10/0x40", "---[ end trace 0000000000000000 ]---"]
    (tmp_path / "log").write_text("".join(f"[   10.000000] {line}\n" for line in lines))
    (finding,) = rows(tmp_path / "log", "why")
    assert (finding["kind"], finding["certainty"] == "proved") == (kind, kind == "lockup")


def test_a_lockup_of_another_cpu_is_not_laid_on_the_thread_that_saw_it(tmp_path):
    lines = ["watchdog: Watchdog detected hard LOCKUP on cpu 3", "CPU: 2 PID: 12 Comm: pump Not tainted 6.6.0 #1", "Call Trace:",
             " valve_poll+0x10/0x40", "---[ end trace 0000000000000000 ]---"]
    (tmp_path / "log").write_text("".join(f"[   10.000000] {line}\n" for line in lines))
    (finding,) = rows(tmp_path / "log", "why")
    assert finding["kind"] == "lockup" and finding["text"].startswith("CPU 3 ") and "pump" not in str(finding)


def code(instruction):
    return "Code: " + "90 " * 42 + f"<{instruction[:2]}>{instruction[2:]}" + " 90" * 16


GUARD_HIT = "BUG: TASK stack guard page was hit at 000000006a309645 (stack is 00000000f0f0ffe8..00000000e01fe44e)"
NULL_READ = "BUG: kernel NULL pointer dereference, address: 0000000000000010"
SOFT_LOCKUP = "watchdog: BUG: soft lockup - CPU#0 stuck for 22s! [pump:12]"
RSP = "RSP: 0018:ffffc90000a17d40 EFLAGS: 00010246"
RAX = "RAX: 0000000000000000 RBX: 0000000000000010 RCX: 0000000000000007"


@pytest.mark.parametrize("message, function, state, kind, certainty", [
    ("UBSAN: shift-out-of-bounds in drivers/valve.c:71:9", "valve_read", [], "sanitizer", "proved"),
    ("UBSAN: array-index-out-of-bounds in drivers/valve.c:71:9", "valve_read", [], "out_of_bounds", "likely"),
    ("BUG: KASAN: null-ptr-deref in valve_read+0x8/0x20", "valve_read", [], "null_pointer", "likely"),
    ("pump invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0", "valve_read", [], "out_of_memory", "likely"),
    ("WARNING: CPU: 0 PID: 12 at kernel/watchdog.c:20 softlockup_fn+0x8/0x20", "softlockup_fn", [], "assertion", "proved"),
    (SOFT_LOCKUP, "smp_call_function_many_cond", [], "lockup", "proved"),
    (SOFT_LOCKUP, "native_safe_halt", [], "lockup", "likely"),
    (GUARD_HIT, "valve_read", [RSP, "CR2: ffffc90000a18000 CR3: 0000000004a10000"], "out_of_bounds", "likely"),
    (GUARD_HIT, "valve_read", [RSP, "CR2: ffffc90000a17d38 CR3: 0000000004a10000"], "stack_overflow", "proved"),
    (GUARD_HIT, "valve_read", [RSP, "CR2: ffffc90000a03ff8 CR3: 0000000004a10000"], "stack_overflow", "likely"),
    (NULL_READ, "valve_read", [code("8b 48 10"), RSP, RAX], "null_pointer", "proved"),  # mov 0x10(%rax),%ecx
    (NULL_READ, "valve_read", [code("8b 0c 18"), RSP, RAX], "null_pointer", "likely"),  # mov (%rax,%rbx,1),%ecx
    ("int3: 0000 [#1] SMP", "valve_read", [code("8b 48 10"), RSP, RAX], "null_pointer", "likely"),
])
def test_a_report_with_another_reading_is_not_proof(tmp_path, message, function, state, kind, certainty):
    lines = [message, "CPU: 0 PID: 12 Comm: pump Not tainted 6.1.0 #1", f"RIP: 0010:{function}+0x8/0x20", *state, "Call Trace:",
             " valve_poll+0x10/0x40", "---[ end trace 0000000000000000 ]---"]
    (tmp_path / "log").write_text("".join(f"[   10.000000] {line}\n" for line in lines))
    (finding,) = rows(tmp_path / "log", "why")
    assert (finding["kind"], finding["certainty"]) == (kind, certainty)
    assert ("waits for other CPUs" in str(finding)) == function.startswith("smp_call_function")


@pytest.mark.parametrize("sp, certainty", [("ffff800080a0ffe0", "proved"), ("ffff800080a10040", "proved"),
                                           ("ffff0000deadbee0", "likely"), ("ffff800080a14020", "likely")])
def test_a_bad_stack_pointer_is_an_overflow_only_at_the_end_of_its_stack(tmp_path, sp, certainty):
    lines = ["Insufficient stack space to handle exception!", "ESR: 0x0000000096000047 -- DABT (current EL)", f"FAR: 0x{sp}",
             "Task stack:     [0xffff800080a10000..0xffff800080a14000]",
             "IRQ stack:      [0xffff800080000000..0xffff800080004000]",
             "Overflow stack: [0xffff00001fdb0310..0xffff00001fdb1310]", "CPU: 0 PID: 12 Comm: pump Not tainted 6.1.0 #1",
             "pstate: 80000005 (Nzcv daif -PAN -UAO -TCO -DIT -SSBS BTYPE=--)", "pc : valve_read+0x8/0x20",
             "lr : valve_poll+0x10/0x40", f"sp : {sp}", "Kernel panic - not syncing: kernel stack overflow"]
    (tmp_path / "log").write_text("".join(f"[   10.000000] {line}\n" for line in lines))
    (finding,) = rows(tmp_path / "log", "why")
    assert (finding["kind"], finding["certainty"]) == ("stack_overflow", certainty)


def test_a_paravirtual_cpu_that_halts_for_a_spinlock_is_not_idle(tmp_path):
    lines = [SOFT_LOCKUP, "CPU: 0 PID: 12 Comm: pump Not tainted 6.1.0 #1", "RIP: 0010:native_safe_halt+0xb/0x10", "Call Trace:",
             " kvm_wait+0x3a/0x50", " __pv_queued_spin_lock_slowpath+0x2ec/0x330", " _raw_spin_lock+0x21/0x30",
             " valve_poll+0x10/0x40", "---[ end trace 0000000000000000 ]---"]
    (tmp_path / "log").write_text("".join(f"[   10.000000] {line}\n" for line in lines))
    (finding,) = rows(tmp_path / "log", "why")
    assert finding["certainty"] == "proved" and finding["text"].endswith("too long, in valve_poll+0x10")


def test_cpus_that_lock_up_together_keep_their_own_threads(tmp_path):
    first, second = "CPU: 0 PID: 12 Comm: pump Not tainted 6.1.0 #1", "CPU: 1 PID: 13 Comm: kworker/1:2 Not tainted 6.1.0 #1"
    trace = ["RIP: 0010:valve_read+0x8/0x20", "Call Trace:", " <TASK>", " kthread+0x10/0x40", " </TASK>"]
    lines = [SOFT_LOCKUP, first, "watchdog: BUG: soft lockup - CPU#1 stuck for 22s! [kworker/1:2:13]", *trace,
             "Kernel panic - not syncing: softlockup: hung tasks", first, "Call Trace:", " <IRQ>", " panic+0x10/0x40", " </IRQ>",
             " <TASK>", trace[0], *trace[3:], "Modules linked in: valve", second, *trace,
             "---[ end Kernel panic - not syncing: softlockup: hung tasks ]---"]
    (tmp_path / "log").write_text("".join(f"[   10.000000] {line}\n" for line in lines))
    assert rows(tmp_path / "log", "why")[0]["text"].startswith('thread 12 "pump" ')
    assert [(report["kind"], report["tid"], report["name"]) for report in rows(tmp_path / "log", "panic")][:3] == [
        ("stall", 12, "pump"), ("stall", 13, "kworker/1:2"), ("panic", 12, "pump")]


def test_a_failed_check_in_the_allocator_is_laid_on_its_caller(tmp_path):
    lines = ["kernel BUG at mm/slub.c:408!", "invalid opcode: 0000 [#1] SMP", "CPU: 0 PID: 12 Comm: pump Not tainted 6.1.0 #1",
             "RIP: 0010:__slab_free+0x8/0x20", "Call Trace:", " kmem_cache_free_bulk+0x10/0x40", " valve_close+0x10/0x40",
             "---[ end trace 0000000000000000 ]---"]
    (tmp_path / "log").write_text("".join(f"[   10.000000] {line}\n" for line in lines))
    (finding,) = rows(tmp_path / "log", "why")
    assert finding["text"].startswith("valve_close+0x10 ") and "__slab_free+0x8" in finding["evidence"][0]


@pytest.mark.parametrize("name, registers", [
    ("macos-x86_64.log", "CR0: 0x000000008001003b, CR2: 0x0000000000000018, CR3: 0x00000000236cb000"),
    ("macos-aarch64.log", "\t  pc:  0xfffffe0018001018 cpsr: 0x60401208  esr: 0x96000006  far: 0x0000000000000018"),
])
def test_apples_fault_address_is_among_its_registers(tmp_path, name, registers):
    (tmp_path / "log").write_text((ROOT / "tests/logs" / name).read_text().replace("\n", f"\n{registers}\n", 1))
    (finding,) = rows(tmp_path / "log", "why")
    assert finding["kind"] == "null_pointer" and "the address 0x18" in finding["text"]


def test_freebsds_fault_address_is_used(tmp_path):
    text = (ROOT / "tests/logs/freebsd.log").read_text()
    (tmp_path / "log").write_text(text.replace("instruction pointer", "fault virtual address\t= 0x18\ninstruction pointer"))
    (finding,) = rows(tmp_path / "log", "why")
    assert finding["kind"] == "null_pointer" and "the address 0x18" in finding["text"]
