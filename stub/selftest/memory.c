/* Checks of kt_port_read and kt_port_write, and of the recovery from a fault. */
#include "stub/arch/trial.h"
#include "stub/selftest/selftest.h"

#define PAGE 4096
#define PIECE 13 /* no multiple of a word */
#define UNTOUCHED 0xee

static bool reads(const char *what, uintptr_t address)
{
	uint8_t copy[PIECE + 8];

	__builtin_memset(copy, UNTOUCHED, sizeof(copy));
	kt_if_it_faults("kt_port_read faulted on %s at %#zx", what, address);

	size_t count = kt_port_read(copy, address, PIECE);

	if (count != PIECE)
		kt_verdict(
			KT_FAILED,
			"kt_port_read returned %zu for %d bytes of %s at %#zx. It must return how "
			"many it copied. With kt/paging.h, look at struct kt_ram",
			count, PIECE, what, address);
	else if (__builtin_memcmp(copy, (const void *)address, PIECE) != 0)
		kt_verdict(KT_FAILED,
			   "kt_port_read gave the wrong bytes of %s at %#zx. Look at how it "
			   "translates addresses",
			   what, address);
	else if (copy[PIECE] != UNTOUCHED)
		kt_verdict(KT_FAILED, "kt_port_read stored more bytes than it was asked for");
	else
		return true;
	return false;
}

enum kt_verdict kt_check_read(void)
{
	static uint8_t data[PAGE + PIECE];
	uintptr_t boundary = ((uintptr_t)data + PIECE / 2 + PAGE - 1) / PAGE * PAGE;
	uint8_t byte;

	for (size_t i = 0; i < sizeof(data); i++)
		data[i] = (uint8_t)(i % 199 + 1);
	if (!reads("data", (uintptr_t)data + 1) || !reads("two pages", boundary - PIECE / 2) ||
	    !reads("text", (uintptr_t)kt_trial_run) ||
	    !reads("this thread's stack", kt_stop_cpu(kt_port_cpu())->sp))
		return KT_FAILED;

	kt_if_it_faults("kt_port_read faulted on an address that is not mapped. It must return 0 "
			"there. kt/paging.h has one that does");
	kt_port_read(&byte, 0, 1);
	kt_port_read(&byte, (uintptr_t)KT_BAD_ADDRESS, 1);
	if (kt_port_read(&byte, KT_BAD_ADDRESS, 1))
		return kt_verdict(KT_FAILED,
				  "kt_port_read claims to have read %#llx, which cannot "
				  "be mapped. It must return 0 there",
				  KT_BAD_ADDRESS);
	return kt_verdict(KT_PASSED,
			  "data, text and a stack are read, and a bad address is refused");
}

static bool patches(const uint8_t code[KT_TRIAL_PATCH], uint8_t answer)
{
	uintptr_t address = KT_CODE_ADDRESS(kt_trial_one);

	kt_if_it_faults("kt_port_write faulted on text at %#zx. It must also write pages that are "
			"read-only. kt/paging.h has one that does",
			address);

	size_t count = kt_port_write(address, code, KT_TRIAL_PATCH);

	kt_arch_sync_code();
	if (count != KT_TRIAL_PATCH)
		kt_verdict(KT_FAILED,
			   "kt_port_write returned %zu for %d bytes of text at %#zx. It must write "
			   "read-only pages too, and return how many bytes it wrote",
			   count, KT_TRIAL_PATCH, address);
	else if (__builtin_memcmp(code, (const void *)address, KT_TRIAL_PATCH) != 0)
		kt_verdict(
			KT_FAILED,
			"kt_port_write returned success, but the text at %#zx is not what it was "
			"given. Look at how it translates addresses",
			address);
	else if (kt_trial_one() != answer)
		kt_verdict(KT_FAILED, "the CPU still runs the old instruction. kt_port_write must "
				      "leave the instruction cache right");
	else
		return true;
	return false;
}

enum kt_verdict kt_check_patch(void)
{
	uint8_t original[KT_TRIAL_PATCH], changed[KT_TRIAL_PATCH];

	if (!kt_port_write)
		return kt_verdict(KT_NOT_TRIED, "the port has no kt_port_write");
	kt_port_read(original, KT_CODE_ADDRESS(kt_trial_one), sizeof(original));
	kt_port_read(changed, KT_CODE_ADDRESS(kt_trial_two), sizeof(changed));
	if (KT_ARCH_FPB &&
	    !kt_port_write(KT_CODE_ADDRESS(kt_trial_one), original, sizeof(original)))
		return kt_verdict(KT_NOT_TRIED,
				  "the code is in flash, where breakpoints take the FPB");
	kt_trial_one(); /* into the instruction cache */
	if (!patches(changed, 2) || !patches(original, 1))
		return KT_FAILED;

	kt_if_it_faults("kt_port_write faulted on an address that is not mapped. It must return 0 "
			"there");
	if (kt_port_write(KT_BAD_ADDRESS, original, 1))
		return kt_verdict(KT_FAILED,
				  "kt_port_write claims to have written %#llx, which "
				  "cannot be mapped. It must return 0 there",
				  KT_BAD_ADDRESS);
	return kt_verdict(KT_PASSED, "a changed instruction ran, and was changed back");
}

static void load(void *address)
{
	(void)*(const volatile uint8_t *)address;
}

enum kt_verdict kt_check_fault(void)
{
	if (kt_stop_try(load, (void *)(uintptr_t)KT_BAD_ADDRESS))
		return kt_verdict(KT_NOT_TRIED, "a load from %#zx did not fault",
				  (uintptr_t)KT_BAD_ADDRESS);
	return kt_verdict(KT_PASSED, "libkt got control back");
}
