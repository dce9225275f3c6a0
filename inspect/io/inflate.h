/* Deflate streams, by zlib. libarchive reads none but gzip's, of which it neither verifies the
 * checksum nor gives the last 64 KiB before a cut. */
#ifndef KTI_INFLATE_H
#define KTI_INFLATE_H

#include "inspect/io/feed.h"

enum kti_deflate_header {
	KTI_NO_HEADER,
	KTI_ZLIB_HEADER,
	KTI_GZIP_HEADER,
};

/* It takes over the source. A gzip file may have several members; the other two end with their
 * stream, and leave what follows in the source. */
struct kti_feed *kti_inflate(struct kti_feed *source, enum kti_deflate_header header);

#endif
