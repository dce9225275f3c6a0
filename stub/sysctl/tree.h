/* The tree of sysctls. */
#ifndef KT_STUB_SYSCTL_TREE_H
#define KT_STUB_SYSCTL_TREE_H

#include <kt/sysctl.h>

#include "stub/base/lock.h"
#include "stub/base/service.h"

struct kt_sysctl_tree {
	struct kt_sysctl root;
	atomic_uint lock;
	struct kt_sysctl *_Atomic writing; /* whose text is half copied, for a core to tell */
};

extern struct kt_sysctl_tree kt_sysctl_tree;

/* Find a node and keep it from being unregistered, or return NULL. Sets `name` to its own. */
struct kt_sysctl *kt_sysctl_hold(const char *wanted, char name[KT_SYSCTL_NAME_MAX + 1]);
void kt_sysctl_release(struct kt_sysctl *node);

const char *kt_sysctl_explain(int error);

/* stopped.c: while no lock is wanted. A handler that may wait gives KT_EBUSY. */
int kt_sysctl_get_stopped(const char *name, struct kt_sysctl_value *value);
int kt_sysctl_set_stopped(const char *name, const char *text);

extern struct kt_service kt_sysctl_service;

#endif
