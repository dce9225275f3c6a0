"""libkt as another kernel would link it, and the checks that guard the tree."""
import re
import sys

import pytest
from harness import BUILD, ROOT, must, run

LIBKT = BUILD / "x86_64/libkt.a"
CHECK = [sys.executable, ROOT / "tools/check-structure"]


def linked(tmp_path, *entry_points):
    """What a kernel that calls only these gets from libkt, and what it has to supply."""
    must("ld", "-r", "-o", tmp_path / "part.o", *(f"--undefined={name}" for name in entry_points), LIBKT)
    symbols = re.findall(r"(\w) (\w+)$", must("nm", tmp_path / "part.o"), re.M)
    gets = {name for kind, name in symbols if kind != "U"}
    return gets, {name for _, name in symbols if name.startswith("kt_")} - gets


def test_a_kernel_that_wants_only_gdb_writes_four_functions(tmp_path):
    gets, supplies = linked(tmp_path, "kt_gdb_enable", "kt_trap")
    assert supplies == {"kt_port_read", "kt_port_write", "kt_port_gdb_getc", "kt_port_gdb_putc"}
    assert not gets & {"kt_panic", "kt_log", "kt_format"}


def test_a_kernel_that_wants_only_panics_writes_two(tmp_path):
    gets, supplies = linked(tmp_path, "kt_panic", "kt_panic_init", "kt_trap")
    assert supplies == {"kt_port_read", "kt_port_console_write"}
    assert not gets & {"kt_gdb_enable", "kt_remote_feed"}


def test_the_smallest_stub_leaves_out_what_is_optional(tmp_path):
    optional = {"kt_vm_run", "kt_gdb_add_hardware", "kt_remote_extras"}
    assert optional <= linked(tmp_path, "kt_gdb_enable", "kt_trap")[0]
    assert not optional & linked(tmp_path, "kt_gdb_enable_minimal", "kt_trap")[0]


def test_a_kernel_that_is_built_with_cmake_links(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.13)
        project(kernel C)
        add_subdirectory({ROOT} libkt)
        add_executable(kernel main.c)
        target_link_libraries(kernel PRIVATE kt)""")
    (tmp_path / "main.c").write_text("""
        #include <kt/gdb.h>
        #include <kt/port.h>
        size_t kt_port_read(void *dst, uint64_t src, size_t len) { return 0; }
        size_t kt_port_write(uint64_t dst, const void *src, size_t len) { return 0; }
        int kt_port_gdb_getc(void) { return -1; }
        void kt_port_gdb_putc(uint8_t byte) { __builtin_putchar(byte); }
        int main(void) { kt_gdb_enable(NULL); }""")
    must("cmake", "-S", tmp_path, "-B", tmp_path / "out")
    must("cmake", "--build", tmp_path / "out")
    assert " T kt_remote_feed" in must("nm", tmp_path / "out/kernel")


def test_libkt_takes_a_sanitized_kernels_flags_and_stays_uninstrumented(tmp_path):
    flags = "-fsanitize=kernel-address,undefined -fasan-shadow-offset=0x1000 -fsanitize-coverage=trace-pc"
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.13)
        project(kernel C)
        string(APPEND CMAKE_C_FLAGS " {flags}")
        add_compile_options({flags})
        add_subdirectory({ROOT} libkt)""")
    must("cmake", "-S", tmp_path, "-B", tmp_path / "out", "-DCMAKE_C_COMPILER=gcc")
    must("make", "-C", tmp_path / "out/libkt", "stub/base/format.o")
    must("make", "-f", ROOT / "libkt.mk", "CC=gcc", f"CFLAGS={flags}", "libkt/stub/base/format.o", cwd=tmp_path)
    assert not re.search("asan|ubsan|sanitizer", must("nm", *tmp_path.glob("**/format*.o")))


