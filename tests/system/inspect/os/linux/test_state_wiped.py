"""A page of zeros in place of the kernel's data must not pass for an answer."""
import pytest
from dumps import PAGE, Copy
from harness import ktinspect, rows
from lab import INCIDENTS


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    made = Copy(INCIDENTS[0], tmp_path_factory.mktemp("wiped") / "core")
    yield made
    made.path.unlink()


@pytest.mark.parametrize("command, stages, place", [
    ("zones", "walk zone", "&zone_pgdat->nr_zones"),
    ("zones", "walk zone", "name"),
    ("meminfo", "walk zone", "&::pcpu_nr_units"),
    ("meminfo", "walk zone", "&::nr_vmalloc_pages"),
    ("slabs", 'walk slab_cache | where name == "dentry"', "name"),
    ("vmalloc", "walk vmap | where vm && vm->nr_pages == 256", "vm"),
    ("mounts", 'walk mount | where d_path(this) == "/frozen"', "mnt_devname"),
    ("disks", "walk disk", "part0->bd_device.kobj.name"),
    ("interfaces", 'walk netdev | where name == "dummy1"', "ip_ptr->ifa_list"),
    ("interfaces", 'walk netdev | where name == "dummy1"', "rtnl_link_ops->kind"),
    ("interfaces", 'walk netdev | where name == "dummy1"', "ip_ptr"),
    ("timers", "walk zone", "&::jiffies_64"),
    ("requests", "walk request | where state == 1 && __sector == 2048", "this"),
])
def test_a_wiped_page_makes_the_answer_partial(copy, command, stages, place):
    address = int(rows("--no-debuginfo", copy.original, f"{stages} | head 1 | print at=(void *)({place})")[0]["at"], 16)
    page = address - address % PAGE
    old = copy.read_at(copy.offsets(page)[0], PAGE)
    copy.write(page, bytes(PAGE))
    done = ktinspect("--json", "--no-debuginfo", copy.path, command)
    copy.write(page, old)
    assert done.returncode == (1 if command == "timers" else 3) and "all zeros" in done.stderr, done.stderr
