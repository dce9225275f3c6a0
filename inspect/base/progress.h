/* Tells the front end that long work goes on, so that it can show a meter. */
#ifndef KTI_PROGRESS_H
#define KTI_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct kti_meter {
	void (*advance)(const char *stage, uint64_t done, uint64_t total);
	void (*make_way)(bool for_good);
};

/* NULL unless a meter is wanted. Only the main thread may call the functions below. */
extern const struct kti_meter *kti_meter;

/* Cheap enough for every turn of a loop. `stage` is a constant such as "searching", or NULL if only
 * the passing of time is known; kti_check_interrupt reports that. `total` is 0 if it is unknown. */
static inline void kti_progress(const char *stage, uint64_t done, uint64_t total)
{
	if (kti_meter)
		kti_meter->advance(stage, done, total);
}

/* Call before each row of output, which may go to the meter's terminal; or once, `for_good`, before
 * any other kind. */
static inline void kti_progress_make_way(bool for_good)
{
	if (kti_meter)
		kti_meter->make_way(for_good);
}

#endif
