#include "panic/parts.h"
#include "panic/cause.h"
#include "panic/encode.h"
#include "stub/base/lock.h"
#include "stub/stop/stop.h"

#define MAX_PARTS 256
#define ROOM_KEPT 1024 /* for the names of the parts that follow */
#define DATA_OFFSET (8 + KT_PART_NAME_SIZE)

static struct kt_panic_part *parts;
static atomic_uint lock;

/* The link that holds the part, or else the one at the end. */
static struct kt_panic_part **link_to(const struct kt_panic_part *part, size_t *before)
{
	struct kt_panic_part **link = &parts;

	for (*before = 0; *link && *link != part; link = &(*link)->next)
		++*before;
	return link;
}

int kt_panic_register(struct kt_panic_part *part)
{
	size_t before;

	if (!part->name)
		return KT_EINVAL;
	kt_lock(&lock);

	struct kt_panic_part **link = link_to(part, &before);
	int error = *link ? KT_EEXIST : before == MAX_PARTS ? KT_EFULL : 0;

	if (!error) {
		part->next = NULL;
		__atomic_store_n(link, part, __ATOMIC_RELEASE); /* A panic takes no lock. */
	}
	kt_unlock(&lock);
	return error;
}

int kt_panic_unregister(struct kt_panic_part *part)
{
	kt_lock(&lock);

	struct kt_panic_part **link = link_to(part, &(size_t){ 0 });
	int error = *link ? 0 : KT_ENOENT;

	if (!error)
		__atomic_store_n(link, part->next, __ATOMIC_RELEASE);
	kt_unlock(&lock);
	return error;
}

void kt_panic_with(struct kt_panic_part *part, const char *format, ...)
{
	struct kt_cause cause = { .format = format, .part = part };
	struct kt_regs regs = { 0 };

	va_start(cause.args, format);
	kt_arch_capture(&regs);
	kt_panic_over(&cause, &regs, KT_REGS_SWITCHED);
}

static void run_hook(void *arg)
{
	struct kt_panic_part *part = arg;

	if (part->hook)
		part->hook(part);
}

static void encode_part(struct kt_encoder *encoder, struct kt_panic_part *part, uint32_t cpu)
{
	static uint8_t bytes[KT_PANIC_PART_MAX];
	char name[KT_PART_NAME_SIZE] = { 0 };

	kt_port_read(name, (uintptr_t)part->name, sizeof(name));
	for (size_t i = kt_text_len(name, sizeof(name)); i < sizeof(name); i++)
		name[i] = '\0';

	bool faulted = !kt_stop_try(run_hook, part);
	size_t len = kt_port_read(bytes, (uintptr_t)part->data,
				  part->size < sizeof(bytes) ? part->size : sizeof(bytes));

	if (KT_ITEM_SIZE(DATA_OFFSET + len) + ROOM_KEPT > encoder->limit - encoder->len)
		len = 0;
	kt_encode_open(encoder, KT_ITEM_PART, DATA_OFFSET + len);
	kt_encode_number(encoder, DATA_OFFSET, 2);
	kt_encode_number(encoder,
			 (faulted ? KT_PART_FAULTED : 0) | (len < part->size ? KT_PART_CUT : 0), 2);
	kt_encode_number(encoder, cpu, 4);
	kt_encode_bytes(encoder, name, sizeof(name));
	kt_encode_bytes(encoder, bytes, len);
	kt_encode_close(encoder);
}

void kt_encode_carried_parts(void *encoder)
{
	for (unsigned cpu = 0; cpu < KT_MAX_CPUS; cpu++)
		if (kt_stop_cpu(cpu) && kt_causes[cpu] && kt_causes[cpu]->part)
			encode_part(encoder, kt_causes[cpu]->part, cpu);
}

void kt_encode_registered_parts(void *encoder)
{
	struct kt_panic_part *part = parts;

	for (size_t count = 0; part && count < MAX_PARTS; count++, part = part->next)
		encode_part(encoder, part, KT_NO_CPU);
	if (part)
		((struct kt_encoder *)encoder)->flags |= KT_END_FAULTED;
}
