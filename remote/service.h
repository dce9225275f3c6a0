/* The server's side of <kt/abi/service.h>. */
#ifndef KT_REMOTE_SERVICE_H
#define KT_REMOTE_SERVICE_H

#include "remote/packet.h"

/* An answer is never stored. Each request generates it anew, and keeps the part asked for. */
struct kt_answer {
	struct kt_packet *reply;
	uint64_t skip;
	bool more;
};

/* Scan what follows a service's name. The arguments are decoded in place, and get a NUL after
 * them. Returns NULL if the request is bad; otherwise the reply has room for its first letter. */
char *kt_answer_begin(struct kt_answer *answer, struct kt_packet *reply, struct kt_scan *request,
		      size_t *len);

/* Whether that many more bytes are sure to fit this packet. */
static inline bool kt_answer_has_room(const struct kt_answer *answer, size_t len)
{
	return (answer->reply->size - answer->reply->len) / 2 >= len;
}

void kt_answer_put(void *answer, const void *bytes, size_t len);
void kt_answer_put_text(struct kt_answer *answer, const char *text);
/* Little-endian. */
void kt_answer_put_number(struct kt_answer *answer, uint64_t number, size_t size);

#endif
