# shellcheck shell=bash disable=SC2154
# What the lab's scripts share: Debian's packages, modules, an initramfs under $root, and QEMU.
# A script sets arch, target, kernel, suite, refresh, timeout and out.

say() { printf '[%4ds] %s\n' "$SECONDS" "$*" >&2; }
die() { printf '%s: %s\n' "${0##*/}" "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }

cache=$(realpath -m "${XDG_CACHE_HOME:-$HOME/.cache}/ktinspect-lab")
work=$(mktemp -d)
root=$work/root
qemu_pid=''

cleanup() {
	[[ -z $qemu_pid ]] || kill "$qemu_pid" 2>/dev/null || true
	rm -rf "$work"
}
trap cleanup EXIT

# ----------------------------------------------------------------- packages

# apt keeps the system's sources but gets private state, so a foreign
# architecture needs no `dpkg --add-architecture`.
# usage: use_packages_of ARCH [SUITE]
use_packages_of() {
	local sources=() uri
	if [[ -n ${2-} ]]; then
		use_packages_of "$(dpkg --print-architecture)"
		# shellcheck disable=SC2016 # apt expands it
		uri=$(apt-get "${apt_options[@]}" indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
		echo "deb $uri $2 main" >"$work/sources.list"
		sources=(-o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null)
	fi
	arch=$1 apt_dir=$cache/apt-$1${2:+-$2}
	apt_options=(-o "APT::Architecture=$arch" -o "APT::Architectures=$arch"
		-o "Dir::State::Lists=$apt_dir/lists" -o "Dir::State::status=$apt_dir/status"
		-o "Dir::Cache=$apt_dir" -o Dir::Cache::pkgcache=pkgcache.bin
		-o "APT::Sandbox::User=$(id -un)" "${sources[@]}")
	mkdir -p "$apt_dir/lists/partial" "$cache/pkg"
	(flock 9 && update_lists) 9>"$apt_dir/lock-lists"
}

# Mirrors drop old versions, so lists go stale.
update_lists() {
	[[ -z $(find "$apt_dir/updated" -mmin -360 2>/dev/null) ]] || ((refresh)) || return 0
	say "updating package lists for $arch"
	touch "$apt_dir/status"
	apt-get "${apt_options[@]}" -qq update >&2
	rm -rf "$apt_dir/answers"
	touch "$apt_dir/updated"
}

# ask_apt ARGS...: apt-cache, which is slow to start, so its answers are kept until the lists change.
ask_apt() {
	local answer="$apt_dir/answers/$*"
	if [[ ! -e $answer ]]; then
		mkdir -p "$apt_dir/answers"
		apt-cache "${apt_options[@]}" "$@" >"$answer.$$" || return
		mv "$answer.$$" "$answer"
	fi
	cat "$answer"
}

# field PACKAGE NAME: print a control field of the candidate version.
field() {
	ask_apt show --no-all-versions "$1" 2>/dev/null | sed -n "s/^$2: //p"
}

# depends PACKAGE REGEX: print the direct dependencies whose names match.
depends() {
	field "$1" Depends | tr ',|' '\n' | awk -v re="$2" '$1 ~ re { print $1 }'
}

# unpack PACKAGE: print the directory that holds its files, fetching it once.
# It runs in a subshell, whose end frees the lock.
unpack() {
	local version dir tmp
	version=$(field "$1" Version) || true
	[[ -n $version ]] || die "no package $1 for $arch (try --refresh)"
	dir=$cache/pkg/$1_${version#*:}_$arch
	exec 9>"$dir.lock"
	flock 9
	if [[ ! -d $dir ]]; then
		say "fetching $1 $version"
		tmp=$(mktemp -d "$cache/pkg/partial.XXXXXX")
		if ! (cd "$tmp" && apt-get "${apt_options[@]}" -qq download "$1" >&2 &&
			dpkg -x ./*.deb files); then
			rm -rf "$tmp"
			die "cannot fetch $1 (try --refresh)"
		fi
		mv -T "$tmp/files" "$dir"
		rm -rf "$tmp"
	fi
	echo "$dir"
}

# Sets image, release, version, image_dirs and vmlinuz.
fetch_kernel() {
	local package
	use_packages_of "$arch" "$suite"
	image=$(depends "$kernel" '^linux-image-[0-9]') || die "no package $kernel for $arch"
	image=${image:-$kernel}
	release=${image#linux-image-}
	release=${release%-unsigned}
	# Newer kernels come in several packages.
	image_dirs=()
	for package in "$image" $(depends "$image" "^linux-(base|binary|modules)-[0-9]"); do
		image_dirs+=("$(unpack "$package")/")
	done
	vmlinuz=$(find "${image_dirs[@]}" -type f -name 'vmlinu[xz]*' -print -quit)
	[[ -f $vmlinuz ]] || die "$image holds no kernel"
	version=$(field "$image" Version)
}

# The same, for a kernel that was built in $tree.
use_tree() {
	[[ -f $tree/vmlinux && -f $tree/Module.symvers ]] || die "$tree holds no kernel that was built with its modules"
	tree=$(realpath "$tree")
	release=$(<"$tree/include/config/kernel.release") version=$(stat -c %Y "$tree/vmlinux") image_dirs=("$tree/")
	vmlinuz=$(find "$tree"/arch/*/boot -maxdepth 1 -type f -regex '.*/\(bz\)?Image' -print -quit)
	vmlinuz=${vmlinuz:-$tree/vmlinux}
}

# build_modules FOLDER: against the kernel's tree, or its unpacked headers.
build_modules() {
	if [[ -n ${tree-} ]]; then
		local tools=("CROSS_COMPILE=$target-linux-gnu-" "ARCH=$(sed -n 's|^# Linux/\(\w*\) .*|\1|p' "$tree/.config")")
		! grep -qx CONFIG_CC_IS_CLANG=y "$tree/.config" || tools+=(LLVM=1)
		make -C "$tree" M="$1" "${tools[@]}" modules
		return
	fi

	local tree=$work/headers headers=linux-headers-$release
	[[ -d $tree ]] || merge_headers "$tree" "$headers"
	# Their BTF would need pahole, and another suite's headers name a gcc that this one lacks.
	make -C "$tree/usr/src/$headers" M="$1" CROSS_COMPILE="$target-linux-gnu-" \
		CC="$target-linux-gnu-gcc" CONFIG_DEBUG_INFO_BTF_MODULES= CONFIG_CC_HAS_MIN_FUNCTION_ALIGNMENT= modules
}

# usage: merge_package TREE PACKAGE
merge_package() {
	local dir
	dir=$(unpack "$2")
	cp -al "$dir/." "$1" 2>/dev/null || cp -a --remove-destination "$dir/." "$1"
}

# usage: lend_libraries TREE
# A later suite's modpost and objtool need that suite's libraries, so each gets a wrapper.
lend_libraries() {
	local root=$1/libraries program
	[[ -n $suite ]] || return 0
	mkdir -p "$root/lib"
	use_packages_of "$arch" "${suite%-backports}"
	add_libraries libdw-dev '^(lib(c6|elf1t64|elf1|zstd1)|zlib1g)$'
	for program in "$1"/usr/lib/linux-kbuild-*/{scripts/mod/modpost,tools/objtool/objtool}.real*; do
		mv "$program" "$program.elf"
		echo "#!/bin/sh"$'\n'"exec $root/lib/ld-linux* --library-path $root/lib $program.elf \"\$@\"" >"$program"
		chmod +x "$program"
	done
}

merge_headers() {
	local tree=$1 headers=$2 package
	mkdir "$tree"
	# The packages refer to one another by relative links: merge them.
	for package in "$headers" $(depends "$headers" '^linux-(headers|kbuild)-'); do
		# The build's own programs run on the host.
		if [[ $package == linux-kbuild-* ]]; then
			(refresh=0 use_packages_of "$(dpkg --print-architecture)" "$suite" &&
				merge_package "$tree" "$package" && lend_libraries "$tree")
		else
			merge_package "$tree" "$package"
		fi
	done
	# The top Makefile names the shared headers by their installed path.
	sed -i -E "s|([ =])/usr/src/|\1$tree/usr/src/|" "$tree/usr/src/$headers/Makefile"
}

# ---------------------------------------------------------------- initramfs

# add_module NAME: copy a module after its dependencies and queue it for
# loading. A name that has no file is taken to be built in.
add_module() {
	local name=${1//-/_} file dep
	[[ ! -e $root/mod/$name.ko ]] || return 0
	file=$(find "${image_dirs[@]}" -name "${name//_/[-_]}.ko*" -print -quit)
	[[ -n $file ]] || return 0
	xz -dcf "$file" >"$root/mod/$name.ko"
	for dep in $(tr '\0' '\n' <"$root/mod/$name.ko" | sed -n 's/^depends=//p' | tr , ' '); do
		add_module "$dep"
	done
	echo "$name" >>"$root/mod/order"
}

pack() { (cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$1"; }

# add_libraries PACKAGE REGEX: copy the libraries of those of its dependencies that match.
add_libraries() {
	local package dir
	for package in $(ask_apt depends --recurse --important "$1" | grep -E "$2"); do
		dir=$(unpack "$package")
		find "$dir/" -xtype f -regex '.*-linux-gnu/[^/]*\.so[0-9.]*' -exec cp -P {} "$root/lib" \;
	done
}

# add_program PACKAGE NAME FOLDER [REGEX]: copy a program and the libraries it links to.
add_program() {
	local dir
	dir=$(unpack "$1")
	find "$dir/" -type f -path "*bin/$2" -exec cp {} "$root/$3" \;
	add_libraries "$1" "${4:-^(libc6$|libxen|zlib|liblzma|libzstd)}"
}

# --------------------------------------------------------------------- QEMU

# qmp JSON: send one command and wait for its reply, skipping events.
qmp() {
	local reply
	echo "$1" >&"$qmp_in"
	while read -r -t "$timeout" -u "$qmp_out" reply; do
		case $reply in
		'{"return"'*) return ;;
		'{"error"'*) die "QEMU refused $1: $reply" ;;
		esac
	done
	die "QEMU did not answer $1"
}

# dump FORMAT FILE
dump() {
	qmp "$(printf '{"execute":"dump-guest-memory","arguments":%s}' \
		"{\"paging\":false,\"format\":\"$1\",\"protocol\":\"file:$2\"}")"
}

# await REGEX: wait until the console shows it.
await() {
	local deadline=$((SECONDS + timeout))
	until grep -aqsE "$1" console.log; do
		if grep -aqs LAB-FAILED console.log || ! kill -0 "$qemu_pid" 2>/dev/null; then
			die "the guest failed; see $out/console.log"
		fi
		((SECONDS < deadline)) || die "timed out; see $out/console.log"
		sleep 0.2
	done
}

# await_event NAME: wait until QEMU reports it.
await_event() {
	local reply
	while read -r -t "$timeout" -u "$qmp_out" reply; do
		[[ $reply != *"\"$1\""* ]] || return 0
	done
	die "the guest failed or timed out; see $out/console.log"
}

# start_qemu COMMAND...: with its QMP on standard input and output.
start_qemu() {
	mkfifo "$work/qmp.in" "$work/qmp.out"
	"$@" <"$work/qmp.in" >"$work/qmp.out" &
	qemu_pid=$!
	exec {qmp_in}>"$work/qmp.in" {qmp_out}<"$work/qmp.out"
	qmp '{"execute":"qmp_capabilities"}'
}

stop_qemu() {
	echo '{"execute":"quit"}' >&"$qmp_in"
	wait "$qemu_pid" || true
	qemu_pid=''
}
