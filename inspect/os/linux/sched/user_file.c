#include "inspect/os/linux/sched/user_file.h"

#include <elf.h>
#include <stdlib.h>

#include "inspect/os/linux/sched/file_pages.h"

#define MAX_COPY_SIZE ((uint64_t)256 << 20)
#define MAX_NOTES_SIZE 4096
/* How every linker begins .eh_frame_hdr: version 1, and a signed 32-bit distance to .eh_frame. */
#define EH_VERSION 1
#define EH_RELATIVE_32 0x1b

struct reader {
	struct kti_query q;
	struct kti_linux_user_source source;
	uint64_t size;
};

static bool read_all(struct reader *reader, uint64_t offset, void *buffer, size_t len)
{
	const struct kti_linux_user_source *source = &reader->source;
	bool is_read =
		offset <= reader->size && len <= reader->size - offset &&
		(source->file.address
			 ? kti_linux_read_cached(&reader->q, source->file, offset, buffer, len)
			 : kti_succeeded(kti_memory_read(source->memory,
							 source->span.start + offset, buffer, len,
							 NULL)));

	return kti_worked(&reader->q) && is_read;
}

/* Up to `most` bytes: as far as the first page that is missing. */
static struct kti_cursor read_run(struct reader *reader, uint64_t offset, uint64_t most)
{
	const struct kti_program *program = reader->q.program;
	uint64_t page_size = kti_linux_of(reader->q.program)->page_size;

	most = offset < reader->size ? KTI_MIN(KTI_MIN(most, reader->size - offset), MAX_COPY_SIZE)
				     : 0;

	uint8_t *bytes = kti_arena_alloc(reader->q.arena, most + 1, 1);
	size_t done = 0;

	for (size_t step; done < most; done += step) {
		step = KTI_MIN(most - done, page_size - (offset + done) % page_size);
		if (!read_all(reader, offset + done, bytes + done, step))
			break;
	}
	return (struct kti_cursor){ .at = bytes,
				    .left = done,
				    .big_endian = program->arch->big_endian };
}

static const char *build_id_of(struct reader *reader, const kti_program_headers *headers)
{
	const char *id = NULL;

	KTI_EACH(header, headers)
		if (!id && header->type == PT_NOTE)
			id = kti_build_id_in(read_run(reader, header->offset,
						      KTI_MIN(header->size, MAX_NOTES_SIZE)),
					     reader->q.arena);
	return id;
}

static struct kti_image *find_image(struct kti_program *kernel, const char *build_id)
{
	struct kti_search_options options = kti_linux_of(kernel)->images;
	const char *not_downloaded;
	struct kti_image *image = NULL;

	options.force = false;
	if (build_id)
		kti_error_free(kti_search_image(
			&options,
			&(struct kti_wanted_image){ .machine = kernel->arch->elf_machine,
						    .build_id = build_id,
						    .put_off = &not_downloaded },
			kernel->report, &image));
	return image;
}

/* A file's last page, which has its section headers, is the least likely to be cached. */
static struct kti_image *copy_image(struct reader *reader)
{
	struct kti_image *image = NULL;

	if (reader->size > MAX_COPY_SIZE || !read_all(reader, reader->size - 1, &(char){ 0 }, 1))
		return NULL;

	void *bytes = kti_alloc(reader->size, 1);

	if (read_all(reader, 0, bytes, reader->size))
		kti_error_free(kti_image_copy("its copy in the dump", bytes, reader->size, &image));
	free(bytes);
	return image;
}

/* .eh_frame, as far as the dump has it, by the segment that holds its index. */
static struct kti_section find_eh_frame(struct reader *reader, const kti_program_headers *headers)
{
	KTI_EACH(header, headers) {
		if (header->type != PT_GNU_EH_FRAME)
			continue;

		struct kti_cursor index = read_run(reader, header->offset, 8);

		if (kti_take(&index, 1) != EH_VERSION || kti_take(&index, 1) != EH_RELATIVE_32)
			break;
		kti_take(&index, 2);

		uint64_t address = header->address + 4 + kti_sign_extend(kti_take(&index, 4), 32);
		const struct kti_program_header *segment = kti_segment_at(headers, address);

		if (index.bad || !segment)
			break;

		uint64_t within = address - segment->address;
		struct kti_cursor bytes =
			read_run(reader, segment->offset + within, segment->size - within);
		struct kti_cursor rest = bytes;

		/* An entry of no length ends it. */
		for (uint64_t len, end = 0; (len = kti_take(&rest, 4)) && !rest.bad;) {
			kti_take_bytes(&rest, len);
			end += rest.bad ? 0 : 4 + len;
			bytes.left = end;
		}
		return (struct kti_section){ address, bytes };
	}
	return (struct kti_section){ 0 };
}

void kti_linux_open_user_file(struct kti_query *q, struct kti_linux_user_source source,
			      struct kti_linux_user_file *file)
{
	static const struct kti_program_ops no_ops;
	struct kti_program *program = &file->program, *kernel = q->program;
	const struct kti_linux *linux_kernel = kti_linux_of(kernel);

	*file = (struct kti_linux_user_file){
		.program = { .ops = &no_ops, .arch = kernel->arch, .report = kernel->report }
	};
	if (kernel->code_bits)
		program->low_code_bits = ~kti_low_bits(linux_kernel->paging.mmu.address_bits);

	struct reader reader = { .q = { .program = kernel, .arena = &program->arena },
				 .source = source };

	reader.size = source.file.address ? kti_read(&reader.q, source.file, "f_inode.i_size")
					  : source.span.size;

	struct kti_cursor start = read_run(&reader, 0, linux_kernel->page_size);

	file->headers = kti_read_program_headers(start, kernel->arch, &program->arena);
	if (!file->headers.count) {
		file->why_no_tables =
			start.left ? "it is no ELF file of the kernel's architecture"
				   : "its first page was not present, or is not in the dump";
		kti_error_free(reader.q.error);
		return;
	}

	const char *id = build_id_of(&reader, &file->headers);
	struct kti_image *image = find_image(kernel, id);

	if (!image)
		image = copy_image(&reader);
	else if (!kti_image_has_code(image))
		image->stripped = copy_image(&reader);
	if (image)
		kti_program_use_image(program, image, 0);
	kti_symtab_index(&program->kernel.symtab, &program->kernel.arena);
	if (image && kti_image_has_code(image)) {
		file->why_no_tables = "its unwind tables do not cover that code";
	} else {
		program->kernel.cfi = kti_cfi_table_of(find_eh_frame(&reader, &file->headers),
						       kernel->arch->word_size, &program->arena);
		file->why_no_tables =
			id ? kti_arena_format(&program->arena,
					      "the dump has no unwind tables for that code; give "
					      "the file with build id %s with -k",
					      id)
			   : "the dump has no unwind tables for that code, and no build id of it";
	}
	kti_error_free(reader.q.error);
}

bool kti_linux_link_address(const struct kti_linux_user_file *file, uint64_t offset,
			    uint64_t *address)
{
	KTI_EACH(header, &file->headers) {
		if (header->type == PT_LOAD && header->flags & PF_X &&
		    offset - header->offset < header->size) {
			*address = header->address + (offset - header->offset);
			return true;
		}
	}
	return false;
}
