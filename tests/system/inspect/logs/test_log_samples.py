"""Other people's panic logs, which are not ours to commit: in ../shared/samples, or under KT_SAMPLES.

The expected results are model-labelled, from each log's text.
"""
import json
import os
import shutil
from pathlib import Path

import pytest
from harness import ROOT, ktinspect, row, rows
from logs import FORMS

PANICS = Path(os.environ.get("KT_SAMPLES", ROOT.parent / "shared/samples")) / "panic"
pytestmark = pytest.mark.skipif(not PANICS.is_dir(), reason=f"there are no samples in {PANICS}; set KT_SAMPLES")

RADEON = ("BUG: unable to handle kernel NULL pointer dereference at 00000000", 1, 8003, "Xorg")
RADEON_CALLERS = "radeon_cp_resume drm_ioctl radeon_cp_resume vfs_ioctl do_vfs_ioctl audit_syscall_entry sys_ioctl syscall_call"
RESMAN, BUTTONS = "com.nvidia.web.NVDAResmanWeb", "com.apple.driver.AppleM68Buttons"

# kernel, the start of the message, cpu, tid, name, and each frame's function or else its image
EXPECTED = {
    "freebsd12-amd64-spin-lock.txt": (
        "freebsd", "spin lock held too long", 3, None, None,
        """panic _mtx_lock_indefinite_check _mtx_lock_spin_cookie smp_rendezvous_cpus _rm_wlock rt_foreach_fib_walk in6_mtutimo
        softclock_call_cc softclock ithread_loop fork_exit fork_trampoline"""),
    "freebsd13-amd64-page-fault.txt": (
        "freebsd", "Fatal trap 12: page fault while in kernel mode", 7, None, "if_io_tqg_7",
        """0xffffffff80de24fa tcp_output tcp_do_segment tcp_input_with_port tcp_input ip_input netisr_dispatch_src ether_demux
        ether_nh_input netisr_dispatch_src ether_input iflib_rxeof _task_fn_rx"""),
    "freebsd14-amd64-mutex-ddb.txt": (
        "freebsd", "_mtx_lock_sleep: recursed on non-recursive mutex rtwn0", 11, None, None,
        """panic __mtx_lock_sleep __mtx_lock_flags r88eu_power_on rtwn_parent taskqueue_run_locked taskqueue_thread_loop
        fork_exit fork_trampoline"""),
    "ios16-arm64-force-reset.ips": ("xnu", "btn_rst", 1, 798, "kernel_task", f"kernel {BUTTONS} {BUTTONS} kernel kernel kernel"),
    "linux-arm-kasan-selftest.txt": (
        "linux", "BUG: KASAN: slab-out-of-bounds in kmalloc_oob_right", 1, 191, "kunit_try_catch",
        """print_address_description.constprop.0 kasan_report __asan_store1 kmalloc_oob_right kunit_try_run_case
        kunit_generic_run_threadfn_adapter kthread ret_from_fork"""),
    "linux-x86_64-oom-panic.txt": (
        "linux", "Kernel panic - not syncing: Out of memory: system-wide panic_on_oom is enabled", 0, 35943, "webservice",
        """panic check_panic_on_oom out_of_memory __alloc_pages_nodemask alloc_pages_vma read_swap_cache_async swapin_readahead
        handle_mm_fault __do_page_fault do_page_fault page_fault"""),
    "linux-x86_64-vmcore-dmesg.txt": (
        "linux", "BUG: unable to handle kernel paging request at 0000000201a14dc0", 2, 23373, "plugin-containe",
        """source_load try_to_wake_up wake_up_state signal_wake_up_state zap_process do_coredump get_signal_to_deliver do_signal
        do_notify_resume retint_signal"""),
    "linux2.6-i386-pstore-merged.txt": ("linux", *RADEON, f"radeon_cp_init_ring_buffer {RADEON_CALLERS}"),
    "linux2.6-i386-pstore-part1.txt": ("linux", None, None, None, None, RADEON_CALLERS),
    "linux2.6-i386-pstore-part2.txt": ("linux", *RADEON, "radeon_cp_init_ring_buffer"),
    "linux2.6-i386-syslog.txt": ("linux", *RADEON, f"radeon_cp_init_ring_buffer {RADEON_CALLERS}"),
    "linux5.10-x86_64-interleaved-oops.txt": (
        "linux", "BUG: unable to handle page fault for address: 0000000000200286", 3, 185, "udevd",
        """string_nocheck string vsnprintf devm_kvasprintf devm_kasprintf __devm_ioremap_resource intel_pmc_get_resources
        intel_pmc_probe platform_drv_probe really_probe driver_probe_device device_driver_attach __driver_attach
        bus_for_each_dev bus_add_driver driver_register do_one_initcall do_init_module __do_sys_finit_module
        __do_fast_syscall_32 do_fast_syscall_32 entry_SYSENTER_compat_after_hwframe"""),
    "linux5.14-riscv64-null.txt": (
        "linux", "Unable to handle kernel NULL pointer dereference", 0, 0, "swapper/0",
        "__vstate_save copy_process kernel_clone kernel_thread rest_init arch_call_rest_init start_kernel"),
    "linux6.10-arm-no-root.txt": (
        "linux", "Kernel panic - not syncing: VFS: Unable to mount root fs", 1, 1, "swapper/0",
        "panic mount_root_generic prepare_namespace kernel_init ret_from_fork"),
    "linux6.13-arm64-init-killed.txt": (
        "linux", "Kernel panic - not syncing: Attempted to kill init! exitcode=0x00000200", 7, 1, "init",
        """panic do_exit __arm64_sys_exit invoke_syscall el0_svc_common.constprop.0 do_el0_svc el0_svc el0t_64_sync_handler
        el0t_64_sync"""),
    "macos10.13-x86_64-preemption.txt": (
        "xnu", '"thread_invoke: preemption_level 1', 4, None, "kernel_task",
        "kernel " * 8 + f"{RESMAN} " * 4 + f"com.nvidia.web.NVDAGK100HalWeb {RESMAN}" + " kernel" * 4),
    "macos10.15-x86_64-ipi-timeout.panic": (
        "xnu", '"mp_rv_action() entry: 9 of 12 responses', 3, None, "kernel_task",
        """panic mp_safe_spin_lock mp_cpus_call_cpu_init cpu_signal_handler lapic_interrupt interrupt hndl_allintrs
        processor_idle idle_thread call_continuation"""),
    "macos11-x86_64-nvme.txt": (
        "xnu", 'nvme: "Fatal error occurred. CSTS=0x1', 6, None, "kernel_task",
        """panic IONVMeController::CommandTimeout(AppleNVMeRequest*).cold.1 IONVMeController::FatalHandling()
        IOTimerEventSource::timeoutSignaled(void*, void*) IOTimerEventSource::timeoutAndRelease(void*, void*)
        thread_call_delayed_timer thread_call_delayed_timer call_continuation"""),
    "netbsd10-amd64-assertion.txt": (
        "netbsd", 'kernel diagnostic assertion "xfer == SIMPLEQ_FIRST(&pipe->up_queue)" failed', 0, None, None,
        "vpanic kern_assert usb_transfer_complete xhci_softintr usb_soft_intr softint_dispatch Xsoftintr"),
    "openbsd6.8-amd64-init-died.txt": ("openbsd", "init died (signal 11, exit 0)", None, None, None, ""),
}
NO_PANIC = "openbsd6.9-amd64-trace-no-panic.txt"


