"""Types of Linux and its modules by name: from DWARF, and from the BTF in the dump."""
import pexpect
import pytest
from harness import KTINSPECT, LIMIT, gdb, ktinspect, printed, row
from lab import lab, truth

CORE = "amd64-6.1-kdump-sysrq+incidents"


@pytest.fixture(params=["dwarf", "btf"])
def target(request):
    return *(["--no-debuginfo"] if request.param == "btf" else []), lab(CORE) / "core.d31.zlib"


def value(target, expression):
    return row(*target, "print", expression)["value"]


def test_a_modules_structure_has_the_layout_that_gdb_finds(target):
    layout = row(*target, "type", "struct loop_device")
    offsets = {member["name"]: member["offset"] for member in layout["members"]}
    assert {"lo_number", "lo_backing_file", "tag_set"} < set(offsets)
    asked = ["sizeof(struct loop_device)", "(int)Lo_rundown", *(f"(long)&((struct loop_device *)0)->{name}" for name in offsets)]
    theirs = printed(gdb(next((lab(CORE) / "debug").rglob("loop.ko")), commands=[f"print {text}" for text in asked]))
    assert [layout["size"], value(target, "(int)Lo_rundown"), *offsets.values()] == [int(text) for text in theirs]


def test_a_modules_type_works_in_casts_container_of_and_walks(target):
    disk = row(*target, 'walk superblock | where s_id == "loop0" | print s_bdev->bd_disk')["s_bdev->bd_disk"]
    device = f"((struct loop_device *)((struct gendisk *){disk})->private_data)"
    assert value(target, f"{device}->lo_backing_file->f_path.dentry->d_name.len") == len("image")
    assert value(target, f"container_of(&{device}->tag_set, struct loop_device, tag_set)->lo_disk == {disk}") == 1
    # A request queue is on its tag set's list, which has one entry. Seen from there, the head is in the device.
    walk = f"walk list &((struct gendisk *){disk})->queue->tag_set_list loop_device tag_set.tag_list"
    assert row(*target, f"{walk} | print lo_disk")["lo_disk"] == disk


def test_tab_completes_a_modules_structure(target, tmp_path):
    environment = {"HOME": str(tmp_path), "TERM": "xterm", "INPUTRC": "/dev/null", "PAGER": ""}
    with pexpect.spawn(str(KTINSPECT), [str(word) for word in target], env=environment, timeout=LIMIT) as shell:
        shell.expect_exact("ktinspect> ")
        shell.send("type struct loop_devi\t\r")
        shell.expect_exact("lo_backing_file")


def test_a_modules_function_has_its_type(target):
    assert row(*target, "type", "lo_ioctl")["type"].startswith("int (struct block_device *, fmode_t")


def test_a_name_can_be_sought_in_one_module(target):
    assert value(target, "sizeof(struct loop::loop_device)") == value(target, "sizeof(struct loop_device)")
    assert ktinspect(*target, "type", "struct brd::loop_device").returncode == 1


def test_a_modules_variable_has_its_type_from_dwarf():
    assert row(lab(CORE) / "core.d31.zlib", "type", "loop_index_idr")["type"] == "struct idr"


def test_an_unknown_type_is_one_error_with_no_word_of_modules(target):
    done = ktinspect(*target, "type", "struct no_such_type")
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1 and "no_such_type" in done.stderr


def test_dwarf_is_preferred_to_btf_which_flattens_arrays_of_arrays():
    members = row(lab(CORE) / "core.d31.zlib", "type", "struct mem_cgroup_per_node")["members"]
    assert [member["type"].count("[") for member in members if member["name"] == "lru_zone_size"] == [2]


def test_well_known_variables_print_with_no_debuginfo():
    folder = lab(CORE)
    bare = "--no-debuginfo", folder / "core.d31.zlib"
    assert value(bare, "linux_banner") == truth(folder, "version")
    assert value(bare, "saved_command_line[0]") == ord(truth(folder, "cmdline")[0])
    for name in ["jiffies", "jiffies_64", "avenrun[2]", "init_task.comm", "init_mm.pgd", "panic_cpu.counter", "vm_zone_stat[0]"]:
        assert value(bare, name) == value([folder / "core.d31.zlib"], name)
