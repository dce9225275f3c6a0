/* A panic record, bare and as both notes of a core. The checksums are mended, or little would get
 * past them. */
#include <elf.h>
#include <kt/abi/core.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/format/elfcore/save.h"
#include "inspect/format/kt/record.h"
#include "tests/fuzz/host/harness.h"

static void mend(uint8_t *bytes, size_t size)
{
	uint32_t all = 0;

	for (size_t at = KT_RECORD_HEADER_SIZE, len; at + KT_ITEM_SIZE(0) <= size; at += len) {
		uint8_t *item = bytes + at;

		if ((len = KT_ITEM_SIZE(kti_decode(item + 2, 2, false))) > size - at)
			break;
		if (kti_decode(item, 2, false) == KT_ITEM_END && len >= KT_ITEM_SIZE(8))
			kti_encode(item + 8, all, 4, false);
		kti_encode(item + len - 4, kt_crc32(0, item, len - 4), 4, false);
		all = kt_crc32(all, item + len - 4, 4);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const commands[] = { "summary",  "panic",   "log",
						"bt --all", "waits",   "sysctl",
						"trace",    "account", "print kt_tracing",
						NULL };
	struct kti_core core = { .arch = kti_arch_named("x86_64") };
	struct kti_arena arena = { 0 };
	struct kti_cursor record = { .left = size };
	uint8_t *copy = memcpy(kti_arena_alloc(&arena, size, 1), data, size);
	char *bytes = NULL;
	FILE *file = open_memstream(&bytes, &size);

	mend(copy, record.left);
	record.at = copy;
	fuzz_file(record.at, record.left, commands);
	*KTI_PUSH(&arena, &core.notes) = (struct kti_note){ KT_NOTE_OWNER, KT_NOTE_PANIC, record };
	*KTI_PUSH(&arena, &core.notes) = (struct kti_note){ KT_NOTE_OWNER, KT_NOTE_INDEX, record };
	kti_core_save(&core, &arena, file);
	fclose(file);
	fuzz_file((uint8_t *)bytes, size, commands);
	free(bytes);
	kti_arena_free(&arena);
	return 0;
}
