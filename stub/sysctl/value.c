/* Getting and setting a sysctl's value. */
#include "stub/base/atomic.h"
#include "stub/base/divide.h"
#include "stub/base/format.h"
#include "stub/sysctl/tree.h"

#define ATOMIC(type, data) ((_Atomic(type) *)(data))

/* The variable may be const, which a 32-bit CPU's atomic load does not allow. */
static uint64_t load_wide(const uint64_t *data)
{
	uint64_t value;

	do
		value = KT_LOAD_GUARDED(*data);
	while (sizeof(uintptr_t) < sizeof(value) && value != KT_LOAD_GUARDED(*data));
	return value;
}

static uint64_t load_number(const struct kt_sysctl *node)
{
	uint64_t sign = node->type == KT_SYSCTL_SIGNED ? (uint64_t)1 << (8 * node->size - 1) : 0;
	uint64_t bits = node->size == 1   ? *ATOMIC(uint8_t, node->data)
			: node->size == 2 ? *ATOMIC(uint16_t, node->data)
			: node->size == 4 ? *ATOMIC(uint32_t, node->data)
					  : load_wide(node->data);

	return (bits ^ sign) - sign;
}

static void store_number(const struct kt_sysctl *node, uint64_t number)
{
	if (node->size == 1)
		*ATOMIC(uint8_t, node->data) = (uint8_t)number;
	else if (node->size == 2)
		*ATOMIC(uint16_t, node->data) = (uint16_t)number;
	else if (node->size == 4)
		*ATOMIC(uint32_t, node->data) = (uint32_t)number;
	else
		KT_RELEASE64(*(uint64_t *)node->data, number);
}

static void copy_text(struct kt_sysctl *node, char *to, const char *from)
{
	kt_lock(&kt_sysctl_tree.lock);

	size_t len = kt_text_len(from, node->size - 1);

	kt_sysctl_tree.writing = to == node->data ? node : NULL;
	__builtin_memcpy(to, from, len);
	to[len] = '\0';
	kt_sysctl_tree.writing = NULL;
	kt_unlock(&kt_sysctl_tree.lock);
}

static int get(struct kt_sysctl *node, struct kt_sysctl_value *value)
{
	int error = 0;

	*value = (struct kt_sysctl_value){ .type = node->type };
	if (node->get)
		error = node->get(node, value);
	else if (node->type == KT_SYSCTL_TEXT)
		copy_text(node, value->text, node->data);
	else
		value->number = load_number(node);
	if (node->type == KT_SYSCTL_SIGNED)
		kt_format(value->text, sizeof(value->text), "%lld", (long long)value->number);
	else if (node->type != KT_SYSCTL_TEXT)
		kt_format(value->text, sizeof(value->text), "%llu",
			  (unsigned long long)value->number);
	value->text[KT_SYSCTL_TEXT_MAX] = '\0';
	return error;
}

static int parse_magnitude(const char *text, uint64_t *magnitude)
{
	unsigned base = text[0] == '0' && text[1] == 'x' ? 16 : 10;
	int error = 0;

	text += base == 16 ? 2 : 0;
	*magnitude = 0;
	do {
		unsigned digit = (unsigned)(*text - '0'), letter = (unsigned)((*text | 0x20) - 'a');

		digit = digit < 10 ? digit : letter < 6 ? letter + 10 : base;
		if (digit >= base)
			return KT_EINVAL;
		if (*magnitude > kt_divide(UINT64_MAX - digit, base))
			error = KT_ERANGE;
		*magnitude = *magnitude * base + digit;
	} while (*++text);
	return error;
}

static int parse_number(const struct kt_sysctl *node, const char *text, uint64_t *number)
{
	bool is_signed = node->type == KT_SYSCTL_SIGNED, negative = *text == '-';
	size_t bits = node->type == KT_SYSCTL_BOOL   ? 1
		      : node->size && node->size < 8 ? 8 * node->size
						     : 64;
	uint64_t most = UINT64_MAX >> (64 - bits + is_signed), magnitude;
	int error = parse_magnitude(text + negative, &magnitude);

	if (error)
		return error;
	if (negative && magnitude == 1 && !is_signed && node->flags & KT_SYSCTL_MASK) {
		negative = false;
		magnitude = most;
	}
	negative &= magnitude != 0;
	*number = negative ? 0 - magnitude : magnitude;
	if (negative ? !is_signed || magnitude - 1 > most : magnitude > most)
		return KT_ERANGE;
	if (!(node->flags & KT_SYSCTL_BOUNDED))
		return 0;
	if (is_signed ? (int64_t)*number < node->min || (int64_t)*number > (int64_t)node->max
		      : *number < (uint64_t)node->min || *number > node->max)
		return KT_ERANGE;
	return 0;
}

static int set(struct kt_sysctl *node, const char *text)
{
	struct kt_sysctl_value value = { .type = node->type };
	size_t len = kt_text_len(text, sizeof(value.text));
	int error = 0;

	if (!(node->flags & KT_SYSCTL_WRITABLE))
		return KT_EPERM;
	if (len == sizeof(value.text) ||
	    (node->type == KT_SYSCTL_TEXT && node->size && len >= node->size))
		return KT_ERANGE;
	__builtin_memcpy(value.text, text, len);
	if (node->type != KT_SYSCTL_TEXT)
		error = parse_number(node, value.text, &value.number);
	if (!error && node->set)
		error = node->set(node, &value);
	if (error || !node->data || node->flags & KT_SYSCTL_SET_STORES)
		return error;
	if (node->type == KT_SYSCTL_TEXT)
		copy_text(node, node->data, value.text);
	else
		store_number(node, value.number);
	return 0;
}

/* The hook is given the node's own name, so that asking by number gets around no rule. */
static int access(enum kt_caller caller, const char *wanted, const char *text,
		  struct kt_sysctl_value *value)
{
	char name[KT_SYSCTL_NAME_MAX + 1];
	struct kt_sysctl *node = kt_sysctl_hold(wanted, name);
	int error;

	if (!node)
		return KT_ENOENT;
	if (node->type == KT_SYSCTL_BRANCH)
		error = KT_EINVAL;
	else if (caller != KT_CALLER_KERNEL &&
		 !kt_port_permits(value ? KT_ACTION_GET_SYSCTL : KT_ACTION_SET_SYSCTL, name))
		error = KT_EPERM;
	else
		error = value ? get(node, value) : set(node, text);
	kt_sysctl_release(node);
	return error;
}

int kt_sysctl_get(enum kt_caller caller, const char *name, struct kt_sysctl_value *value)
{
	return access(caller, name, "", value);
}

int kt_sysctl_set(enum kt_caller caller, const char *name, const char *text)
{
	return access(caller, name, text, NULL);
}

const char *kt_sysctl_explain(int error)
{
	return error == KT_ENOENT   ? "there is no such sysctl"
	       : error == KT_EPERM  ? "it is read-only"
	       : error == KT_ERANGE ? "that is out of its range"
	       : error == KT_EBUSY  ? "busy: its handler would have to wait"
				    : "that is not a value it takes";
}
