/* The reports that are being read. Each writer, a CPU or a task, has a current one, and may have
 * another that was interrupted and waits to resume. */
#ifndef KTI_OOPS_POOL_H
#define KTI_OOPS_POOL_H

#include "inspect/logs/dialects/linux/draft.h"

#define KTI_MAX_OPEN 8
/* A silence this long in the log ends a report. */
#define KTI_QUIET_NS ((int64_t)20e9)

/* Starts zeroed. */
struct kti_draft_pool {
	struct kti_draft drafts[KTI_MAX_OPEN];
	struct kti_arena scratch;
	char release[80]; /* from the boot's banner */
	int64_t last_ns;  /* of the latest headline */
	bool has_panicked, is_kdumps;
};

/* Close the draft, and file it in the book if it has proved to be a report. */
void kti_pool_close(struct kti_draft *draft, struct kti_logbook *book);
void kti_pool_close_all(struct kti_draft_pool *pool, struct kti_logbook *book);
/* Whether more of its trace is sure to come. */
bool kti_draft_is_unfinished(const struct kti_draft *draft);
/* These give NULL if the writer has no such draft. */
struct kti_draft *kti_pool_current(struct kti_draft_pool *pool, uint64_t writer);
struct kti_draft *kti_pool_find(struct kti_draft_pool *pool, uint64_t writer, bool is_waiting);
/* Go on with the draft that waits, and return the one that the next lines belong to. If the other
 * has printed only some of its own, nothing tells them apart, and the graver one is kept open. */
struct kti_draft *kti_pool_resume(struct kti_draft_pool *pool, struct kti_draft *waiting,
				  const struct kti_text_line *line, struct kti_logbook *book);
/* The draft that a line which names a thread belongs to. */
struct kti_draft *kti_pool_owner_of_thread(struct kti_draft_pool *pool, struct kti_draft *draft,
					   const struct kti_text_line *line,
					   struct kti_logbook *book);
/* Begin a report, which may have no headline. */
struct kti_draft *kti_pool_open(struct kti_draft_pool *pool, const struct kti_text_line *line,
				const struct kti_headline *headline, struct kti_logbook *book);

#endif
