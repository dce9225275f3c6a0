#include "tests/unit/toy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/cursor.h"

struct toy toy;

static void send(void *context, const char *bytes, size_t len)
{
	(void)context;
	len = KTI_MIN(len, sizeof(toy.sent) - 1 - toy.sent_len);
	memcpy(toy.sent + toy.sent_len, bytes, len);
	toy.sent[toy.sent_len += len] = '\0';
}

static void reset(void *context)
{
	(void)context;
	toy.resets++;
}

static bool list_thread(void *context, bool first, struct kt_remote_thread *thread)
{
	(void)context;
	toy.listed = first ? 1 : toy.listed + 1;
	*thread = (struct kt_remote_thread){ toy.listed, "<a&b>#\x01\xff", "asleep", -1 };
	return toy.listed <= TOY_THREADS;
}

static bool select_thread(void *context, uint64_t id)
{
	(void)context;
	return id && id <= TOY_THREADS;
}

static bool copy_reg(void *context, const struct kt_remote_reg *reg, uint8_t *value, bool write)
{
	(void)context;
	return reg->bank && memcpy(write ? toy.pc : value, write ? value : toy.pc, reg->kept);
}

static size_t accessible(uint64_t address, size_t len)
{
	if (len && address + (len - 1) < address)
		abort();
	return address - TOY_MEMORY_AT < sizeof(toy.memory)
		       ? KTI_MIN(len, TOY_MEMORY_AT + sizeof(toy.memory) - address)
		       : 0;
}

static size_t read_memory(void *context, uint64_t address, void *bytes, size_t len)
{
	(void)context;
	if ((len = accessible(address, len)))
		memcpy(bytes, toy.memory + (address - TOY_MEMORY_AT), len);
	return len;
}

static size_t write_memory(void *context, uint64_t address, const void *bytes, size_t len)
{
	(void)context;
	if ((len = accessible(address, len)))
		memcpy(toy.memory + (address - TOY_MEMORY_AT), bytes, len);
	return len;
}

static bool breakpoint(void *context, uint64_t address, unsigned kind, bool insert)
{
	(void)context, (void)insert;
	return accessible(address, kind);
}

static bool plan(void *context, bool first, const struct kt_remote_action *action)
{
	size_t len = first ? 0 : KTI_MIN(strlen(toy.plan), 32);

	(void)context;
	snprintf(toy.plan + len, sizeof(toy.plan) - len, "%c%d ",
		 action->end    ? 'r'
		 : action->step ? 's'
				: 'c',
		 (int)action->thread);
	return true;
}

static bool resume(void *context)
{
	(void)context;
	return true;
}

void toy_start(void)
{
	static const struct kt_remote_reg rows[] = {
		{ 0, 0, 4, KT_REMOTE_FEATURE | KT_REMOTE_CODE_PTR, KT_REMOTE_GENERAL, 4, 0 },
		{ .size = 2 }
	};
	static const struct kt_remote_machine machine = { "toy\0toy.core\0pc\0fp", rows, 2 };
	static const struct kt_remote_ops ops = { send,          reset,      list_thread,
						  select_thread, copy_reg,   read_memory,
						  write_memory,  breakpoint, plan,
						  resume };
	static char buffer[2 * TOY_PACKET_SIZE];

	memset(&toy, 0, sizeof(toy));
	kt_remote_init(&toy.server, &ops, &machine, NULL, buffer, sizeof(buffer));
	toy.server.parts[0] = &kt_remote_extras;
	kt_remote_stopped(&toy.server,
			  &(struct kt_remote_stop){ .thread = 7, .signal = KT_REMOTE_SIGTRAP });
}

const char *toy_feed(const char *bytes, size_t len)
{
	toy.sent[toy.sent_len = 0] = '\0';
	while (len--)
		if (kt_remote_feed(&toy.server, (uint8_t)*bytes++) && toy.server.request_waits)
			toy.outcome = kt_remote_answer(&toy.server);
	return toy.sent;
}
