#include "inspect/command/data/space.h"

#include "inspect/command/focus.h"
#include "inspect/model/explorer.h"

/* The current thread is sought only when a user address is read. */
struct thread_memory {
	struct kti_memory memory;
	struct kti_call *call;
	const struct kti_userland *userland;
	kti_threads threads;
	struct kti_user_space *user;
	const char *failure; /* why there is no `user` */
};

static struct kti_error *open_user_half(struct thread_memory *self)
{
	struct kti_call *call = self->call;
	struct kti_query q = { .program = &call->target->program, .arena = &call->arena };

	if (!self->threads.count) {
		/* Its notes are for `bt`. */
		struct kti_report *report = call->report, unheard = { 0 };

		call->report = &unheard;
		kti_error_free(kti_current_threads(call, &self->threads));
		call->report = report;
		kti_report_clear(&unheard);
	}
	if (self->threads.count != 1)
		return kti_error(KTI_EFAILED, "there is no one current thread");
	self->user = self->userland->space(&q, self->threads.items);
	kti_explain(&q, "thread %" PRId64 " has no user memory", self->threads.items->tid);
	return kti_take_error(&q);
}

static struct kti_user_space *user_half(struct thread_memory *self)
{
	struct kti_error *err = self->user || self->failure ? NULL : open_user_half(self);

	if (err)
		self->failure = kti_error_to_text(&self->call->arena, err);
	return self->user;
}

static void note_whose(const struct thread_memory *self)
{
	const struct kti_thread *thread = self->threads.items;

	if (!kti_option_given(&self->call->args, "thread"))
		kti_report_note(self->call->report,
				"user addresses are those of thread %" PRId64
				" \"%s\"; --thread names another",
				thread->tid, thread->name);
}

bool kti_is_user_address(const struct kti_call *call, uint64_t address)
{
	const struct kti_paging *paging = kti_paging_of(call->target);

	return paging->mmu.kernel_bit ? !kti_paging_is_kernels(paging, address)
				      : kti_option_given(&call->args, "thread");
}

static struct kti_error *read_some(struct kti_memory *memory, uint64_t address, void *buffer,
				   size_t *len)
{
	struct thread_memory *self = (struct thread_memory *)memory;
	struct kti_target *target = self->call->target;

	/* A null pointer is not worth the search for the thread. */
	if (!kti_is_user_address(self->call, address) ||
	    !(address >> kti_paging_of(target)->mmu.page_bits))
		return target->program.memory->read_some(target->program.memory, address, buffer,
							 len);
	if (!user_half(self))
		return kti_error(KTI_EUNMAPPED, "address 0x%" PRIx64 " is not mapped: %s", address,
				 self->failure);

	struct kti_error *err =
		self->user->memory.read_some(&self->user->memory, address, buffer, len);

	if (!err) {
		note_whose(self);
		return NULL;
	}
	/* A filter leaves out user pages on purpose. */
	self->call->report->why_absent = NULL;
	return kti_error_wrap(err, "in thread %" PRId64, self->threads.items->tid);
}

struct kti_error *kti_take_thread_expr(struct kti_call *call, struct kti_expr *expr)
{
	const char *word = kti_option_text(&call->args, "thread");
	const struct kti_userland *userland = KTI_OFFER(call->target, userland);

	KTI_TRY(kti_take_expr(call, expr));
	if (!userland || !kti_paging_of(call->target))
		return word ? kti_error(KTI_EFAILED, "this %s has no user memory that can be read",
					call->target->format)
			    : NULL;

	struct thread_memory *self = KTI_NEW(&call->arena, struct thread_memory);

	*self = (struct thread_memory){ .memory.read_some = read_some,
					.call = call,
					.userland = userland };
	expr->memory = &self->memory;
	if (!word)
		return NULL;
	expr->is_memory_apart = !kti_paging_of(call->target)->mmu.kernel_bit;
	KTI_TRY(kti_find_threads(call, &word, 1, &self->threads));
	KTI_EACH(thread, &self->threads)
		if (thread->pid != self->threads.items->pid)
			return kti_error(KTI_EFAILED, "several processes are called %s; give a tid",
					 word);
	self->threads.count = 1;
	return NULL;
}

struct kti_error *kti_user_space_of(const struct kti_expr *expr, uint64_t address,
				    struct kti_user_space **space)
{
	struct thread_memory *self = (struct thread_memory *)expr->memory;

	*space = self ? user_half(self) : NULL;
	if (!*space)
		return kti_error(KTI_EFAILED, "0x%" PRIx64 " is no kernel address, and %s", address,
				 self ? self->failure : "only the kernel's page tables are read");
	note_whose(self);
	return NULL;
}
