/* libopcodes has no stable ABI, and distributions put its version in its file name, so a build
 * against its header would break at the next upgrade of binutils. This relies only on the first
 * members of struct disassemble_info, and finds its callbacks by their default values. */
#include "inspect/debug/code/opcodes.h"

#include <ctype.h>
#include <dirent.h>
#include <dlfcn.h>
#include <fnmatch.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/arch/code.h"

#define INFO_WORDS 128 /* several times the size of struct disassemble_info */

enum {
	BFD_BIG_ENDIAN,
	BFD_LITTLE_ENDIAN
};

/* The start of bfd_arch_info_type. */
struct machine {
	int bits_per_word, bits_per_address, bits_per_byte;
	int arch;
	unsigned long mach;
};

/* What follows the printers in struct disassemble_info. There is one, or since 2.39 two. */
struct info_head {
	void *stream, *application_data;
	int flavour, arch;
	unsigned long mach;
	int endian, endian_code;
};

typedef int decode_fn(uint64_t address, void *info);

struct kti_opcodes {
	void *info[INFO_WORDS];
	decode_fn *decode;
	void (*free_target)(void *info); /* NULL before 2.34 */

	/* The instruction that is being decoded. */
	struct kti_cursor before, code;
	uint64_t address;
	bool is_cut;
	struct kti_decoded *out;
	const struct kti_arch *arch;
};

/* The library's decoders keep state in static variables. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct kti_opcodes *owner_of(void *info)
{
	return KTI_CONTAINER(info, struct kti_opcodes, info);
}

static int read_code(uint64_t address, uint8_t *buffer, unsigned len, void *info)
{
	struct kti_opcodes *self = owner_of(info);
	struct kti_cursor part = kti_cursor_slice(self->code, address - self->address, len);

	/* Thumb's decoder looks back for an IT, as far as it can. */
	if (address < self->address)
		part = kti_cursor_slice(self->before, self->before.left - (self->address - address),
					len);
	if (part.left < len) {
		self->is_cut |= address >= self->address;
		return true;
	}
	if (len)
		memcpy(buffer, part.at, len);
	return 0;
}

static void note_target(uint64_t address, void *info)
{
	struct kti_decoded *out = owner_of(info)->out;

	out->has_target = true;
	out->target = address;
	out->target_at = strlen(out->text);
}

KTI_PRINTF(2, 0) static int append(struct kti_opcodes *self, const char *format, va_list args)
{
	if (!self->out)
		return 0;

	char piece[sizeof(self->out->text)], *text = self->out->text;
	int count = vsnprintf(piece, sizeof(piece), format, args);
	size_t len = strlen(text);

	for (const char *at = piece; count > 0 && *at && len + 1 < sizeof(piece); at++)
		if (!isspace((unsigned char)*at))
			text[len++] = *at;
		else if (len && text[len - 1] != ' ')
			text[len++] = ' ';
	return count;
}

KTI_PRINTF(2, 3) static int print(void *self, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	int count = append(self, format, args);
	va_end(args);
	return count;
}

KTI_PRINTF(3, 4) static int print_styled(void *self, int style, const char *format, ...)
{
	va_list args;

	(void)style;
	va_start(args, format);
	int count = append(self, format, args);
	va_end(args);
	return count;
}

static bool replace_callback(struct kti_opcodes *self, void *usual, void *callback)
{
	for (size_t i = 0; usual && i < INFO_WORDS; i++) {
		if (self->info[i] == usual) {
			self->info[i] = callback;
			return true;
		}
	}
	return false;
}

/* disassembler_options lies this many words after print_address_func, or before binutils 2.37 one
 * more. The other of the two words is then one that no decoder of ours reads. */
static void set_options(struct kti_opcodes *self, const char *options)
{
	const size_t distance = 12;

	for (size_t i = 0; options && i + distance + 1 < INFO_WORDS; i++)
		if (self->info[i] == (void *)note_target)
			self->info[i + distance] = self->info[i + distance + 1] = (void *)options;
}

