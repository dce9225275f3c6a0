/* The file is an ELF core that cannot be mapped. Only its RAM is used, through the kernel's page
 * tables as a dump's is: its virtual ranges give zeros where nothing is mapped. */
#include "inspect/live/kcore.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "inspect/live/local.h"

#define MAX_NOTES_SIZE ((uint64_t)1 << 20)
#define NO_ADDRESS ((ElfW(Addr))(-1))
#define VMCOREINFO "VMCOREINFO"
#define BIG_HOST (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

struct ram {
	struct kti_span span; /* physical */
	uint64_t offset;
};

struct kcore {
	struct kti_live live;
	struct kti_memory physical;
	int fd;

	struct kti_arena arena;
	const struct kti_arch *arch;
	KTI_VECTOR(struct ram) ram; /* in order */
	struct kti_note vmcoreinfo;
};

static struct kti_error *explain_refusal(void)
{
	struct kti_arena arena = { 0 };
	int cause = errno;
	bool is_locked = strstr(kti_local_text(&arena, "/sys/kernel/security/lockdown"),
				"[confidentiality]");

	kti_arena_free(&arena);
	return kti_error(
		KTI_EFAILED, "%s%s", strerror(cause),
		cause == ENOENT ? "; the kernel lacks CONFIG_PROC_KCORE, or /proc is not mounted"
		: cause != EACCES && cause != EPERM ? ""
		: is_locked
			? "; the kernel is locked down for confidentiality, and not even root may read its memory"
		: cause == EACCES
			? "; only root may read the kernel's memory"
			: "; it takes CAP_SYS_RAWIO, which a container lacks, and a kernel that is not locked down");
}

static bool read_at(const struct kcore *kcore, uint64_t offset, void *buffer, size_t len)
{
	return offset <= INT64_MAX && pread(kcore->fd, buffer, len, (off_t)offset) == (ssize_t)len;
}

static struct kti_error *read_some(struct kti_memory *memory, uint64_t address, void *buffer,
				   size_t *len)
{
	const struct kcore *kcore = KTI_CONTAINER(memory, struct kcore, physical);
	size_t count = KTI_COUNT_UP_TO(&kcore->ram, address);
	const struct ram *ram = count ? &kcore->ram.items[count - 1] : NULL;

	if (!ram || !kti_span_has(ram->span, address))
		return kti_error(KTI_EABSENT, "physical address 0x%" PRIx64 " is not RAM", address);

	uint64_t within = address - ram->span.start;
	ssize_t got = pread(kcore->fd, buffer, KTI_MIN(*len, ram->span.size - within),
			    (off_t)(ram->offset + within));

	if (got <= 0)
		return kti_error(KTI_EABSENT, "physical address 0x%" PRIx64 " cannot be read: %s",
				 address, strerror(got ? errno : EIO));
	*len = (size_t)got;
	return NULL;
}

static void read_notes(struct kcore *kcore, uint64_t offset, uint64_t size)
{
	uint8_t *bytes = kti_arena_alloc(&kcore->arena, size = KTI_MIN(size, MAX_NOTES_SIZE), 1);
	struct kti_cursor notes = { bytes, read_at(kcore, offset, bytes, size) ? size : 0, BIG_HOST,
				    false };

	/* The NT_PRSTATUS among them is all zeros. */
	for (struct kti_note note; kti_take_note(&notes, &note);)
		if (!strcmp(note.owner, VMCOREINFO))
			kcore->vmcoreinfo = note;
}

/* Before Linux 4.19, only sysfs says where the note is. */
static void find_vmcoreinfo(struct kcore *kcore)
{
	char *rest = kti_local_text(&kcore->arena, "/sys/kernel/vmcoreinfo");
	uint64_t address = strtoull(rest, &rest, 16), size = strtoull(rest, NULL, 16);

	KTI_EACH(ram, &kcore->ram)
		if (size && kti_span_has(ram->span, address))
			read_notes(kcore, ram->offset + address - ram->span.start, size);
}

static int outer_first(const void *left, const void *right)
{
	const struct kti_span *a = left, *b = right;

	return a->start != b->start ? KTI_COMPARE(a->start, b->start)
				    : KTI_COMPARE(b->size, a->size);
}

