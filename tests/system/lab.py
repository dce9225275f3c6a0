"""Cores of real Debian kernels, each made on first use and kept in build/lab.

A core's name is ARCH-KERNEL-DUMPER-SCENARIO, and then any +VARIANTs.
"""
import fcntl
import os
import shutil
from itertools import product
from pathlib import Path

import pytest
from harness import BUILD, ROOT, must

LAB = ROOT / "tests/lab"
BUILT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ktinspect-lab/built"
SCENARIOS = ["sysrq", "live", "oops", "irq", "null-call", "overflow", "nmi", "hang", "spin", "oom"]
# Debian has cloud kernels for two architectures. The others have these.
FLAVOURS = {"riscv64": "riscv64", "ppc64el": "powerpc64le", "s390x": "s390x"}
KERNELS = {
    "6.1": "--kernel linux-image-{flavour}",
    "6.1generic": "--kernel linux-image-{}",
    "6.1rt": "--kernel linux-image-rt-{}",
    "6.12": "--kernel linux-image-6.12-{flavour}",
    "6.12page64k": "--kernel linux-image-6.12-{flavour}-64k",
    "backports": "--suite bookworm-backports --kernel linux-image-{flavour}",
    "trixie": "--suite trixie --kernel linux-image-{flavour}",
    "6.12generic": "--kernel linux-image-6.12-{}",
    "6.12rt": "--kernel linux-image-6.12-rt-{}",
    "5.10": "--suite bullseye --kernel linux-image-{flavour}",
    "latest": "--suite trixie-backports --kernel linux-image-{flavour}",
    "trixiepage16k": "--suite trixie --kernel linux-image-{}-16k",
    "fp": f"--tree {BUILT}/{{}}-fp",
    "lto": f"--tree {BUILT}/{{}}-lto",
}
VARIANTS = {
    "bare": "--no-debuginfo",
    "la57": "--cpu qemu64,+la57",
    "nonote": "--no-vmcoreinfo",
    "onecpu": "--cpus 1",
    "tracers": "--tracers",
    "history": "--history --cpus 3",
    "pauth": "--cpu max,pauth-impdef=on",
    "hash": "--cpu power8",
    "incidents": "--incidents --tasks 10 --mem 640",
    "waits": "--waits --tasks 5 --cpus 4 --mem 384",
    "cgroup1": "--cgroups 1",
    "sid": "--filter sid",
    "small": "--tasks 5",
    "poison": "--slub-debug FZPU",
}

FEW = ["amd64-6.1-qemu-irq", "amd64-6.1-kdump-oops", "amd64-6.1-qemu-oom+history"]
MORE = [
    "amd64-6.12-qemu-overflow+bare+tracers+la57+nonote",
    "amd64-6.12-kdump-hang+bare",
    "arm64-6.12-qemu-irq+bare+pauth",
    "arm64-6.12-qemu-spin+bare+history",
    "s390x-backports-qemu-sysrq+bare+small",
]
EVERY_SCENARIO = [
    f"{arch}-{kernel}-{dumper}-{scenario}"
    for scenario, dumper, arch, kernel in product(SCENARIOS, ["qemu", "kdump"], ["amd64", "arm64"], ["6.1", "6.12"])
    if (scenario, arch) != ("nmi", "arm64") and (dumper == "qemu" or (scenario != "live" and (arch, kernel) != ("arm64", "6.1")))
]
OTHER_BUILDS = [
    "amd64-5.10-kdump-sysrq",
    "arm64-5.10-qemu-oops+bare+small",
    "amd64-latest-qemu-sysrq+bare",
    "amd64-6.1rt-qemu-hang+bare",
    "amd64-6.12rt-kdump-irq+bare",
    "amd64-6.1generic-kdump-oops+bare+onecpu",
    "amd64-6.12generic-qemu-hang+bare",
    "arm64-6.12generic-qemu-oops+bare",
    "amd64-6.1-kdump-sysrq+tracers",
    "arm64-6.12-qemu-sysrq+bare+tracers",
    "amd64-6.12-kdump-oops+bare+history",
    "amd64-6.1-kdump-sysrq+history",
    "amd64-6.12-qemu-live+bare+history",
    "amd64-6.12-kdump-oops+bare+small+sid",
    "arm64-trixiepage16k-qemu-sysrq+bare+small+pauth",
    "amd64-6.1-qemu-hooked+bare+small",
    "amd64-6.12-qemu-hooked+small",
    "arm64-6.12-qemu-hooked+bare+small",
    "riscv64-trixie-qemu-irq+bare+small",
    "riscv64-trixie-qemu-oops+small",
    "ppc64el-6.1-qemu-irq+small",
    "ppc64el-backports-qemu-oops+bare+small",
    "ppc64el-backports-qemu-sysrq+bare+small+hash+onecpu",
    "s390x-6.1-qemu-irq+small",
]
# Kernels that someone has to build first, as docs/linux.md says.
OTHER_BUILDS += [name for name in ("amd64-fp-qemu-irq+small", "amd64-fp-qemu-sysrq+small", "arm64-lto-qemu-sysrq+small")
                 if (BUILT / name.split("-qemu")[0]).is_dir()]