/* False if this library was built without the architecture. */
static bool set_up(struct kti_opcodes *self, void *library, const struct kti_arch *arch)
{
	const struct machine *(*scan)(const char *name) = dlsym(library, "bfd_scan_arch");
	decode_fn *(*choose)(int arch, int is_big, unsigned long mach, void *file) =
		dlsym(library, "disassembler");
	void (*init)(void *info, void *stream, void *print, void *print_styled) =
		dlsym(library, "init_disassemble_info");
	void (*init_target)(void *info) = dlsym(library, "disassemble_init_for_target");
	size_t printers = dlsym(library, "disassemble_set_printf") ? 2 : 1;
	const struct machine *machine = scan ? scan(arch->bfd_name) : NULL;
	struct info_head head;

	if (!machine || !choose || !init || !init_target)
		return false;
	init(self->info, self, print, print_styled);
	memcpy(&head, self->info + printers, sizeof(head));
	if (head.stream != self ||
	    !replace_callback(self, dlsym(library, "buffer_read_memory"), read_code) ||
	    !replace_callback(self, dlsym(library, "generic_print_address"), note_target))
		return false;
	set_options(self, arch->bfd_options);
	head.arch = machine->arch;
	head.mach = machine->mach;
	head.endian = head.endian_code = arch->big_endian ? BFD_BIG_ENDIAN : BFD_LITTLE_ENDIAN;
	memcpy(self->info + printers, &head, sizeof(head));
	self->free_target = dlsym(library, "disassemble_free_target");

	pthread_mutex_lock(&lock);
	self->decode = choose(machine->arch, arch->big_endian, machine->mach, NULL);
	if (self->decode)
		init_target(self->info);
	pthread_mutex_unlock(&lock);
	return self->decode;
}

/* A library that serves stays loaded. */
static bool try_library(struct kti_opcodes *self, const char *path, const struct kti_arch *arch)
{
	void *library = dlopen(path, RTLD_LAZY);
	bool is_ready = library && set_up(self, library, arch);

	if (library && !is_ready)
		dlclose(library);
	return is_ready;
}

/* Look beside the C library. glibc's glob would free memory twice if an allocation failed. */
static bool try_libraries(struct kti_opcodes *self, const char *pattern,
			  const struct kti_arch *arch)
{
	char path[PATH_MAX];
	Dl_info libc;
	const char *end =
		dladdr(gnu_get_libc_version(), &libc) ? strrchr(libc.dli_fname, '/') : NULL;
	int len = end ? snprintf(path, sizeof(path), "%.*s/", (int)(end - libc.dli_fname),
				 libc.dli_fname)
		      : 0;
	DIR *folder = len > 0 && len < PATH_MAX ? opendir(path) : NULL;
	bool is_ready = false;

	for (const struct dirent *entry; folder && !is_ready && (entry = readdir(folder));) {
		snprintf(path + len, sizeof(path) - (size_t)len, "%s", entry->d_name);
		is_ready = !fnmatch(pattern, entry->d_name, 0) && try_library(self, path, arch);
	}
	if (folder)
		closedir(folder);
	return is_ready;
}

struct kti_error *kti_opcodes_open(const struct kti_arch *arch, struct kti_arena *arena,
				   struct kti_opcodes **opcodes)
{
	const char *chosen = secure_getenv("KTINSPECT_OPCODES");

	if (!arch || !arch->bfd_name)
		return kti_error(KTI_EFAILED, "the architecture of the code is not known");
	*opcodes = KTI_NEW(arena, struct kti_opcodes);
	(*opcodes)->arch = arch;
	/* Debian's names first. Plain binutils knows the host's own architecture. */
	if (chosen ? try_library(*opcodes, chosen, arch)
		   : try_libraries(*opcodes, "libopcodes-*-multiarch*.so", arch) ||
			     try_libraries(*opcodes, "libopcodes-*.so", arch))
		return NULL;
	return kti_error(
		KTI_EFAILED,
		"no libopcodes that decodes %s was found; install binutils-multiarch, or name one in KTINSPECT_OPCODES",
		arch->name);
}

void kti_opcodes_close(struct kti_opcodes *opcodes)
{
	if (opcodes->free_target)
		opcodes->free_target(opcodes->info);
}

void kti_opcodes_precede(struct kti_opcodes *opcodes, struct kti_cursor before)
{
	opcodes->before = before;
}

bool kti_opcodes_decode(struct kti_opcodes *opcodes, struct kti_cursor code, uint64_t address,
			struct kti_decoded *decoded)
{
	const struct kti_isa *isa = opcodes->arch->isa;

	*decoded = (struct kti_decoded){ 0 };
	opcodes->code = code;
	opcodes->address = address;
	opcodes->is_cut = false;
	opcodes->out = decoded;

	pthread_mutex_lock(&lock);
	int size = opcodes->decode(address, opcodes->info);
	pthread_mutex_unlock(&lock);

	size_t len = strlen(decoded->text);

	opcodes->out = NULL;
	opcodes->before.left = 0;
	if (len > decoded->target_at && decoded->text[len - 1] == ' ')
		decoded->text[len - 1] = '\0';
	decoded->size = (size_t)KTI_MAX(size, 0);
	/* A decoder may read ahead, which costs nothing if the instruction is whole. */
	return size > 0 && decoded->size <= code.left &&
	       (!opcodes->is_cut || (isa && isa->length && isa->length(code) == decoded->size));
}
