/* Breakpoints' conditions. gdb judges each reported hit again, so one that cannot be judged here,
 * or finds no room, is simply reported. */
#include "remote/code.h"
#include "stub/gdb/breakpoint.h"
#include "stub/gdb/gdb.h"
#include "stub/vm/vm.h"

KT_STUB_CODE;

#ifndef KT_MAX_CONDITIONS
#define KT_MAX_CONDITIONS 16
#endif

/* A breakpoint may have several, and is reported if any holds. */
static struct condition {
	uint64_t address; /* 0 for a free entry */
	uint8_t code[KT_VM_MAX_CODE];
} table[KT_MAX_CONDITIONS];

static bool read_reg(const void *regs, unsigned number, uint64_t *value)
{
	struct kt_remote_reg reg;

	if (!kt_remote_find_reg(&kt_arch_machine, number, &reg) || reg.bank != KT_REMOTE_GENERAL)
		return false;
	*value = reg.kept ? ((const uintptr_t *)regs)[reg.offset / sizeof(uintptr_t)] &
				    UINT64_MAX >> (64 - 8 * reg.kept)
			  : 0;
	return true;
}

static bool holds(const struct kt_regs *regs)
{
	bool has_any = false;

	for (const struct condition *condition = table; condition < table + KT_COUNT(table);
	     condition++) {
		uint64_t result;

		if (condition->address != ((const uintptr_t *)regs)[KT_ARCH_PC])
			continue;
		if (!kt_vm_run(condition->code, &(struct kt_vm_world){ read_reg, regs }, &result) ||
		    result)
			return true;
		has_any = true;
	}
	return !has_any;
}

/* Those of breakpoints that have been removed go too. */
static void forget(uint64_t address)
{
	for (struct condition *condition = table; condition < table + KT_COUNT(table); condition++)
		if (condition->address == address ||
		    !kt_breakpoint_is_at(KT_FOR_GDB, condition->address))
			condition->address = 0;
}

static bool add(uint64_t address, struct kt_scan *args)
{
	struct condition *condition = table;
	uint64_t len = kt_scan_number(args);

	while (condition < table + KT_COUNT(table) && condition->address)
		condition++;
	if (condition == table + KT_COUNT(table) || len > sizeof(condition->code))
		return false;
	kt_scan_expect(args, ",");
	kt_scan_hex(args, condition->code, (size_t)len);
	if (!args->bad && kt_vm_verify(condition->code, (size_t)len))
		condition->address = address;
	return condition->address;
}

static enum kt_request_result insert(struct kt_remote *server, struct kt_scan *args)
{
	struct kt_scan site = *args;
	uint64_t address = kt_scan_range(args).address;

	site.end = args->at;
	if (kt_request_insert_breakpoint(server, &site) != KT_REQUEST_OK)
		return KT_REQUEST_ERROR;
	forget(address);
	while (kt_scan_accept(args, ";X") || kt_scan_accept(args, "X"))
		args->bad |= args->bad || !add(address, args);
	if (!kt_scan_done(args))
		forget(address);
	return KT_REQUEST_OK;
}

void kt_gdb_add_conditions(void)
{
	static const struct kt_request requests[] = { { "Z0,", insert }, { 0 } };
	static const struct kt_remote_part part = { requests, ";ConditionalBreakpoints+" };

	kt_gdb.server.parts[KT_GDB_CONDITIONS] = &part;
	kt_gdb.condition_holds = holds;
}
