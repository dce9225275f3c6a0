#include "inspect/live/depot.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <kt/abi/udp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inspect/base/text.h"

#define SILENCE_MS 60000
#define MEMORY_MS 5000 /* of one that has ended, for the sake of late copies of its pieces */
#define MAX_NUMBER 999999999

static const char no_room[] = "the folder is at its limit";

/* N, for a file called core-N.vmcore, or else 0. */
static uint64_t number_of(const char *name)
{
	const char *digits = kti_after(name, "core-");
	char *end;
	uint64_t number = digits ? strtoull(digits, &end, 10) : 0;

	return number && number <= MAX_NUMBER && !strcmp(end, ".vmcore") ? number : 0;
}

/* Count afresh, so that removing a core makes room. Returns the next core's number, or 0 with errno
 * set. */
static uint64_t survey(struct kti_depot *depot)
{
	int fd = openat(depot->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	uint64_t cores = 0, highest = 0;
	struct stat file;

	if (!folder)
		return 0;
	depot->bytes = 0;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		uint64_t number = number_of(entry->d_name);

		if (!number || fstatat(fd, entry->d_name, &file, AT_SYMLINK_NOFOLLOW))
			continue;
		cores++;
		highest = KTI_MAX(highest, number);
		depot->bytes += (uint64_t)file.st_size;
	}
	closedir(folder);
	errno = EFBIG;
	return cores < depot->max_cores && highest < MAX_NUMBER ? highest + 1 : 0;
}

static bool has_room(const struct kti_depot *depot, uint64_t more)
{
	return !more ||
	       (depot->bytes <= depot->max_bytes && more <= depot->max_bytes - depot->bytes);
}

/* The kernel sends less after KT_PIECE_FULL, and still rewrites its count. */
static enum kt_piece_kind refuse(struct kti_arrival *arrival, int error)
{
	arrival->problem = error == EFBIG ? no_room : strerror(error);
	return error == EFBIG || error == ENOSPC || error == EDQUOT ? KT_PIECE_FULL
								    : KT_PIECE_FAILED;
}

/* A core holds secrets, so it is its owner's alone. */
static bool create(struct kti_depot *depot, struct kti_arrival *arrival, uint64_t size)
{
	uint64_t number = survey(depot);

	if (!number || !has_room(depot, size))
		return false;
	snprintf(arrival->name, sizeof(arrival->name), "core-%" PRIu64 ".vmcore", number);
	arrival->fd = openat(depot->folder, arrival->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			     S_IRUSR | S_IWUSR);
	if (arrival->fd < 0)
		*arrival->name = '\0';
	return arrival->fd >= 0;
}

static enum kt_piece_kind store(struct kti_depot *depot, struct kti_arrival *arrival,
				uint64_t offset, struct kti_cursor bytes)
{
	if (offset > INT64_MAX - KT_PIECE_SIZE)
		return refuse(arrival, EFBIG);

	uint64_t size = KTI_MAX(arrival->size, offset + bytes.left);

	if (arrival->fd < 0 && !create(depot, arrival, size))
		return refuse(arrival, errno);
	if (!has_room(depot, size - arrival->size))
		return refuse(arrival, EFBIG);

	ssize_t written = pwrite(arrival->fd, bytes.at, bytes.left, (off_t)offset);

	if (written < 0)
		return refuse(arrival, errno);
	size = KTI_MAX(arrival->size, offset + (size_t)written);
	depot->bytes += size - arrival->size;
	arrival->size = size;
	return (size_t)written == bytes.left ? KT_PIECE_STORED : refuse(arrival, ENOSPC);
}

/* What went wrong on our side says more than `problem`, unless the kernel got past it. */
static void end(struct kti_depot *depot, struct kti_arrival *arrival, const char *problem)
{
	if (!problem || !arrival->problem)
		arrival->problem = problem;
	if (arrival->fd >= 0) {
		if (fsync(arrival->fd))
			refuse(arrival, errno);
		close(arrival->fd);
	}
	arrival->state = KTI_ARRIVAL_ENDED;
	depot->on_end(depot->arg, arrival);
}

