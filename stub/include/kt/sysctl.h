/* A tree of named and numbered settings, which ktinspect can also read from a core.
 *
 * Context, for all of it: a thread that may wait. The tree has a lock, and waits by kt_port_yield.
 * A name is its parts joined by dots, and each part may be given by its number: "debug.2". */
#ifndef KT_SYSCTL_H
#define KT_SYSCTL_H

#include <kt/abi/sysctl.h>
#include <kt/base.h>

KT_BEGIN_DECLS

struct kt_sysctl_value {
	enum kt_sysctl_type type;
	uint64_t number; /* sign-extended if it is signed */
	char text[KT_SYSCTL_TEXT_MAX + 1];
};

/* Name the members that you set, and change none while it is registered. */
struct kt_sysctl {
	struct kt_sysctl *parent; /* a branch, or NULL at the top */
	const char *name;         /* letters, digits, '_' and '-', and no digit first */
	const char *description;
	uint32_t number; /* unique among its siblings, and below 256; 0 takes one from 256 up */
	uint8_t type;    /* enum kt_sysctl_type */

	/* Where the value is stored: an aligned integer of up to 64 bits, or an array of char. An
	 * integer no wider than a pointer is accessed atomically. With `get`, `size` only limits
	 * what can be set. */
	void *data;
	size_t size;
	uint8_t flags;
	int64_t min;
	uint64_t max;

	/* Both are optional, and run without the tree's lock, so they may sleep, use other sysctls,
	 * and run on several CPUs at once. They return 0 or a negative error, which is passed on.
	 * `get` computes the value in place of `data`, filling in its number or its text.
	 * `set` hears of a value that is in range, before it is stored, and may refuse it. Two
	 * setters can reach it in one order and store in the other. If that matters, use
	 * KT_SYSCTL_SET_STORES. */
	int (*get)(struct kt_sysctl *node, struct kt_sysctl_value *value);
	int (*set)(struct kt_sysctl *node, const struct kt_sysctl_value *value);
	void *context;

	/* libkt's own. */
	struct kt_sysctl *next, *children;
	unsigned users;
	bool registered;
};

/* The branch "debug" is always there, for the kernel and libkt to share. */
extern struct kt_sysctl kt_sysctl_debug;

/* Returns 0; KT_EINVAL for a bad member; KT_ENOENT if its parent is not registered; or KT_EEXIST
 * if it is registered, or a sibling has its name or number. */
int kt_sysctl_register(struct kt_sysctl *node);

/* Returns once no handler of it is running, so its memory can then be freed. Its own handler must
 * not call this. Returns 0, KT_ENOENT, or KT_EBUSY if it has children or is libkt's. */
int kt_sysctl_unregister(struct kt_sysctl *node);

/* Register a node for each pointer, parents first whatever their order. Returns 0 or the first
 * error, and goes on after one. */
int kt_sysctl_register_all(struct kt_sysctl *const *nodes, size_t count);

/* Define a node that kt_sysctl_register_static will register:
 *
 *	KT_SYSCTL(net, .name = "net");
 *	KT_SYSCTL(net_ttl, .parent = &net, .name = "ttl", KT_SYSCTL_VARIABLE(ttl),
 *		  .flags = KT_SYSCTL_WRITABLE | KT_SYSCTL_BOUNDED, .min = 1, .max = 255);
 *
 * The linker collects them in the section kt_sysctls, which a linker script should KEEP. Before
 * C++17, g++ wants the members in the structure's order. */
#define KT_SYSCTL(variable, ...)                                  \
	struct kt_sysctl variable = KT_SYSCTL_NODE_(__VA_ARGS__); \
	static struct kt_sysctl *const variable##_entry           \
		__attribute__((used, section("kt_sysctls"))) = &(variable)

