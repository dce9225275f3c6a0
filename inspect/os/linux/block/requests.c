/* The requests that disks have not completed: what each is, where it waits, and for how long. */
#include "inspect/os/linux/block/requests.h"

#include <string.h>

#include "inspect/base/text.h"
#include "inspect/debug/object/finder.h"
#include "inspect/model/view.h"
#include "inspect/os/linux/block/devices.h"
#include "inspect/os/linux/lib/enums.h"
#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/time/clock.h"

#define NS_PER_SECOND 1000000000
#define STUCK_SECONDS 10

/* ---- Age */

static uint64_t ns_since(struct kti_query *q, const struct kti_linux_moment *moment, uint64_t then)
{
	uint64_t now = moment->monotonic_ns;

	/* `now` is that of the last tick, so a request can be a little later. */
	if (then > now + NS_PER_SECOND)
		kti_raise(q, KTI_ECORRUPT, "the request is later than the kernel's last tick");
	return now - KTI_MIN(then, now);
}

static uint64_t ns_of_ticks(struct kti_query *q, uint64_t ticks)
{
	uint64_t hz = kti_linux_hz(q);

	return ticks / hz * NS_PER_SECOND + ticks % hz * NS_PER_SECOND / hz;
}

static uint64_t ns_since_timer(struct kti_query *q, const struct kti_linux_moment *now,
			       struct kti_object request)
{
	int64_t ns = (int64_t)(ns_of_ticks(q, kti_read(q, request, "timeout")) -
			       (uint64_t)kti_linux_until_jiffy(q, now, request, "deadline"));

	if (ns < -NS_PER_SECOND)
		kti_raise(q, KTI_ECORRUPT, "the request's deadline is corrupt");
	return (uint64_t)KTI_MAX(ns, 0);
}

struct kti_request_age kti_linux_request_age(struct kti_query *q,
					     const struct kti_linux_moment *now,
					     struct kti_object request)
{
	/* Only a request that is accounted to a part, or a hardware queue's flush, is sure to have
	 * been stamped. Newer kernels leave the stamp of its last use in any other. */
	bool is_stamped = kti_read(q, request, "part") ||
			  kti_read(q, request, "mq_hctx.fq.flush_rq") == request.address;
	uint64_t submitted = is_stamped ? kti_read(q, request, "start_time_ns") : 0;
	uint64_t issued = kti_read(q, request, "io_start_time_ns");

	if (!now->monotonic_ns)
		return (struct kti_request_age){ 0 };
	if (submitted)
		return (struct kti_request_age){ ns_since(q, now, submitted), "submitted" };
	if (issued)
		return (struct kti_request_age){ ns_since(q, now, issued), "issued" };
	if (kti_read(q, request, "deadline"))
		return (struct kti_request_age){ ns_since_timer(q, now, request), "timer" };
	return (struct kti_request_age){ 0 };
}

/* ---- What a request is */

bool kti_linux_is_in_flight(struct kti_query *q, struct kti_object request)
{
	return kti_read(q, request, "state") == kti_constant(q, "MQ_RQ_IN_FLIGHT");
}

const char *kti_linux_request_disk(struct kti_query *q, struct kti_object request)
{
	struct kti_object disk = kti_follow(q, request, "q.disk|rq_disk");

	if (disk.address)
		return kti_linux_read_name(q, disk, "disk_name");
	return kti_has(request, "q.kobj") && kti_read(q, request, "q.kobj.parent")
		       ? kti_linux_read_name(q, request, "q.kobj.parent.name")
		       : NULL;
}

static const char *partition_name(struct kti_query *q, struct kti_object request)
{
	struct kti_object part = kti_follow(q, request, "part");

	return part.address && kti_linux_is_partition(q, part)
		       ? kti_linux_read_name(q, kti_linux_part_device(q, part), "kobj.name")
		       : NULL;
}

/* The operation is in the bits below the first flag. */
static uint64_t operation_of(struct kti_query *q, struct kti_object request)
{
	return kti_read(q, request, "cmd_flags") %
	       ((uint64_t)1 << kti_constant(q, "__REQ_FAILFAST_DEV") % 64);
}

