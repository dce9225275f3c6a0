/* A report of Ubuntu's apport, which keeps a core or a log among its fields. */
#ifndef KTI_APPORT_H
#define KTI_APPORT_H

#include "inspect/io/libarchive.h"

/* Whether the file is a report that is more than an oops in plain text. */
bool kti_file_is_apport(const struct kti_file *file);

/* Each field of several lines is a member. One that was base64 is still in gzip. This takes over
 * the source. */
struct kti_members *kti_apport_members(struct kti_feed *source);

#endif
