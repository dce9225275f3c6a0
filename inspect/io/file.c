#include "inspect/io/file.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "inspect/base/text.h"
#include "inspect/io/apport.h"
#include "inspect/io/archive.h"
#include "inspect/io/foreign.h"

#define MAX_STREAM_SIZE ((size_t)4 << 30)
#define MAGIC_SIZE 32
#define TAR_HEADER_SIZE 512
#define TEXT_SAMPLE_SIZE ((size_t)1 << 20)
#define WINDOWS 256
#define WINDOW_SIZE 4096
#define NUL_RUNS_IN_A_LINE 4

static struct kti_error *system_error(void)
{
	return kti_error(KTI_EFAILED, "%s", strerror(errno));
}

/* Every binary format has a control character within its first few bytes. */
static bool is_surely_text(const struct kti_file *file)
{
	for (size_t i = 0; i < MAGIC_SIZE; i++)
		if ((file->bytes.at[i] && file->bytes.at[i] < '\a') || file->bytes.at[i] == 0x7f)
			return false;
	return kti_file_is_text(file) && !kti_file_is_apport(file) &&
	       !memmem(file->bytes.at, TAR_HEADER_SIZE, "\0ustar", 6);
}

static struct kti_error *read_stream(struct kti_file *file, int fd)
{
	uint8_t *data = NULL;

	for (size_t room = 0;;) {
		if (file->bytes.left == MAX_STREAM_SIZE)
			return kti_error(KTI_EFAILED,
					 "over 4 GiB from a stream; save it to a file");
		if (file->bytes.left == TEXT_SAMPLE_SIZE)
			KTI_TRY(kti_refuse_foreign(file->bytes, NULL));
		if (file->bytes.left == TEXT_SAMPLE_SIZE && is_surely_text(file)) {
			file->has_more = (file->pipe = fcntl(fd, F_DUPFD_CLOEXEC, 0)) >= 0;
			return file->has_more ? NULL : system_error();
		}
		if (file->bytes.left == room) {
			room = KTI_MAX(2 * room, 65536);
			file->bytes.at = data = kti_realloc(data, room);
		}

		ssize_t got = read(fd, data + file->bytes.left, room - file->bytes.left);

		if (got <= 0)
			return got ? system_error() : NULL;
		file->bytes.left += (size_t)got;
	}
}

struct kti_error *kti_file_map(struct kti_file *file, int fd, uint64_t offset, uint64_t size)
{
	void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, (off_t)offset);

	if (data == MAP_FAILED && errno != ENOMEM)
		return kti_error(KTI_EUNMAPPED, "%s", strerror(errno));
	if (data == MAP_FAILED) {
		errno = 0; /* for kti_check_heap: the heap has not run out */
		return kti_error(KTI_EFAILED,
				 "cannot map its %" PRIu64
				 " bytes: is the address space limited, as by `ulimit -v`?",
				 size);
	}
	file->bytes = (struct kti_cursor){ .at = data, .left = size };
	file->mapped = true;
	return NULL;
}

static struct kti_error *load(struct kti_file *file, int fd)
{
	struct stat status;

	if (fstat(fd, &status))
		return system_error();
	if (S_ISDIR(status.st_mode))
		return kti_error(KTI_EFAILED, "this is a folder; name a core or a log in it");

	off_t size = S_ISREG(status.st_mode) ? status.st_size : 0;

	if (S_ISBLK(status.st_mode))
		size = lseek(fd, 0, SEEK_END);

	if (size > 0) {
		struct kti_error *err = kti_file_map(file, fd, 0, (uint64_t)size);

		if (!kti_error_is(err, KTI_EUNMAPPED))
			return err;
		kti_error_free(err);
	}
	return read_stream(file, fd);
}

/* Whether the path, which the file system has just refused, may lead into an archive. One on
 * standard input has no file at all. */
static bool may_be_member(const char *path)
{
	return errno == ENOTDIR || (errno == ENOENT && kti_after(path, "-/"));
}

struct kti_error *kti_file_open_stored(struct kti_file *file, const char *path)
{
	struct stat status;

	*file = (struct kti_file){ .path = path };
	if (stat(path, &status))
		return may_be_member(path) ? kti_archive_open_member(file, path) : system_error();
	if (!S_ISREG(status.st_mode) || !strcmp(path, "-"))
		return kti_error(KTI_ENOTFOUND, "not a regular file");
	return status.st_size ? kti_file_open(file, path)
			      : kti_error(KTI_ENOTFOUND, "the file is empty");
}

