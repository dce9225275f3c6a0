#include "inspect/dtrace/control.h"

#include <kt/abi/service.h>
#include <string.h>

#define WRITE_HEADER 5
#define POLL_TRIES 20
#define ORDER_TRIES 1000

static bool is_busy(const struct kti_error *err)
{
	return err && !strcmp(err->message, KT_PROBE_BUSY);
}

/* A CPU that was stopped within a probe needs only a moment to leave it. */
static struct kti_error *order(struct kti_live *live, const uint8_t *args, size_t len, int tries,
			       struct kti_arena *arena, struct kti_cursor *answer)
{
	for (;;) {
		struct kti_error *err = live->ops->call(live, "probe", args, len, arena, answer);

		if (!is_busy(err) || !--tries || live->has_died)
			return err;
		kti_error_free(err);
		KTI_TRY(live->ops->wait(live, 1));
	}
}

static struct kti_error *order_plainly(struct kti_live *live, uint8_t letter, int tries)
{
	struct kti_arena arena = { 0 };
	struct kti_error *err = order(live, &letter, 1, tries, &arena, NULL);

	kti_arena_free(&arena);
	return err;
}

struct kti_error *kti_script_start(struct kti_live *live, struct kti_consumer *consumer,
				   struct kti_arena *arena, kti_probe_indexes *refused)
{
	struct kti_cursor answer,
		bytes = kti_script_encode(&consumer->script,
					  consumer->probing.root.program->arch->big_endian, arena);
	uint8_t args[KT_SERVICE_MAX_ARGS / 4] = {
		KT_PROBE_WRITE
	}; /* to fit the least packet size */

	for (size_t done = 0, len; done < bytes.left; done += len) {
		len = KTI_MIN(bytes.left - done, sizeof(args) - WRITE_HEADER);
		memcpy(kti_encode(args + 1, done, WRITE_HEADER - 1, false), bytes.at + done, len);
		KTI_TRY(order(live, args, WRITE_HEADER + len, ORDER_TRIES, arena, NULL));
	}
	KTI_TRY(order(live, &(uint8_t){ KT_PROBE_START }, 1, ORDER_TRIES, arena, &answer));
	while (answer.left >= sizeof(uint32_t)) {
		uint32_t index = (uint32_t)kti_take(&answer, sizeof(index));

		if (index < consumer->script.probes.count)
			*KTI_PUSH(arena, refused) = index;
	}
	return NULL;
}

struct kti_error *kti_script_poll(struct kti_live *live, struct kti_consumer *consumer)
{
	struct kti_error *err =
		live->has_died ? NULL : order_plainly(live, KT_PROBE_RENEW, POLL_TRIES);

	/* What is half written now would be lost, and will be whole next time. */
	if (is_busy(err)) {
		kti_error_free(err);
		return NULL;
	}
	KTI_TRY(err);
	KTI_TRY(kti_consume(consumer));
	if (!consumer->has_retired || live->has_died)
		return NULL;
	consumer->has_retired = false;
	return order_plainly(live, KT_PROBE_FORGET, 1);
}

struct kti_error *kti_script_stop(struct kti_live *live)
{
	return order_plainly(live, KT_PROBE_FINISH, ORDER_TRIES);
}
