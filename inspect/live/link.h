/* The client's side of the gdb protocol. */
#ifndef KTI_LINK_H
#define KTI_LINK_H

#include "inspect/base/cursor.h"
#include "inspect/base/error.h"

/* QEMU's switch between virtual and physical memory, to which a digit is added. */
#define KTI_PHYSICAL_MODE "Qqemu.PhyMemMode:"

/* `run` may be NULL. */
struct kti_chore {
	void (*run)(void *arg);
	void *arg;
};

/* Ours, or that of a debugger which lends its own. */
struct kti_link {
	/* Stop the target if need be, and put a request to it. The reply has a NUL after it, and
	 * lasts until the next. That to a monitor command is what the command printed. */
	struct kti_error *(*ask)(struct kti_link *link, const char *request,
				 struct kti_cursor *reply);
	/* The rest are NULL if it is lent. Ask QEMU with physical memory chosen for this request
	 * alone, so that not even SIGKILL leaves it chosen. */
	struct kti_error *(*ask_physical)(struct kti_link *link, const char *request,
					  struct kti_cursor *reply);
	/* Let it run for that long, or until it stops or the user interrupts. A blocked SIGTSTP is
	 * delivered meanwhile. */
	struct kti_error *(*run)(struct kti_link *link, int ms, struct kti_chore meanwhile);
	/* Let it run on, and leave the line to others. */
	struct kti_error *(*release)(struct kti_link *link);
	void (*close)(struct kti_link *link);
	bool is_physical;
	bool is_dump;  /* so being let go does not change it */
	bool has_died; /* it last stopped for a panic */
};

/* It connects when first asked. Once it has failed it goes on failing, until it is released. */
struct kti_link *kti_link_new(const char *address, int timeout_ms);

/* For the handler of a signal that ends the process: let every kernel run on. */
void kti_link_abandon(void);
/* The handler for a signal that suspends the process. A link whose kernel was stopped lets it run
 * on, and fails from then on. */
void kti_link_suspend(int number);

#endif