/* As in "read" for REQ_OP_READ. */
static const char *operation_name(struct kti_query *q, struct kti_arena *arena,
				  struct kti_object request)
{
	uint64_t operation = operation_of(q, request), ignored;
	struct kti_type *type = NULL;

	/* What fsync submits is a write of nothing, which waits for the queue's flush request. */
	if (operation == kti_constant(q, "REQ_OP_WRITE") && !kti_read(q, request, "__data_len"))
		return "flush";
	if (q->error || !kti_check(q, kti_find_enumerator(q->program, KTI_QUICK, "REQ_OP_READ",
							  &type, &ignored)))
		return "";
	return kti_linux_enum_word(q, arena, type, operation, "REQ_OP_");
}

/* A command for the device or its driver, which the block layer only passes through. */
static bool is_passthrough(const char *operation)
{
	return kti_after(operation, "drv_") || kti_after(operation, "scsi_");
}

static bool has_sector(const char *operation)
{
	return !is_passthrough(operation) && strcmp(operation, "flush") != 0;
}

const char *kti_linux_request_text(struct kti_query *q, struct kti_object request)
{
	const char *operation = operation_name(q, q->arena, request);
	const char *place = kti_linux_is_in_flight(q, request) ? "in flight" : "not in the driver";

	if (!has_sector(operation))
		return kti_arena_format(q->arena, "a %s request is %s", operation, place);
	return kti_arena_format(q->arena, "a %s of %s at sector %" PRIu64 " is %s", operation,
				kti_bytes_text(q->arena, kti_read(q, request, "__data_len")),
				kti_read(q, request, "__sector"), place);
}

/* ---- Where a request waits */

static void mark_list(struct kti_query *q, struct kti_map *places, struct kti_object head,
		      const char *link, const char *place)
{
	if (q->error || !kti_map_add(places, "list", head.address, places))
		return;
	KTI_FOR(q, request, kti_named(kti_list(q, head, "request", link), "a list of requests"))
		kti_map_add(places, NULL, request.address, (void *)place);
}

/* `places` has the lists that have been read, and the place of each request on them. */
static const char *state_of(struct kti_query *q, struct kti_map *places, struct kti_object request)
{
	const char *flush_link = kti_has(request, "flush.list") ? "flush.list" : "queuelist";
	struct kti_object flushes = kti_member(q, request, "mq_hctx.fq.flush_queue");

	if (kti_linux_is_in_flight(q, request))
		return "in_flight";
	if (kti_read(q, request, "state") == kti_constant(q, "MQ_RQ_COMPLETE"))
		return "complete";
	mark_list(q, places, kti_member(q, request, "mq_hctx.dispatch"), "queuelist", "dispatch");
	mark_list(q, places, kti_member(q, request, "q.requeue_list"), "queuelist", "requeued");
	for (unsigned i = 0; i < 2; i++)
		mark_list(q, places, kti_element(q, flushes, i), flush_link, "flush_wait");

	const char *place = kti_map_get(places, NULL, request.address);

	return place ? place : "queued";
}

/* ---- The view and the hint */

static void put_age(struct kti_query *q, struct kti_rows *out, const struct kti_linux_moment *now,
		    struct kti_object request)
{
	struct kti_request_age age = { 0 };
	bool is_read = false;

	KTI_CELL(out, "age_ns",
		 (age = kti_linux_request_age(q, now, request), is_read = !q->error, age.ns));
	if (is_read && age.since)
		KTI_CELL(out, "age_since", age.since);
	else if (is_read)
		kti_cell_unknown(out, "age_ns",
				 now->monotonic_ns ? "the kernel keeps no time for such a request"
						   : "the time of the crash is lost");
}

static void list_requests(struct kti_query *q, struct kti_rows *out)
{
	struct kti_linux_moment now = kti_linux_moment(q);
	struct kti_map places = { 0 };

	kti_survive(q, "the time of the crash");
	KTI_FOR(q, request, kti_linux_requests(q)) {
		const char *operation = "";

		KTI_CELL(out, "disk", kti_linux_request_disk(q, request));
		KTI_CELL(out, "partition", partition_name(q, request));
		KTI_CELL(out, "operation", operation = operation_name(q, &out->arena, request));
		if (has_sector(operation))
			KTI_CELL(out, "sector", kti_read(q, request, "__sector"));
		KTI_CELL(out, "bytes", kti_read(q, request, "__data_len"));
		KTI_CELL(out, "state", state_of(q, &places, request));
		put_age(q, out, &now, request);
		KTI_CELL(out, "timeout_ns",
			 ns_of_ticks(q, kti_read(q, request, "timeout")
						?: kti_read(q, request, "q.rq_timeout")));
		KTI_CELL(out, "hardware_queue", kti_read(q, request, "mq_hctx.queue_num"));
		KTI_CELL(out, "tag", (int64_t)kti_read(q, request, "tag"));
		KTI_CELL(out, "address", request.address);
		kti_end_row(out);
	}
	kti_map_free(&places);
}

