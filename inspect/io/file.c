#include "inspect/io/file.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inspect/base/text.h"
#include "inspect/io/foreign.h"

#define MAX_STREAM_SIZE ((size_t)4 << 30)
#define MAGIC_SIZE 32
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
	return kti_file_is_text(file);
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

	void *data =
		size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;

	if (data == MAP_FAILED && size > 0 && errno == ENOMEM) {
		errno = 0; /* for kti_check_heap: the heap has not run out */
		return kti_error(
			KTI_EFAILED,
			"cannot map its %jd bytes: is the address space limited, as by `ulimit -v`?",
			(intmax_t)size);
	}
	if (data == MAP_FAILED)
		return read_stream(file, fd);
	file->bytes = (struct kti_cursor){ .at = data, .left = (size_t)size };
	file->mapped = true;
	return NULL;
}

struct kti_error *kti_file_open(struct kti_file *file, const char *path)
{
	int fd =
		strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY) : dup(STDIN_FILENO);

	*file = (struct kti_file){ .path = path };
	if (fd < 0)
		return system_error();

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

bool kti_path_is_image(const char *path)
{
	uint8_t head[EI_NIDENT + 2];
	struct stat status;
	int fd = stat(path, &status) || !S_ISREG(status.st_mode) ? -1
								 : open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;

	bool is_elf =
		read(fd, head, sizeof(head)) == sizeof(head) && !memcmp(head, ELFMAG, SELFMAG);

	close(fd);
	return is_elf && kti_decode(head + EI_NIDENT, 2, head[EI_DATA] == ELFDATA2MSB) != ET_CORE;
}