struct kti_error *kti_file_open(struct kti_file *file, const char *path)
{
	bool is_input = !strcmp(path, "-");

	*file = (struct kti_file){ .path = path };
	if (kti_path_is_kcore(is_input ? "/dev/stdin" : path))
		return kti_error(
			KTI_EFAILED,
			"this is the running kernel, which is read only as the target: ktinspect /proc/kcore");

	int fd = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0)
		return may_be_member(path) ? kti_archive_open_member(file, path) : system_error();

	struct kti_error *err = load(file, fd);

	close(fd);
	if (!err && !file->bytes.left)
		err = kti_error(KTI_EFAILED, "the file is empty");
	if (err)
		kti_file_close(file);
	return err;
}

void kti_file_close(struct kti_file *file)
{
	if (file->has_more)
		close(file->pipe);
	if (file->mapped)
		munmap((void *)file->bytes.at, file->bytes.left);
	else
		free((void *)file->bytes.at);
	kti_archive_release(file->archive);
	*file = (struct kti_file){ 0 };
}

bool kti_file_starts_with(const struct kti_file *file, const char *magic, size_t len)
{
	return file->bytes.left >= len && !memcmp(file->bytes.at, magic, len);
}

bool kti_file_is_text(const struct kti_file *file)
{
	size_t len = KTI_MIN(file->bytes.left, TEXT_SAMPLE_SIZE), text = 0, other = 0;
	size_t lines = 0, nul_runs = 0;

	for (size_t i = 0, step; i < len; i += KTI_MAX(step, 1)) {
		uint32_t c;

		step = kti_utf8_decode(file->bytes.at + i, len - i, &c);
		if (step && (c >= ' ' || (c >= '\t' && c <= '\r') || c == '\033'))
			text += step;
		else if (!step || c)
			other++;
		lines += step && (c == '\n' || c == '\r');
		nul_runs += step && !c && i && file->bytes.at[i - 1];
	}
	/* NULs count for neither: they are half of UTF-16, and a reset leaves runs of them. But a
	 * program's table of strings has many of them to a line. */
	return text > 4 * other && text > len / 16 &&
	       (nul_runs <= NUL_RUNS_IN_A_LINE * (lines + 4) || nul_runs > text / 2);
}

bool kti_file_is_mostly_text(const struct kti_file *file)
{
	size_t last = file->bytes.left - KTI_MIN(file->bytes.left, WINDOW_SIZE), text = 0,
	       other = 0;

	for (size_t i = 0; i <= WINDOWS; i++) {
		size_t at = i == WINDOWS ? last : last / WINDOWS * i;
		struct kti_file window = { .bytes =
						   kti_cursor_slice(file->bytes, at, WINDOW_SIZE) };

		while (window.bytes.left && !*window.bytes.at)
			kti_take(&window.bytes, 1);
		while (window.bytes.left && !window.bytes.at[window.bytes.left - 1])
			window.bytes.left--;
		if (kti_file_is_text(&window))
			text++;
		else if (window.bytes.left)
			other++;
		/* Drop the pages already read, to keep RSS flat. */
		if (file->mapped)
			madvise((void *)file->bytes.at, file->bytes.left, MADV_DONTNEED);
	}
	return text > other;
}

bool kti_path_is_folder(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISDIR(status.st_mode);
}

bool kti_path_is_kcore(const char *path)
{
	struct statfs system;
	char *real = statfs(path, &system) || system.f_type != PROC_SUPER_MAGIC
			     ? NULL
			     : realpath(path, NULL);
	bool is_kcore =
		!strcmp(path, "/proc/kcore") || (real && !strcmp(strrchr(real, '/'), "/kcore"));

	free(real);
	return is_kcore;
}

bool kti_path_is_image(const char *path)
{
	struct kti_file file;
	bool is_image =
		kti_succeeded(kti_file_open_stored(&file, path)) &&
		file.bytes.left >= EI_NIDENT + 2 && kti_file_starts_with(&file, ELFMAG, SELFMAG) &&
		kti_decode(file.bytes.at + EI_NIDENT, 2, file.bytes.at[EI_DATA] == ELFDATA2MSB) !=
			ET_CORE;

	kti_file_close(&file);
	return is_image;
}
