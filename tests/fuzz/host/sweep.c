/* Fails each read of a dump's memory in turn, once and then for good, and checks that no command
 * then calls a different answer whole.
 *
 * usage: FUZZ_DUMP=FILE sweep MOST COMMAND...
 *
 * Of more than MOST reads it takes so many, spread unevenly. */
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/host/harness.h"

#define MOST_SHOWN 3

static struct {
	struct kti_memory memory, *real;
	uint64_t count, bad;
	bool is_for_good;
} reads;

static struct kti_error *read_or_fail(struct kti_memory *memory, uint64_t address, void *buffer,
				      size_t *len)
{
	(void)memory;
	if (++reads.count == reads.bad || (reads.is_for_good && reads.count > reads.bad))
		return kti_error(KTI_ETRUNCATED, "address 0x%" PRIx64 " was made to fail", address);
	return reads.real->read_some(reads.real, address, buffer, len);
}

static enum kti_status attempt(const char *command, uint64_t bad, bool is_for_good, char **output)
{
	struct kti_target *target = open_dump();

	reads.memory.read_some = read_or_fail;
	reads.real = target->program.memory;
	reads.count = 0;
	reads.bad = bad;
	reads.is_for_good = is_for_good;
	target->program.memory = &reads.memory;

	enum kti_status status = run_line(target, command, true, output);

	kti_target_close(target);
	return status;
}

static bool sweep(const char *command, uint64_t most)
{
	char *whole, *output;
	bool is_sound = attempt(command, 0, false, &whole) == KTI_WHOLE && reads.count;
	uint64_t count = reads.count, noticed = 0, tried = 0, wrong = 0;

	for (uint64_t bad = 1; bad <= count;
	     bad += 1 + (count > most ? bad * 7 % (2 * count / most) : 0)) {
		for (int is_for_good = 0; is_for_good < 2; is_for_good++, tried++) {
			if (attempt(command, bad, is_for_good, &output) != KTI_WHOLE) {
				noticed++;
			} else if (strcmp(output, whole) != 0 && wrong++ < MOST_SHOWN) {
				size_t same = 0;

				while (output[same] == whole[same])
					same++;
				same -= KTI_MIN(same, 60);
				printf("%s: read %" PRIu64
				       " failed unnoticed\n  %.140s\n  %.140s\n",
				       command, bad, whole + same, output + same);
			}
			free(output);
		}
	}
	printf("%s: %" PRIu64 " reads, %" PRIu64 " failures tried, %" PRIu64 " reported\n", command,
	       count, tried, noticed);
	free(whole);
	return is_sound && noticed && !wrong;
}

int main(int argc, char **argv)
{
	bool is_sound = argc > 2;

	for (int i = 2; i < argc; i++)
		is_sound &= sweep(argv[i], strtoull(argv[1], NULL, 10));
	return !is_sound;
}