/* NULL if the piece belongs to none, and cannot begin one. */
static struct kti_arrival *find(struct kti_depot *depot, const char *from,
				const struct kt_piece *piece)
{
	struct kti_arrival *unused = NULL;

	for (size_t i = 0; i < KTI_COUNT(depot->arrivals); i++) {
		struct kti_arrival *arrival = &depot->arrivals[i];

		if (arrival->state == KTI_ARRIVAL_UNUSED)
			unused = arrival;
		else if (arrival->id == piece->id && !strcmp(arrival->from, from))
			return arrival;
	}
	if (!unused || piece->round != 1 || piece->kind != KT_PIECE_DATA)
		return NULL;
	*unused = (struct kti_arrival){ .state = KTI_ARRIVAL_OPEN, .fd = -1, .id = piece->id };
	snprintf(unused->from, sizeof(unused->from), "%s", from);
	return unused;
}

/* Returns the answer, or 0 for none. While all arrivals are in use, a new kernel is left to wait.
 */
static unsigned answer_to(struct kti_depot *depot, const char *from, const struct kt_piece *piece,
			  struct kti_cursor bytes, int64_t now_ms)
{
	if (piece->kind == KT_PIECE_PROBE)
		return KT_PIECE_FULL;
	if (piece->kind < KT_PIECE_DATA || piece->kind > KT_PIECE_CUT ||
	    (piece->kind == KT_PIECE_DATA) != (bytes.left > 0))
		return 0;

	struct kti_arrival *arrival = find(depot, from, piece);

	if (!arrival)
		return piece->round == 1 ? 0 : KT_PIECE_FAILED;
	if (piece->round < arrival->round)
		return 0;
	if (arrival->state == KTI_ARRIVAL_ENDED)
		return piece->kind == KT_PIECE_DATA ? KT_PIECE_FAILED : KT_PIECE_STORED;
	arrival->round = piece->round;
	arrival->heard_at_ms = now_ms;
	if (piece->kind == KT_PIECE_DATA)
		return store(depot, arrival, piece->offset, bytes);
	end(depot, arrival,
	    piece->kind == KT_PIECE_WHOLE && arrival->size ? NULL
							   : "the kernel could not finish it");
	return KT_PIECE_STORED;
}

bool kti_depot_take(struct kti_depot *depot, const char *from, struct kti_cursor datagram,
		    int64_t now_ms, uint8_t *answer)
{
	struct kt_piece piece;

	if (!kt_piece_load(datagram.at, datagram.left, &piece))
		return false;
	piece.kind = (uint16_t)answer_to(
		depot, from, &piece, kti_cursor_slice(datagram, KT_PIECE_HEADER_SIZE, UINT64_MAX),
		now_ms);
	kt_piece_store(answer, &piece);
	return piece.kind;
}

void kti_depot_expire(struct kti_depot *depot, int64_t now_ms)
{
	for (size_t i = 0; i < KTI_COUNT(depot->arrivals); i++) {
		struct kti_arrival *arrival = &depot->arrivals[i];

		if (arrival->state == KTI_ARRIVAL_OPEN &&
		    now_ms - arrival->heard_at_ms > SILENCE_MS)
			end(depot, arrival, "the kernel fell silent");
		if (arrival->state == KTI_ARRIVAL_ENDED &&
		    now_ms - arrival->heard_at_ms > MEMORY_MS)
			arrival->state = KTI_ARRIVAL_UNUSED;
	}
}

void kti_depot_close(struct kti_depot *depot)
{
	for (size_t i = 0; i < KTI_COUNT(depot->arrivals); i++)
		if (depot->arrivals[i].state == KTI_ARRIVAL_OPEN)
			end(depot, &depot->arrivals[i], "receive was ended first");
}
