"""Physical pages, and the structures that describe them."""
from dumps import KDUMP, PAGE
from harness import ktinspect, row, value
from lab import lab


def test_virt_to_page_gives_the_entry_of_the_kernels_own_array():
    core = lab(KDUMP) / "core.d31.zlib"
    for address in ("init_task.comm", "init_task.tasks.next", "&runqueues"):
        pfn = int(row(core, "translate", value(core, f"(void *){address}"))["physical"], 16) // PAGE
        assert value(core, f"virt_to_page({address})") == value(core, f"*(struct page **)&vmemmap_base + {pfn}")
    done = ktinspect(core, "print", "virt_to_page(0)")
    assert done.returncode == 1 and "no physical address" in done.stderr
