#include "inspect/os/linux/lib/callback.h"

#include <string.h>

/* With Clang's CFI before 6.1, a pointer leads to an entry of a jump table. */
#define JUMP_TABLE_SUFFIX ".cfi_jt"

struct kti_linux_callback kti_linux_callback(struct kti_query *q, struct kti_object object,
					     const char *member)
{
	uint64_t address = kti_read(q, object, member);
	struct kti_place place = { 0 };

	if (!q->error) {
		kti_check(q, kti_program_place(q->program, address, &place));
		kti_survive(q, "the function at 0x%" PRIx64, address);
	}
	if (!place.symbol || place.symbol->address != address)
		return (struct kti_linux_callback){
			kti_arena_format(q->arena, "0x%" PRIx64, address), NULL
		};

	const char *name = place.symbol->name, *suffix = strstr(name, JUMP_TABLE_SUFFIX);

	return (struct kti_linux_callback){
		suffix ? kti_arena_text(q->arena, name, (size_t)(suffix - name)) : name,
		place.module->name
	};
}

bool kti_linux_calls(struct kti_linux_callback callback, const char *name)
{
	return !callback.module && !strcmp(callback.function, name);
}
