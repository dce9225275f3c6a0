/* A dump's bytes by their offset. A flattened dump, which was written to a pipe, holds them as
 * pieces in any order, each with the offset at which it belongs. */
#ifndef KTI_PIECES_H
#define KTI_PIECES_H

#include "inspect/io/file.h"

struct kti_pieces {
	KTI_VECTOR(struct kti_piece) pieces;
	struct kti_cursor mapping; /* of the file; empty if that is not mapped */
	uint64_t size;
	uint64_t lost_bytes; /* between the frames of a compressed one */
	bool is_flattened, is_compressed;
	bool is_cut; /* a flattened file lacks its end mark */
};

bool kti_is_flattened(const struct kti_file *file);

/* The file must outlive the stream. */
void kti_pieces_open(struct kti_pieces *stream, struct kti_arena *arena,
		     const struct kti_file *file);

/* Whether the system should read around each page that is touched, as it does at first. Scattered
 * reads of a file that is not cached then fetch a hundred times what they need. */
void kti_pieces_read_around(const struct kti_pieces *stream, bool is_wanted);
/* Drop the pages already read, to keep RSS flat. */
void kti_pieces_drop(const struct kti_pieces *stream);

/* To build a stream piece by piece, start with a zeroed one. */
void kti_pieces_add(struct kti_pieces *stream, struct kti_arena *arena, uint64_t offset,
		    struct kti_cursor bytes);
void kti_pieces_finish(struct kti_pieces *stream);

/* The distance to the next piece that starts after the offset, or UINT64_MAX. */
uint64_t kti_pieces_gap(const struct kti_pieces *stream, uint64_t offset);

/* As much of a range as lies in one piece. Empty if its first byte is not there. */
struct kti_cursor kti_pieces_run(const struct kti_pieces *stream, uint64_t offset, uint64_t len);

/* Copy a range up to its first missing byte, and return how many bytes that was. With no
 * buffer it only counts them. */
size_t kti_pieces_copy(const struct kti_pieces *stream, uint64_t offset, void *buffer, size_t len);

/* A range up to its first missing byte. It is copied only if it lies in several pieces. */
struct kti_cursor kti_pieces_bytes(const struct kti_pieces *stream, uint64_t offset, uint64_t len,
				   struct kti_arena *arena);

#endif
