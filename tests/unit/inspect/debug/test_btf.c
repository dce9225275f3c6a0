/* The forms of BTF that the lab's kernels lack, and BTF that is cut or corrupt. */
#include <linux/btf.h>

#include "inspect/debug/types/btf.h"
#include "tests/unit/test.h"

#define STRINGS "\0int\0node\0next\0small\0loop\0sign\0MINUS"
#define INFO(kind, count, flag) ((uint32_t)(flag) << 31 | (kind) << 24 | (count))

/* Offsets in STRINGS. */
enum name {
	INT = 1,
	NODE = 5,
	NEXT = 10,
	SMALL = 15,
	LOOP = 21,
	SIGN = 26,
	MINUS = 31,
};

/* clang-format off */
static const struct sample {
	struct btf_header header;
	uint32_t records[26];
	char strings[sizeof(STRINGS) + 3];
} sample = {
	{ BTF_MAGIC, BTF_VERSION, 0, sizeof(sample.header), 0, sizeof(sample.records),
	  sizeof(sample.records), sizeof(sample.strings) },
	{
		/* 1: three bits of an int, which is how a bit-field used to be described */
		INT, INFO(BTF_KIND_INT, 0, 0), 4, BTF_INT_SIGNED << 24 | 3,
		/* 2 and 3: struct node { struct node *next; int small : 3; } */
		NODE, INFO(BTF_KIND_STRUCT, 2, 0), 16, NEXT, 3, 0, SMALL, 1, 66,
		0, INFO(BTF_KIND_PTR, 0, 0), 2,
		/* 4: a typedef of itself */
		LOOP, INFO(BTF_KIND_TYPEDEF, 0, 0), 4,
		/* 5: enum sign { MINUS = -1, -2 }, whose second name is lost */
		SIGN, INFO(BTF_KIND_ENUM, 2, 1), 4, MINUS, UINT32_MAX, 1000, UINT32_MAX - 1,
	},
	STRINGS,
};
/* clang-format on */

static struct kti_error *open_btf(const void *bytes, size_t len, struct kti_btf **btf)
{
	return kti_btf_open((struct kti_cursor){ .at = bytes, .left = len }, 8, NULL, btf);
}

static struct kti_error *find(struct kti_btf *btf, enum kti_kind kind, const char *name,
			      struct kti_type **type)
{
	KTI_TRY(kti_btf_types(btf)->find(kti_btf_types(btf), kind, name, type));
	return *type ? kti_type_resolve(type) : kti_error(KTI_ENOTFOUND, "no %s", name);
}

TEST(old_bit_fields_and_signed_enums_are_read_and_a_cycle_is_refused)
{
	struct kti_btf *btf;
	struct kti_type *type;

	assert_ok(open_btf(&sample, sizeof(sample), &btf));
	assert_ok(find(btf, KTI_STRUCT, "node", &type));
	assert_ptr_equal(type->members.items[0].type->target, type);
	assert_int_equal(type->members.items[1].bit_offset, 66);
	assert_int_equal(type->members.items[1].bit_size, 3);
	assert_ok(find(btf, KTI_ENUM, "sign", &type));
	assert_int_equal(type->enumerators.count, 1);
	assert_int_equal(type->enumerators.items->value, UINT64_MAX);
	assert_fails(find(btf, KTI_TYPEDEF, "loop", &type), KTI_ECORRUPT, "contains itself");
	assert_fails(find(btf, KTI_UNION, "node", &type), KTI_ENOTFOUND, "node");
	kti_btf_close(btf);
}

TEST(a_signed_char_is_signed_though_it_lacks_the_flag)
{
	static const struct {
		struct btf_header header;
		uint32_t records[7];
		char strings[16];
	} old = {
		{ BTF_MAGIC, BTF_VERSION, 0, sizeof(old.header), 0, sizeof(old.records),
		  sizeof(old.records), sizeof(old.strings) },
		{ 1, INFO(BTF_KIND_INT, 0, 0), 1, 8, 13, INFO(BTF_KIND_TYPEDEF, 0, 0), 1 },
		"\0signed char\0s8",
	};
	struct kti_btf *btf;
	struct kti_type *type;

	assert_ok(open_btf(&old, sizeof(old), &btf));
	assert_ok(find(btf, KTI_TYPEDEF, "s8", &type));
	assert_true(type->is_signed);
	kti_btf_close(btf);
}

TEST(btf_that_is_cut_anywhere_is_refused)
{
	struct kti_btf *btf;

	for (size_t len = 0; len < sizeof(sample); len++) {
		void *part = memcpy(kti_alloc(len, 1), &sample, len); /* so that ASan guards it */

		assert_fails(open_btf(part, len, &btf), KTI_ECORRUPT, "BTF");
		free(part);
	}
}

TEST(any_flipped_bit_gives_a_type_or_an_error)
{
	size_t found = 0, refused = 0;

	for (size_t bit = 0; bit < 8 * sizeof(sample); bit++) {
		uint8_t *bytes = memcpy(kti_alloc(1, sizeof(sample)), &sample, sizeof(sample));
		struct kti_btf *btf;
		struct kti_type *type;

		bytes[bit / 8] ^= 1 << bit % 8;
		if (kti_succeeded(open_btf(bytes, sizeof(sample), &btf)) &&
		    kti_succeeded(find(btf, KTI_STRUCT, "node", &type)))
			found += type->members.count == 2;
		else
			refused++;
		kti_btf_close(btf);
		free(bytes);
	}
	assert_true(found && refused);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(old_bit_fields_and_signed_enums_are_read_and_a_cycle_is_refused),
		cmocka_unit_test(a_signed_char_is_signed_though_it_lacks_the_flag),
		cmocka_unit_test(btf_that_is_cut_anywhere_is_refused),
		cmocka_unit_test(any_flipped_bit_gives_a_type_or_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
