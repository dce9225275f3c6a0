#include "panic/reports.h"

#include "stub/base/reports.h"

#define ROOM_KEPT 2048

struct choice {
	struct kt_encoder *encoder;
	bool current;
};

static void encode(void *arg, const struct kt_report_copy *report)
{
	const struct choice *choice = arg;
	struct kt_encoder *encoder = choice->encoder;

	if (report->is_current != choice->current ||
	    (!choice->current && report->len + ROOM_KEPT > encoder->limit - encoder->len))
		return;
	kt_encode_open(encoder, KT_ITEM_REPORT, 4 + report->len);
	kt_encode_number(encoder, report->total, 4);
	kt_encode_bytes(encoder, report->bytes, report->len);
	kt_encode_close(encoder);
}

void kt_encode_reports(struct kt_encoder *encoder, bool current)
{
	if (kt_each_report)
		kt_each_report(encode, &(struct choice){ encoder, current });
}
