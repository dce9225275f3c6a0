/* libkt's compressed cores, and finding any core of libkt's on a disk. See <kt/abi/core.h>. */
#ifndef KTI_FRAMES_H
#define KTI_FRAMES_H

#include "inspect/io/pieces.h"

bool kti_starts_with_frame(struct kti_cursor bytes);

/* Unpack the dump that the first sound frame belongs to, and return its id. Frames that are
 * not sound leave holes. */
uint32_t kti_frames_unpack(struct kti_pieces *stream, struct kti_arena *arena,
			   struct kti_cursor bytes);

/* As kti_frames_unpack, for the last dump among the frames. */
uint32_t kti_frames_unpack_last(struct kti_pieces *stream, struct kti_arena *arena,
				struct kti_cursor bytes);

/* The offset of the first sector from `from` on that starts a core, or the size if there is none.
 */
size_t kti_find_core_on_disk(struct kti_cursor disk, size_t from);

#endif