/* A command such as a format may rightly take as long as its timeout. */
static bool is_stuck(struct kti_query *q, struct kti_object request, uint64_t age)
{
	return age / NS_PER_SECOND >= STUCK_SECONDS &&
	       (!is_passthrough(operation_name(q, q->arena, request)) ||
		age > ns_of_ticks(q, kti_read(q, request, "timeout")));
}

/* Damage to the block layer is for `requests` to report: it says nothing of the crash. */
static void check(struct kti_query *outer, const struct kti_evidence *evidence, kti_hints *hints)
{
	struct kti_query quiet = { .program = outer->program, .arena = outer->arena }, *q = &quiet;
	struct kti_hint hint = { .kind = "stuck_io", .time_ns = KTI_UNKNOWN, .next = "requests" };
	struct kti_linux_moment now = kti_linux_moment(q);
	uint64_t oldest = 0;

	(void)evidence;
	KTI_FOR(q, request, kti_linux_requests(q)) {
		uint64_t age = kti_linux_request_age(q, &now, request).ns;

		if (!is_stuck(q, request, age))
			continue;

		const char *operation = operation_name(q, q->arena, request);
		const char *disk = kti_linux_request_disk(q, request);

		if (q->error)
			continue;
		hint.count++;
		if (age > oldest)
			hint.text = kti_arena_format(
				q->arena, "a %s request to %s has not completed in %" PRIu64 " s",
				operation, disk ? disk : "a queue with no disk",
				age / NS_PER_SECOND);
		oldest = KTI_MAX(oldest, age);
	}
	if (hint.count)
		*KTI_PUSH(q->arena, hints) = hint;
	kti_worked(q);
	kti_check(outer, kti_take_error(q));
}

static const struct kti_view requests = {
	.name = "requests",
	.group = KTI_GROUP_IO,
	.summary = "block requests that have not completed, the oldest first",
	.details =
		"A request is in_flight in the driver, or complete but not yet ended. Before that it\n"
		"is queued (in a scheduler, a CPU's queue or a plug), on the dispatch list of a busy\n"
		"driver, requeued, or in flush_wait for the queue's own flush request.\n",
	.columns =
		KTI_COLUMNS({ "disk", KTI_AS_TEXT }, { "operation", KTI_AS_TEXT },
			    { "sector", KTI_AS_NUMBER,
			      .help = "of 512 bytes, from the start of the whole disk" },
			    { "bytes", KTI_AS_BYTES, .title = "SIZE" }, { "state", KTI_AS_TEXT },
			    { "age_ns", KTI_AS_DURATION },
			    { "age_since", KTI_AS_TEXT, .title = "SINCE",
			      .help = "submitted; or issued or timer, and then it may be older" },
			    { "timeout_ns", KTI_AS_DURATION, .json_only = true },
			    { "partition", KTI_AS_TEXT, .json_only = true },
			    { "hardware_queue", KTI_AS_NUMBER, .json_only = true },
			    { "tag", KTI_AS_NUMBER, .help = "the driver's, if it has one yet",
			      .json_only = true },
			    { "address", KTI_AS_ADDRESS, .help = "of its struct request" }),
	.order = "-age_ns",
	.if_empty = "no disk has a request outstanding",
	.rows = list_requests,
};

const struct kti_subject kti_linux_requests_subject = {
	.views = KTI_VIEWS(&requests),
	.walkers = KTI_WALKERS({ .name = "request",
				 .summary = "block requests that have not completed",
				 .yields = "request",
				 .brief = "__sector __data_len state",
				 .all = kti_linux_requests }),
	.check = check,
};