def test_each_public_header_stands_alone_in_c_and_in_cxx():
    for header in (ROOT / "stub/include/kt").glob("*.h"):
        for language in ("c", "c++"):
            must("clang", "-x", language, "-ffreestanding", "-nostdlibinc", "-fsyntax-only", "-Wall", "-Werror",
                 f"-I{ROOT}/stub/include", "-", input=f"#include <kt/{header.name}>\n")


def test_the_check_of_layers_finds_a_breach(tmp_path):
    for path, text in {
        "inspect/base/a.c": '#include "inspect/debug/b.h"\n',
        "inspect/debug/b.h": "#include <stdio.h>\n",
        "examples/kernel/c.c": '#include "stub/stop/d.h"\n',
        "stub/stop/d.h": "#include <stdio.h>\n",
    }.items():
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(text)
    done = run(*CHECK, "includes", tmp_path)
    assert done.returncode == 1
    assert sorted(re.findall(r"/(\w)\.\w: may not", done.stderr)) == ["a", "c", "d"]


@pytest.mark.parametrize("files, problem", [
    ("a/0 b/1", "between folders"), ("a/0 a/1 a/2 a/3 a/4 a/5 a/6", "of 7 files"), ("a/0 a/1 a/2 a/3 a/4 a/5", None)])
def test_the_check_of_links_finds_a_cycle_that_is_long_or_between_folders(tmp_path, files, problem):
    paths = [tmp_path / f"{name}.o" for name in files.split()]
    for i, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        callee = f"f{(i + 1) % len(paths)}"
        must("cc", "-xc", "-c", "-", "-o", path, input=f"void {callee}(void); void f{i}(void) {{ {callee}(); }}")
    done = run(*CHECK, "cycles", tmp_path)
    assert (done.returncode, done.stderr) == (0, "") if problem is None else done.returncode == 1 and problem in done.stderr


def test_the_check_of_architectures_finds_a_name_outside_their_folders(tmp_path):
    for path, text in {
        "inspect/os/linux/a.c": "/* As on x86\n * and arm64. */\nbool is_arm64;\n",
        "inspect/logs/b.c": 'const char *start = "/*", *name = "s390x"; /* a name */\n',
        "inspect/format/c.h": "#define MACHINE EM_386\n",
        "inspect/debug/d.c": '#include "inspect/arch/riscv64/riscv64.h"\n',
        "inspect/live/e.c": "void arm_timer(int ITEM_END, int tippc);\n",
        "inspect/os/linux/arch/f.c": "bool is_arm64;\n",
    }.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    done = run(*CHECK, "architectures", tmp_path)
    assert done.returncode == 1
    assert sorted(re.findall(r"/(\w)\.\w:(\d+): names", done.stderr)) == [("a", "3"), ("b", "1"), ("c", "1"), ("d", "1")]


def test_the_check_of_tags_finds_one_that_has_two_definitions(tmp_path):
    (tmp_path / "inspect").mkdir()
    (tmp_path / "inspect/a.h").write_text("struct kti_pool { int a; };\nstruct kti_lane { int a; };\n")
    (tmp_path / "inspect/b.c").write_text("struct kti_pool { long b; };\nstruct kti_lane *lane;\n")
    done = run(*CHECK, "tags", tmp_path)
    assert done.returncode == 1 and re.findall(r"defines (\w+)", done.stderr) == ["kti_pool"]


def test_the_check_of_imports_finds_a_stranger(tmp_path):
    source = "int puts(const char *), kt_port_cpu(void); int kt_f(void) { return puts(0) + kt_port_cpu(); }"
    must("gcc", "-ffreestanding", "-fno-pie", "-x", "c", "-c", "-o", tmp_path / "f.o", "-", input=source)
    done = run(*CHECK, "imports", ROOT / "stub/include/kt/port.h", tmp_path / "f.o")
    assert done.returncode == 1 and re.findall(r"imports (\w+)", done.stderr) == ["puts"]
