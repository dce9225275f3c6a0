/* All that a clause can call, and the operands with which it may. */
#include "stub/probe/probe.h"

KT_STUB_CODE;

static bool get_global(struct kt_vm *vm, unsigned index, uint64_t *words)
{
	(void)vm;
	*words = KT_LOAD64(kt_probing.globals[index]);
	return true;
}

static bool set_global(struct kt_vm *vm, unsigned index, uint64_t *words)
{
	(void)vm;
	KT_STORE64(kt_probing.globals[index], *words);
	return true;
}

static bool get_local(struct kt_vm *vm, unsigned index, uint64_t *words)
{
	*words = kt_cpu_of(vm)->locals[index];
	return true;
}

static bool set_local(struct kt_vm *vm, unsigned index, uint64_t *words)
{
	kt_cpu_of(vm)->locals[index] = *words;
	return true;
}

/* Where `operands` is 0, the script decides. A map's keys are popped besides. */
const struct kt_vm_call kt_probe_calls[KT_CALLS] = {
	[KT_CALL_ARGUMENT] = { kt_call_argument, 0, 1, KT_PROBE_MAX_ARGS },
	[KT_CALL_FACT] = { kt_call_fact, 0, 1, KT_FACTS },
	[KT_CALL_GLOBAL] = { get_global, 0, 1, 0 },
	[KT_CALL_SET_GLOBAL] = { set_global, 1, 1, 0 },
	[KT_CALL_LOCAL] = { get_local, 0, 1, 0 },
	[KT_CALL_SET_LOCAL] = { set_local, 1, 1, 0 },
	[KT_CALL_LOOK_UP] = { kt_call_look_up, 0, 1, 0 },
	[KT_CALL_STORE] = { kt_call_store, 1, 1, 0 },
	[KT_CALL_AGGREGATE] = { kt_call_aggregate, 0, 0, 0 },
	[KT_CALL_GENERATION] = { kt_call_generation, 0, 1, 0 },
	[KT_CALL_RETIRE] = { kt_call_retire, 0, 1, 0 },
	[KT_CALL_PUT] = { kt_call_put, 1, 0, 2 },
	[KT_CALL_SUBMIT] = { kt_call_submit, 0, 0, 1 },
	[KT_CALL_SPECULATION] = { kt_call_speculation, 0, 1, 1 },
	[KT_CALL_SPECULATE] = { kt_call_speculate, 1, 0, 1 },
	[KT_CALL_RESOLVE] = { kt_call_resolve, 1, 0, 2 },
	[KT_CALL_EXIT] = { kt_call_exit, 1, 1, 1 },
	[KT_CALL_STRING] = { kt_call_string, 2, 1, 2 },
	[KT_CALL_BYTES] = { kt_call_bytes, 2, 1, 2 },
	[KT_CALL_STACK] = { kt_call_stack, 1, 1, 2 },
	[KT_CALL_ADDRESS] = { kt_call_address, 1, 1, 1 },
	[KT_CALL_ELEMENT] = { kt_call_element, 2, 1, 2 },
	[KT_CALL_COMPARE] = { kt_call_compare, 2, 1, 1 },
	[KT_CALL_JOIN] = { kt_call_join, 2, 1, 1 },
	[KT_CALL_SUBSTRING] = { kt_call_substring, 3, 1, 1 },
	[KT_CALL_FIND] = { kt_call_find, 2, 1, 2 },
};

bool kt_probe_allows(unsigned function, unsigned operand, unsigned shape)
{
	if (function >= KT_CALLS)
		return false;

	const struct kt_vm_call *call = &kt_probe_calls[function];
	unsigned pops = call->pops;
	unsigned operands = call->operands                   ? call->operands
			    : function <= KT_CALL_SET_GLOBAL ? kt_probing.script->globals
			    : function <= KT_CALL_SET_LOCAL  ? kt_probing.script->locals
							     : kt_probing.map_count;

	if (operand >= operands)
		return false;
	if (function >= KT_CALL_LOOK_UP && function <= KT_CALL_AGGREGATE) {
		const struct kt_script_map *map = &kt_probing.maps[operand];

		if ((function == KT_CALL_AGGREGATE) != (map->kind < KT_MAP_NUMBERS))
			return false;
		pops += map->keys + (function == KT_CALL_AGGREGATE ? KT_MAP_INPUTS(map->kind) : 0);
	}
	return shape == KT_CALL_SHAPE(pops, call->pushes);
}