# With frame pointers, x86 leaves out of its oops the caller of a function that has no frame.
LOSES_A_CALLER = ["amd64-fp-qemu-irq+small"]
WITHOUT_BTF = ("ppc64el-6.1-", "s390x-6.1-")
CORES = FEW + MORE if os.environ.get("KT_LINUX_MORE") else FEW
if os.environ.get("KT_LINUX_MATRIX"):
    CORES = list(dict.fromkeys(FEW + MORE + OTHER_BUILDS + EVERY_SCENARIO))
# Their /proc/PID/stack has the kretprobe's trampoline for a caller, so they are not scored like the rest.
OLD_KRETPROBES = [f"{arch}-5.10-qemu-sysrq+history" for arch in ("amd64", "arm64") if os.environ.get("KT_LINUX_MATRIX")]

# The machine's state is scored on these. Debian 12's makedumpfile filters only its own architecture, and only up to 6.1.
INCIDENTS = ["amd64-6.1-kdump-sysrq+incidents"]
if os.environ.get("KT_LINUX_MATRIX"):
    INCIDENTS += [
        "amd64-5.10-kdump-sysrq+incidents+cgroup1",
        "amd64-6.12-kdump-sysrq+bare+incidents+sid",
        "amd64-latest-qemu-sysrq+bare+incidents",
        "arm64-6.1-qemu-sysrq+bare+incidents",
        "arm64-6.12-qemu-sysrq+bare+incidents",
        "s390x-backports-qemu-sysrq+bare+incidents",
        "riscv64-trixie-qemu-sysrq+bare+incidents",
        "ppc64el-backports-qemu-sysrq+bare+incidents",
    ]
elif os.environ.get("KT_LINUX_MORE"):
    INCIDENTS += ["arm64-6.12-qemu-sysrq+bare+incidents"]
WAITS = [f"{build}-qemu-sysrq+bare+waits" for build in ("amd64-6.1", "arm64-6.12") if os.environ.get("KT_LINUX_MATRIX")]

# Crashes that only `why` is scored on.
PLANTED = [
    "amd64-6.1-qemu-freed+bare+small+poison",
    "amd64-6.12-qemu-freed+bare+small",
    "amd64-6.1-qemu-list+bare+small",
    "amd64-6.12-qemu-wild+bare+small",
    "arm64-6.12-qemu-freed+bare+small+poison",
    "amd64-6.12-qemu-mce+bare+small",
    "amd64-6.1-qemu-live+bare+small",
    "arm64-6.12-qemu-list+bare+small",
    "amd64-6.1-qemu-abba+bare+small",
    "arm64-6.12-qemu-abba+bare+small",
    "amd64-6.12-qemu-hog+bare+small",
    "amd64-6.1-qemu-rcu-stall+bare+small",
    "amd64-6.12-qemu-reader+bare+small",
    "amd64-6.1-qemu-leaked+bare+small",
    "amd64-6.1-qemu-double-free+bare+small",
    "amd64-6.12-qemu-refcount+bare+small",
    "amd64-5.10-qemu-freed+bare+small+poison",
] if os.environ.get("KT_LINUX_MATRIX") else []


def lab(name: str) -> Path:
    if name not in CORES + OLD_KRETPROBES + INCIDENTS + PLANTED + WAITS:
        pytest.skip(f"KT_LINUX_MORE=1 makes {name}")
    (BUILD / "lab").mkdir(exist_ok=True)
    with open(BUILD / "lab" / f"{name}.lock", "w") as lock:  # Tests run side by side.
        fcntl.flock(lock, fcntl.LOCK_EX)
        return made(BUILD / "lab" / name)


def made(folder: Path) -> Path:
    base, *variants = folder.name.split("+")
    arch, kernel, dumper, scenario = base.split("-", 3)
    if (folder / "manifest").exists() and ("bare" in variants or (folder / "vmlinux").exists()):
        return folder
    if "ID=debian" not in Path("/etc/os-release").read_text().split() and not os.environ.get("CI"):
        pytest.skip("the kernel is fetched from this machine's package sources, which must be Debian's")
    options = [f"--arch {arch} --scenario {scenario}", "--kdump" if dumper == "kdump" else "--mem 256"]
    options += [KERNELS[kernel].format(arch, flavour=FLAVOURS.get(arch, f"cloud-{arch}")), *map(VARIANTS.__getitem__, variants)]
    shutil.rmtree(folder, ignore_errors=True)
    must(LAB / "make-linux-core", folder, "--timeout", "300", *" ".join(options).split(), timeout=900)
    return folder


def truth(folder: Path, name: str) -> str:
    return (folder / "truth" / name).read_text(errors="replace")


def manifest(folder: Path) -> dict[str, str]:
    return dict(line.split("=", 1) for line in (folder / "manifest").read_text().splitlines())


def has_btf(name: str) -> bool:
    return not name.startswith(WITHOUT_BTF)


def has_option(name: str, option: str) -> bool:
    return f"\nCONFIG_{option}=y" in (lab(name) / "config").read_text()
