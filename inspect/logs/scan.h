/* One pass over a text, for the reports of every kernel. */
#ifndef KTI_SCAN_H
#define KTI_SCAN_H

#include "inspect/logs/logbook.h"

struct kti_scan {
	struct kti_logbook book;
	bool is_text;
	KTI_VECTOR(uint8_t) armour; /* the lines that may be of libkt's records */
	size_t last_armour_line;
};

/* The caller sets the book's arena. After a failure it has the reports that came before. */
KTI_CHECKED struct kti_error *kti_scan(const struct kti_file *file, struct kti_scan *scan);

extern const struct kti_log_dialect kti_bsd_dialect, kti_savecore_dialect, kti_apple_dialect,
	kti_apple_failure_dialect, kti_xen_dialect, kti_illumos_dialect, kti_zephyr_dialect,
	kti_esp_dialect, kti_kt_dialect, kti_unread_dialect;

#endif
