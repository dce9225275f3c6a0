#include "remote/service.h"
#include "remote/code.h"

KT_STUB_CODE;

char *kt_answer_begin(struct kt_answer *answer, struct kt_packet *reply, struct kt_scan *request,
		      size_t *len)
{
	char *args = (char *)request->at;

	*answer = (struct kt_answer){ .reply = reply, .skip = kt_scan_number(request) };
	kt_scan_expect(request, ":");
	*len = (size_t)(request->end - request->at) / 2;
	kt_scan_hex(request, args, *len);
	if (!kt_scan_done(request))
		return NULL;
	args[*len] = '\0';
	kt_packet_put_char(reply, '\0');
	return args;
}

void kt_answer_put(void *answer, const void *bytes, size_t len)
{
	struct kt_answer *to = answer;
	size_t skipped = to->skip < len ? (size_t)to->skip : len;

	to->skip -= skipped;
	for (size_t i = skipped; i < len && !to->more; i++) {
		to->more = !kt_answer_has_room(to, 1);
		if (!to->more)
			kt_packet_put_binary(to->reply, ((const char *)bytes)[i]);
	}
}

void kt_answer_put_text(struct kt_answer *answer, const char *text)
{
	for (; *text; text++)
		kt_answer_put(answer, text, 1);
}

void kt_answer_put_number(struct kt_answer *answer, uint64_t number, size_t size)
{
	for (; size--; number >>= 8)
		kt_answer_put(answer, &(uint8_t){ (uint8_t)number }, 1);
}
