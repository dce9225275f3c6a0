/* A saved mail or an mbox, decoded by GMime. */
#ifndef KTI_MAIL_H
#define KTI_MAIL_H

#include "inspect/io/file.h"

/* Whether a text begins with a mail's headers, and some of them are MIME's or it is an mbox. */
bool kti_is_mail(struct kti_cursor head);

/* Called with one body or attachment, decoded. */
typedef struct kti_error *kti_part_fn(const struct kti_file *part, void *arg);

/* Visit the parts of each message in the seekable file, in order; of alternatives, only the
 * plainest. It then fails if a visit did, or if a part could hide a log, as HTML or zip can. */
KTI_CHECKED struct kti_error *kti_mail_read(int fd, kti_part_fn *visit, void *arg);

#endif
