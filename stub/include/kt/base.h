/* Definitions that every libkt header uses. */
#ifndef KT_BASE_H
#define KT_BASE_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Define KT_SMALL, for libkt and for the code that calls it, to get the small profile of
 * docs/small-machines.md. */
#ifdef KT_SMALL
#define KT_IS_SMALL 1
#else
#define KT_IS_SMALL 0
#endif

/* CPUs are numbered from 0 to KT_MAX_CPUS - 1. To change it, define it when building libkt. */
#if !defined(KT_MAX_CPUS) && (defined(__arm__) || KT_IS_SMALL)
#define KT_MAX_CPUS 1
#elif !defined(KT_MAX_CPUS)
#define KT_MAX_CPUS 64
#endif

#define KT_NORETURN __attribute__((noreturn))

/* Formats are printf's without floating point: d i u x X o c s p %, the flags - 0 # + and space,
 * a width, a precision, and the sizes hh h l ll z t j. Anything else ends the formatting, and
 * the rest of the format is shown as it is. */
#define KT_PRINTF(format_index, first_arg) __attribute__((format(printf, format_index, first_arg)))

/* A function that returns int gives 0 or one of these. */
enum kt_error {
	KT_EINVAL = -1, /* a bad argument */
	KT_EFULL = -2,  /* no room */
	KT_EIO = -3,    /* a device failed */
	KT_ENODEV = -4, /* there is no such device */
	KT_ENOENT = -5, /* there is nothing of that name */
	KT_EEXIST = -6, /* there is one already */
	KT_EPERM = -7,  /* it is not allowed */
	KT_ERANGE = -8, /* a value is out of bounds */
	KT_EBUSY = -9,  /* it is in use */
};

/* On whose behalf a call is made. */
enum kt_caller {
	KT_CALLER_KERNEL,
	KT_CALLER_USER, /* the current user task, which kt_port_permits must allow */
};

#ifdef __cplusplus
#define KT_BEGIN_DECLS extern "C" {
#define KT_END_DECLS }
#else
#define KT_BEGIN_DECLS
#define KT_END_DECLS
#endif

#endif
