/* Datagrams to `ktinspect receive`, and to the stream under remote:udp:. Each is a byte of seconds
 * and sender, a byte of length, and that many bytes. Whatever comes, the folder keeps its limits.
 */
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <kt/abi/udp.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inspect/live/depot.h"

#define MAX_BYTES 3000
#define MAX_CORES 3

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char path[] = "/tmp/kt-fuzz-XXXXXX";

static void remove_folder(void)
{
	rmdir(path);
}

static void ignore(void *arg, const struct kti_arrival *arrival)
{
	(void)arg, (void)arrival;
}

/* The disk would set the pace. */
int fsync(int fd)
{
	(void)fd;
	return 0;
}

static void check_and_empty(DIR *folder)
{
	uint64_t bytes = 0, cores = 0;
	struct stat file;

	rewinddir(folder);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (fstatat(dirfd(folder), entry->d_name, &file, 0) || S_ISDIR(file.st_mode))
			continue;
		bytes += (uint64_t)file.st_size;
		if (++cores > MAX_CORES || bytes > MAX_BYTES ||
		    fnmatch("core-[1-3].vmcore", entry->d_name, 0))
			abort();
		unlinkat(dirfd(folder), entry->d_name, 0);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static DIR *folder;

	if (!folder && (!mkdtemp(path) || !(folder = opendir(path)) || atexit(remove_folder)))
		abort();

	struct kti_depot depot = { dirfd(folder), MAX_BYTES, MAX_CORES, .on_end = ignore };
	struct kt_stream stream = { .session = 1, .len = 100 };
	int64_t now_ms = 0;

	for (size_t len, fresh; size >= 2 && (len = data[1]) <= size - 2;
	     data += 2 + len, size -= 2 + len) {
		uint8_t answer[KT_PIECE_HEADER_SIZE];

		now_ms += (int64_t)(data[0] / 2) * 1000;
		kti_depot_expire(&depot, now_ms);
		kti_depot_take(&depot, data[0] % 2 ? "one" : "other",
			       (struct kti_cursor){ .at = data + 2, .left = len }, now_ms, answer);
		if (kt_stream_take(&stream, data + 2, len, &fresh) &&
		    (fresh > len - KT_SEGMENT_HEADER_SIZE || stream.len > 100))
			abort();
	}
	kti_depot_close(&depot);
	check_and_empty(folder);
	return 0;
}