def test_every_sample_has_an_expected_result():
    assert {path.name for path in PANICS.iterdir()} == {*EXPECTED, NO_PANIC}
    assert row(PANICS / NO_PANIC, "summary")["panics"] == 0


@pytest.mark.parametrize("name", EXPECTED)
def test_a_sample_gives_its_cause_and_frames(name):
    kernel, message, cpu, tid, thread, frames = EXPECTED[name]
    summary = row(PANICS / name, "summary", status=3 if "-part" in name else 0)
    cause = summary["first_panic"]
    assert (summary["kernel"], cause["cpu"], cause["tid"], cause["name"]) == (kernel, cpu, tid, thread)
    assert cause["message"].startswith(message) if message else cause["message"] is None
    assert " ".join(frame["function"] or frame["module"] or frame["pc"] for frame in cause["frames"]).split() == frames.split()


@pytest.mark.parametrize("form", ["utf-16", "colour", "mail quoting", "an unknown prefix", "gzip"])
def test_a_sample_saved_another_way_gives_the_same(tmp_path, form):
    for name in EXPECTED:
        (tmp_path / name).write_bytes(FORMS[form]((PANICS / name).read_text()))
        # Only a report's first line can show what a prefix is.
        if (name, form) != ("linux2.6-i386-pstore-part1.txt", "an unknown prefix"):
            assert ktinspect(tmp_path / name, "panic").stdout == ktinspect(PANICS / name, "panic").stdout, name


def test_offsets_in_the_kernel_equal_those_in_apples_own_stackshot():
    path = PANICS / "ios16-arm64-force-reset.ips"
    report = json.loads(path.read_text().split("\n", 1)[1])
    theirs = report["processByPid"]["0"]["threadById"]["798"]["kernelFrames"]
    ours = [frame["offset"] for frame in row(path, "panic")["frames"] if frame["module"] == "kernel"]
    assert ours[-3:] == [offset for _, offset in theirs[-3:]]


def test_pstores_parts_give_what_the_merged_file_does(tmp_path):
    for part in PANICS.glob("*pstore-part*"):
        shutil.copy(part, tmp_path)
    assert rows(tmp_path, "panic") == rows(PANICS / "linux2.6-i386-pstore-merged.txt", "panic")


def test_only_the_samples_of_one_bug_share_a_signature():
    signatures = {Path(each["path"]).name: each["signature"] for each in rows("triage", PANICS, status=3)}
    assert signatures.pop("linux2.6-i386-syslog.txt") == signatures["linux2.6-i386-pstore-merged.txt"]
    assert signatures.pop(NO_PANIC) is signatures.pop("linux2.6-i386-pstore-part1.txt") is None
    assert len(set(signatures.values()) - {None}) == len(signatures)
    assert signatures["linux-arm-kasan-selftest.txt"].startswith("1:KASAN: slab-out-of-bounds:kmalloc_oob_right|")