/* The kernel's image has a segment of its own, within one of RAM. The pages that were freed after
 * boot read as zeros in it, though they are in use again. */
static void drop_aliases(struct kcore *kcore)
{
	size_t count = 0;

	KTI_SORT(&kcore->ram, outer_first);
	KTI_EACH(ram, &kcore->ram)
		if (!count || !kti_span_has(kcore->ram.items[count - 1].span,
					    ram->span.start + ram->span.size - 1))
			kcore->ram.items[count++] = *ram;
	kcore->ram.count = count;
}

static struct kti_error *read_headers(struct kcore *kcore)
{
	ElfW(Ehdr) file;
	ElfW(Phdr) segment;

	if (!read_at(kcore, 0, &file, sizeof(file)) || memcmp(file.e_ident, ELFMAG, SELFMAG) != 0)
		return kti_error(KTI_EFAILED, "it is empty, as it is in a container that hides it");
	if (file.e_phentsize != sizeof(segment))
		return kti_error(KTI_EFAILED,
				 "ktinspect was built for another word size than the kernel");
	KTI_TRY(kti_arch_for_elf("kernel", file.e_machine, sizeof(void *), BIG_HOST, &kcore->arch));
	for (size_t i = 0; i < file.e_phnum; i++) {
		if (!read_at(kcore, file.e_phoff + i * sizeof(segment), &segment, sizeof(segment)))
			return kti_error(KTI_EFAILED, "its table of memory cannot be read");
		if (segment.p_type == PT_NOTE)
			read_notes(kcore, segment.p_offset, segment.p_filesz);
		else if (segment.p_type == PT_LOAD && segment.p_paddr != NO_ADDRESS)
			*KTI_PUSH(&kcore->arena, &kcore->ram) =
				(struct ram){ { segment.p_paddr, segment.p_memsz },
					      segment.p_offset };
	}
	drop_aliases(kcore);
	if (!kcore->vmcoreinfo.payload.left)
		find_vmcoreinfo(kcore);
	return kcore->vmcoreinfo.payload.left
		       ? NULL
		       : kti_error(KTI_EFAILED,
				   "the kernel has no VMCOREINFO, which comes with CONFIG_KEXEC");
}

/* The headers are read anew, since memory can be plugged in. */
static struct kti_error *look(struct kti_live *live, struct kti_arena *arena, struct kti_core *core)
{
	struct kcore *kcore = (struct kcore *)live;

	kti_arena_free(&kcore->arena);
	memset(&kcore->ram, 0, sizeof(kcore->ram));
	kcore->vmcoreinfo = (struct kti_note){ 0 };
	KTI_TRY(read_headers(kcore));

	struct kti_cursor info = kcore->vmcoreinfo.payload;

	info.at = (uint8_t *)kti_arena_text(arena, (const char *)info.at, info.left);
	info.left = strlen((const char *)info.at);
	*core = (struct kti_core){ .arch = kcore->arch,
				   .format = "running kernel",
				   .physical = &kcore->physical,
				   .live = live };
	*KTI_PUSH(arena, &core->notes) = (struct kti_note){ VMCOREINFO, 0, info };
	KTI_EACH(ram, &kcore->ram)
		*KTI_PUSH(arena, &core->ranges) = ram->span;
	return NULL;
}

static void close_kcore(struct kti_live *live)
{
	struct kcore *kcore = (struct kcore *)live;

	close(kcore->fd);
	kti_arena_free(&kcore->arena);
	free(kcore);
}

struct kti_error *kti_kcore_open(const char *path, struct kti_live **live)
{
	static const struct kti_live_ops ops = { .look = look,
						 .call = kti_local_call,
						 .wait = kti_local_wait,
						 .release = kti_local_release,
						 .close = close_kcore };
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return explain_refusal();

	struct kcore *kcore = kti_alloc(1, sizeof(*kcore));

	*kcore = (struct kcore){ .live = { .ops = &ops, .is_local = true, .is_kcore = true },
				 .physical = { .read_some = read_some, .is_changing = true },
				 .fd = fd };
	*live = &kcore->live;
	return NULL;
}
