#include "tests/unit/rig.h"

#include <kt/probe.h>
#include <sys/mman.h>

#include "inspect/dtrace/compile.h"
#include "inspect/dtrace/control.h"
#include "stub/base/service.h"
#include "tests/unit/machine.h"
#include "tests/unit/self.h"
#include "tests/unit/test.h"

struct kti_cursor rig_damage;

size_t kt_port_write(uint64_t dst, const void *src, size_t len)
{
	mprotect((void *)(dst - dst % MACHINE_PAGE), dst % MACHINE_PAGE + len,
		 PROT_READ | PROT_WRITE | PROT_EXEC);
	memcpy((void *)dst, src, len);
	return len;
}

static void spoil(char *order, size_t len)
{
	const size_t header = 5;

	for (struct kti_cursor rest = rig_damage; rest.left >= 3;) {
		uint64_t at = kti_take(&rest, 2) - kti_decode(order + 1, 4, false),
			 byte = kti_take(&rest, 1);

		if (at < len - header)
			order[header + at] = (char)byte;
	}
}

static struct kti_error *call(struct kti_live *live, const char *service, const void *args,
			      size_t len, struct kti_arena *arena, struct kti_cursor *answer)
{
	struct kt_packet reply = { .data = kti_arena_alloc(arena, MACHINE_PAGE, 1),
				   .size = MACHINE_PAGE };
	char *order = memcpy(kti_arena_alloc(arena, len + 1, 1), args, len);
	size_t count = 0;

	(void)live, (void)service;
	if (*order == KT_PROBE_WRITE)
		spoil(order, len);

	const char *refusal = kt_services->run(order, len, &(struct kt_answer){ .reply = &reply });

	for (size_t i = 0; i < reply.len; i++)
		reply.data[count++] =
			(char)(reply.data[i] == '}' ? reply.data[++i] ^ 0x20 : reply.data[i]);
	if (answer)
		*answer = (struct kti_cursor){ .at = (const uint8_t *)reply.data, .left = count };
	return refusal ? kti_error(KTI_EFAILED, "refused: %s", refusal) : NULL;
}

static struct kti_error *print(void *out, const struct kti_d_event *event)
{
	fprintf(out, "%s%s", event->text, event->what ? "\n" : "");
	return NULL;
}

static struct kti_error *run(struct kti_d_source source, void (*work)(void),
			     struct kti_consumer *consumer, struct kti_arena *arena)
{
	static const struct kti_live_ops ops = { .call = call };
	struct kti_live live = { .ops = &ops };
	struct kti_d_input input = { .sources = { &source, 1, 1 } };
	struct kti_catalog catalog;
	struct kti_query q = kti_query_of(self_program(), arena);
	struct kti_error *err;

	self_program()->is_live = true;
	consumer->probing.root = kti_variable(&q, "kt_probing");
	KTI_TRY(q.error);
	*KTI_PUSH(arena, &input.arguments) = "42";
	KTI_TRY(kti_catalog_read(&live, self_program(), arena, &catalog));
	KTI_TRY(kti_d_compile(&input, self_program(), &catalog, arena, &consumer->script));
	KTI_TRY(kti_script_start(&live, consumer, arena, &(kti_probe_indexes){ 0 }));
	if (work)
		work();
	err = kti_script_poll(&live, consumer);
	kti_fail(&err, kti_script_stop(&live));
	KTI_TRY(err);
	KTI_TRY(kti_consume(consumer));
	return kti_consume_totals(consumer);
}

const char *rig_run(const char *text, size_t len, void (*work)(void))
{
	static _Alignas(64) char buffer[KT_PROBE_SIZE(2) / 2];
	static char *output;
	struct kti_arena arena = { 0 };
	size_t output_len;

	free(output);

	struct kti_consumer consumer = { .deliver = print,
					 .arg = open_memstream(&output, &output_len) };

	kt_probe_init(
		&(struct kt_probe_config){ .cpus = 2, .buffer = buffer, .size = sizeof(buffer) });

	struct kti_error *err = run((struct kti_d_source){ "test", text, len, KTI_PROBE_NAME },
				    work, &consumer, &arena);

	if (err)
		fputs(kti_error_to_text(&arena, err), consumer.arg);
	fclose(consumer.arg);
	kti_consumer_close(&consumer);
	kti_arena_free(&arena);
	return output;
}
