/* Hands ktinspect's requests to the facilities. */
#include "stub/base/lock.h"
#include "stub/base/service.h"
#include "stub/gdb/gdb.h"

static enum kt_request_result call(const struct kt_service *service, struct kt_packet *reply,
				   struct kt_scan *request)
{
	struct kt_answer answer;
	size_t len;
	char *args = kt_answer_begin(&answer, reply, request, &len);

	if (!args)
		return KT_REQUEST_ERROR;
	*reply->data = KT_SERVICE_LOCKED;
	if (service->takes_locks && kt_locks_wanted)
		return KT_REQUEST_DATA;

	const char *refusal = service->needs_life && kt_gdb.dead ? "the kernel has panicked"
								 : service->run(args, len, &answer);

	*reply->data = (char)(refusal       ? KT_SERVICE_REFUSED
			      : answer.more ? KT_SERVICE_MORE
					    : KT_SERVICE_LAST);
	if (refusal) {
		reply->len = 1;
		kt_answer_put_text(&(struct kt_answer){ .reply = reply }, refusal);
	}
	return KT_REQUEST_DATA;
}

static enum kt_request_result dispatch(struct kt_remote *server, struct kt_scan *request)
{
	for (const struct kt_service *service = kt_services; service; service = service->next) {
		struct kt_scan rest = *request;

		if (kt_scan_accept(&rest, service->name) && kt_scan_accept(&rest, ":"))
			return call(service, &server->reply, &rest);
	}
	return KT_REQUEST_DATA;
}

void kt_gdb_add_services(void)
{
	static const struct kt_request requests[] = { { KT_SERVICE_REQUEST, dispatch }, { 0 } };
	static const struct kt_remote_part part = { requests, "" };

	kt_gdb.server.parts[KT_GDB_SERVICES] = &part;
}
