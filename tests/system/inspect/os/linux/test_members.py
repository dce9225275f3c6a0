"""What Linux's subjects need of a kernel's types is in those of kernels that the lab cannot boot. See tests/members."""
import functools
import lzma
import os
import re
from collections import namedtuple

import pytest
from apple import SAMPLES, needs_samples
from harness import BUILD, ROOT, must

pytestmark = needs_samples
KERNELS = ["centos8.1-4.18-aarch64", "ubuntu-5.4-x86_64", "android13-5.10-aarch64", "rhel9.3-5.14-x86_64"]
LookUp = namedtuple("LookUp", "outcome file line function names error")

# Failures that only a made-up kernel can lead to.
HARMLESS = [
    "there is no struct dm_mod::",  # a module's types are not in the kernel's BTF
    "struct pcpu_dstats is declared",  # it came with the function whose name leads there
    "no enumerator NR_IPI",  # it came with ipi_desc
    "no member rcu_node_entry",  # only preemptible RCU has that, or a task to point to
]

# The functions that have another way, or give no value, if a look-up fails.
MAY_DO_WITHOUT = {"is_heap", "kti_linux_user_path", "call_text", "option"}
MAY_DO_WITHOUT_IN = "inspect/os/linux/sysctl/values.c"

# The names in branches that are for other kernels than these. Add one only if the types choose that branch.
OF_OTHER_KERNELS = set("""
    NETDEV_PCPU_STAT_DSTATS NETDEV_PCPU_STAT_TSTATS T_SHARED T_UNBINDABLE _folio_dtor _folio_order barn_list bp_offset bp_reg
    bpf_ksym btf_module curr_ret_stack drops0 drops1 enter_event enter_fields folio free_huge_pages ftrace_ops
    ftrace_ret_stack gfporder hash_cell interface_ptr ipi_descs ipi_irqs irq_stat_info kcore_list ksym_lnode lnode main
    maple_tree mnt_next_for_sb mnt_node nb_args nr_huge_pages num_orcs orc_entry orc_unwind orc_unwind_ip pages_allocated
    pcpu_stat_type printk_safe_seq_buf queue_hw_ctx rcu_node_entry ret_stack rethooks s_mem sheaves_full slab_sheaf sp_offset
    sp_reg stack_record syscall_metadata throttled_time tk_data trace_eprobe trace_probe_event trampoline_size user_arg_size
    vmap_node zpool zswap_pool
""".split())


def look_ups(kernel, btf, folder):
    must("flock", BUILD, "make", "-r", "-s", "-j2", "-C", ROOT, f"BUILD={os.environ.get('KT_BUILD', 'build')}",
         os.environ.get("KT_BUILD", "build") + "/tests/members", timeout=600)
    (folder / "btf").write_bytes(btf)
    output = must(BUILD / "tests/members", kernel.rsplit("-")[-1], folder / "btf", timeout=600)
    return [LookUp(*line.split("\t")) for line in output.splitlines()]


def btf_of(kernel):
    return lzma.decompress((SAMPLES / f"btf/{kernel}.btf.xz").read_bytes())


def is_miss(each):
    if each.outcome == "done without" and (each.function in MAY_DO_WITHOUT or each.file == MAY_DO_WITHOUT_IN):
        return False
    return each.error and not any(words in each.error for words in HARMLESS)


def strings_of(btf):
    header, start, size = (int.from_bytes(btf[at:at + 4], "little") for at in (4, 16, 20))
    return frozenset(btf[header + start:header + start + size].decode().split("\0"))


@functools.cache
def known_or_probed(file, known):
    return known | set(re.findall(r"\w+", " ".join(re.findall(r'kti_has\([^"]*"([^"]*)"', (ROOT / file).read_text()))))


def lacking_names(each, known):
    """Those that are nowhere in the BTF, and that its file does not ask about first."""
    known = known_or_probed(each.file, known)
    for literal in re.findall(r'"([^"%]*)"', each.names):
        words = [set(re.findall(r"(?<!\w)[A-Za-z_]\w*(?![\w:])", form)) - {"struct", "unsigned", "long", "void"}
                 for form in literal.split("|")]
        yield from min((form - known for form in words), key=len)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_kernel_has_what_the_subjects_need(kernel, tmp_path):
    btf = btf_of(kernel)
    found = look_ups(kernel, btf, tmp_path)
    assert {f"{each.file}:{each.line}: {each.error}" for each in found if is_miss(each)} == set()

    # A look-up that never ran was tried on no type, so only its names can be checked.
    unreached = [each for each in found if each.outcome == "unreached"]
    assert len(unreached) < sum(each.outcome == "reached" for each in found) / 2
    known = strings_of(btf) | OF_OTHER_KERNELS
    own_arch = "x86|orc" if "x86" in kernel else "aarch64"
    assert {f"{each.file}:{each.line}: {name}" for each in unreached for name in lacking_names(each, known)
            if "/arch/" not in each.file or re.search(own_arch, each.file)} == set()


def test_a_member_a_type_or_an_enumerator_that_is_renamed_is_missed(tmp_path):
    names = {"rcv_wup", "nr_huge_pages", "cmd_flags", "current_func", "running_timer", "fl_start", "vm_pgoff", "jited_len",
             "inet_timewait_sock", "MEMCG_OOM_KILL"}
    btf = btf_of(KERNELS[1])
    for name in names:
        btf = btf.replace(f"\0{name}\0".encode(), f"\0{name[:-1]}Z\0".encode())
    errors = {each.error for each in look_ups(KERNELS[1], btf, tmp_path) if is_miss(each)}
    assert names <= {error.split()[-1] for error in errors}