/* The members `type`, `data` and `size` for an integer variable, and for an array of char. */
/* clang-format off */
#define KT_SYSCTL_VARIABLE(variable) \
	.type = (__typeof__(variable))-1 < 1 ? KT_SYSCTL_SIGNED : \
		(__typeof__(variable))-1 == (__typeof__(variable))1 ? KT_SYSCTL_BOOL : KT_SYSCTL_UNSIGNED, \
	.data = (void *)&(variable), .size = sizeof(variable)
#define KT_SYSCTL_STRING(array) \
	.type = KT_SYSCTL_TEXT, .data = (void *)(array), \
	.size = KT_SYSCTL_ARRAY_SIZE_(array)

/* It does not compile for a pointer. */
#ifdef __cplusplus
#define KT_SYSCTL_ARRAY_SIZE_(array) sizeof(*static_cast<const volatile char (*)[sizeof(array)]>(&(array)))
#else
#define KT_SYSCTL_ARRAY_SIZE_(array) \
	sizeof(char[__builtin_types_compatible_p(__typeof__(array), __typeof__(&*(array))) ? -1 : (int)sizeof(array)])
#endif

/* C++ takes designators only in order. As assignments in a lambda they are still constant data. */
#if defined(__cplusplus) && __cplusplus >= 201703L
#define KT_SYSCTL_NODE_(...) \
	[] { kt_sysctl kt_node_{}; KT_SYSCTL_SET_(__VA_ARGS__, KT_SYSCTL_REST_); return kt_node_; }()
#define KT_SYSCTL_REST_ .users, .users, .users, .users, .users, .users, .users, .users, .users, .users, .users, .users, .users
#define KT_SYSCTL_SET_(...) KT_SYSCTL_SET_EACH_(__VA_ARGS__)
#define KT_SYSCTL_SET_EACH_(a, b, c, d, e, f, g, h, i, j, k, l, m, ...) \
	(void)(kt_node_ a), (void)(kt_node_ b), (void)(kt_node_ c), (void)(kt_node_ d), (void)(kt_node_ e), \
	(void)(kt_node_ f), (void)(kt_node_ g), (void)(kt_node_ h), (void)(kt_node_ i), (void)(kt_node_ j), \
	(void)(kt_node_ k), (void)(kt_node_ l), (void)(kt_node_ m)
#else
#define KT_SYSCTL_NODE_(...) { __VA_ARGS__ }
#endif
/* clang-format on */

static inline int kt_sysctl_register_static(void)
{
	extern struct kt_sysctl *const kt_sysctls_start[] __asm__("__start_kt_sysctls")
		__attribute__((weak));
	extern struct kt_sysctl *const kt_sysctls_stop[] __asm__("__stop_kt_sysctls")
		__attribute__((weak));

	return kt_sysctl_register_all(kt_sysctls_start,
				      (size_t)(kt_sysctls_stop - kt_sysctls_start));
}

/* A number also comes as decimal text. Returns 0; KT_ENOENT; KT_EINVAL for a branch; KT_EPERM if
 * kt_port_permits refuses a user; or the handler's error. */
int kt_sysctl_get(enum kt_caller caller, const char *name, struct kt_sysctl_value *value);

/* A number is in decimal, or in hex after "0x". Fails as kt_sysctl_get does, and also with
 * KT_EPERM if it is read-only, KT_EINVAL if the text is no number, or KT_ERANGE. */
int kt_sysctl_set(enum kt_caller caller, const char *name, const char *text);

/* Replace a value's name by the next one's, or "" by the first. Returns 0; KT_ENOENT after the
 * last; or KT_EINVAL if that name is no longer there. */
int kt_sysctl_next(char name[KT_SYSCTL_NAME_MAX + 1]);

/* Set each NAME=VALUE among a string's words whose NAME has a dot in it. Double quotes let a value
 * hold spaces. Logs each failure and goes on, and returns 0 or the first error. */
int kt_sysctl_apply(const char *boot_arguments);

KT_END_DECLS

#endif
