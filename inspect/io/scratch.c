#include "inspect/io/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIMIT_VARIABLE "KTINSPECT_UNPACK_MIB"
#define USUAL_LIMIT_MIB 65536
#define BLOCK 4096
#define PROGRESS_STEP ((uint64_t)16 << 20)

void (*kti_unpack_progress)(const char *path, uint64_t done, uint64_t total);

static uint64_t held_by_all, unshown;

static const char *folder(void)
{
	const char *named = getenv("TMPDIR");

	/* /tmp is often in RAM. */
	return named && *named ? named : "/var/tmp";
}

static struct kti_error *cannot_write(void)
{
	return kti_error(KTI_EFAILED, "cannot unpack it in %s: %s; set TMPDIR to another folder",
			 folder(), strerror(errno));
}

static struct kti_error *create(struct kti_scratch *scratch)
{
	char *path = kti_format("%s/ktinspect-XXXXXX", folder());

	scratch->is_open = (scratch->fd = mkostemp(path, O_CLOEXEC)) >= 0;

	struct kti_error *err = !scratch->is_open || unlink(path) ? cannot_write() : NULL;

	free(path);
	return err;
}

static struct kti_error *check_room(uint64_t size)
{
	const char *text = getenv(LIMIT_VARIABLE);
	uint64_t mib = USUAL_LIMIT_MIB;

	if (text && *text) {
		if (text[strspn(text, "0123456789")])
			return kti_error(KTI_EUSAGE, LIMIT_VARIABLE " must be a number");
		mib = KTI_MIN(strtoull(text, NULL, 10), INT64_MAX >> 20);
	}
	if (size <= mib << 20 && held_by_all <= (mib << 20) - size)
		return NULL;
	return kti_error(KTI_EFAILED,
			 "it unpacks to more than the limit of %" PRIu64
			 " MiB, which " LIMIT_VARIABLE " sets",
			 mib);
}

static bool is_zero(const uint8_t *bytes, size_t len)
{
	return !*bytes && !memcmp(bytes, bytes + 1, len - 1);
}

/* Blocks of zeros stay holes. */
static struct kti_error *write_sparse(struct kti_scratch *scratch, struct kti_cursor rest)
{
	while (rest.left) {
		size_t first = KTI_MIN(rest.left, BLOCK - scratch->end % BLOCK), run = first;
		ssize_t done = (ssize_t)first;

		if (!is_zero(rest.at, first)) {
			while (run < rest.left &&
			       !is_zero(rest.at + run, KTI_MIN(BLOCK, rest.left - run)))
				run += KTI_MIN(BLOCK, rest.left - run);
			if ((done = pwrite(scratch->fd, rest.at, run, (off_t)scratch->end)) <= 0)
				return cannot_write();
		}
		kti_take_bytes(&rest, (size_t)done);
		scratch->end += (uint64_t)done;
	}
	return NULL;
}

void kti_scratch_end_progress(void)
{
	if (kti_unpack_progress)
		kti_unpack_progress(NULL, 0, 0);
}

struct kti_error *kti_scratch_add(struct kti_scratch *scratch, struct kti_feed *feed,
				  uint64_t stated, const struct kti_file *origin,
				  struct kti_extent *extent)
{
	uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);

	KTI_TRY(check_room(stated));
	if (!scratch->is_open)
		KTI_TRY(create(scratch));
	scratch->end = (scratch->end + page - 1) / page * page;
	extent->offset = scratch->end;
	for (struct kti_cursor chunk; (chunk = kti_feed_take(feed)).left;) {
		KTI_TRY(check_room(chunk.left));
		KTI_TRY(write_sparse(scratch, chunk));
		scratch->total += chunk.left;
		held_by_all += chunk.left;
		if ((unshown += chunk.left) >= PROGRESS_STEP && kti_unpack_progress) {
			kti_unpack_progress(origin->path, kti_feed_position(feed),
					    origin->bytes.left);
			unshown = 0;
		}
	}
	extent->size = scratch->end - extent->offset;
	return ftruncate(scratch->fd, (off_t)scratch->end) ? cannot_write() : kti_check_interrupt();
}

struct kti_error *kti_scratch_map(const struct kti_scratch *scratch, struct kti_extent extent,
				  struct kti_file *file)
{
	return kti_file_map(file, scratch->fd, extent.offset, extent.size);
}

void kti_scratch_close(struct kti_scratch *scratch)
{
	if (scratch->is_open)
		close(scratch->fd);
	held_by_all -= scratch->total;
	*scratch = (struct kti_scratch){ 0 };
}
