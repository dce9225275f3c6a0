#include "inspect/arch/gdb.h"

#include "remote/packet.h"

struct kti_regs kti_regs_from_reply(const struct kti_arch *arch, struct kti_cursor reply)
{
	struct kti_regs regs = { 0 };
	struct kt_remote_reg reg;

	for (unsigned number = 0; kt_remote_find_reg(arch->gdb, number, &reg); number++) {
		struct kti_cursor digits = kti_take_bytes(&reply, 2 * (size_t)reg.size);
		uint8_t value[KT_REMOTE_MAX_REG_SIZE];

		if (digits.bad)
			break;

		struct kt_scan scan = { (const char *)digits.at,
					(const char *)digits.at + digits.left, false };

		kt_scan_hex(&scan, value, reg.size);
		if (reg.bank == KT_REMOTE_GENERAL && !scan.bad)
			kti_regs_set(&regs, reg.offset / sizeof(uint64_t),
				     kti_decode(value, reg.size, arch->big_endian));
	}
	return regs;
}
