/* libkt's records, decoded: see <kt/abi/record.h>. */
#ifndef KTI_RECORD_H
#define KTI_RECORD_H

#include <kt/abi/record.h>

#include "inspect/arch/arch.h"
#include "inspect/base/error.h"

struct kti_record_cause {
	const char *message;
	unsigned flags;
	uint32_t cpu;
	uint64_t tid, time_ns;
};

struct kti_record_thread {
	uint64_t tid, pid, address;
	const char *name; /* NULL if the item that describes it is lost, with all below but tid */
	uint32_t cpu;
	unsigned state, flags;
	uint64_t waits_for, owner;

	struct kti_regs regs;
	KTI_VECTOR(uint64_t) frames;
	bool frames_cut;
	uint64_t stack_address, second_address;
	struct kti_cursor stack, second_stack; /* the second is of what a handler interrupted */
};

struct kti_record_line {
	const char *text;
	unsigned level;
	bool after_gap;
	uint32_t lost;
	const char *subsystem; /* may be NULL */
	uint32_t cpu;
	uint64_t time_ns;
};

struct kti_record_part {
	const char *name;
	unsigned flags;
	uint32_t cpu;
	struct kti_cursor bytes;
};

struct kti_record_layout {
	const char *structure, *member, *type;
	uint32_t offset, size, elements;
};

struct kti_record_variable {
	const char *name, *type;
	uint64_t address;
};

struct kti_record_percpu {
	uint32_t cpu;
	uint64_t start, size, offset;
};

struct kti_record {
	unsigned machine; /* 0 if the item is lost, with the rest of this group */
	size_t word_size;
	bool big_endian;
	unsigned cpus;
	uint64_t load_offset;
	uint64_t low_signature_mask, high_signature_mask; /* for each half of the addresses */
	const char *build_id, *release, *image_path;      /* each may be NULL */

	KTI_VECTOR(struct kti_record_cause) causes;
	KTI_VECTOR(struct kti_record_thread) threads;
	KTI_VECTOR(struct kti_record_line) log;
	KTI_VECTOR(struct kti_record_part) parts;
	KTI_VECTOR(struct kti_cursor) reports; /* of the sanitizers, which have made this many: */
	uint32_t report_total;
	KTI_VECTOR(struct kti_record_layout) layouts;
	KTI_VECTOR(struct kti_record_variable) variables;
	KTI_VECTOR(struct kti_record_percpu) percpu;

	size_t items;   /* how many were sound */
	unsigned flags; /* KT_END_* */
};

/* Decode every item whose checksum holds; the bytes must outlive the record. Fails with
 * KTI_ETRUNCATED or KTI_ECORRUPT if any is lost, and `record` then holds the rest. Any other
 * failure leaves it empty. */
KTI_CHECKED struct kti_error *kti_record_parse(struct kti_record *record, struct kti_arena *arena,
					       struct kti_cursor bytes);

/* The thread with that id, or NULL. */
const struct kti_record_thread *kti_record_thread(const struct kti_record *record, uint64_t tid);

#endif
