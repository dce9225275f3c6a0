#include "inspect/os/xnu/shot.h"

#include <kt/abi/thread.h>
#include <string.h>

#define ASKED_FOR_KEXTS 0x8
#define ASKED_FOR_WAITS 0x1000000
#define MAX_DRIFT_US 1000000
#define MAX_JOINED 2000000
#define NONE UINT64_MAX

enum task_flags {
	IMAGES_MISSING = 0x200000,
	CACHE_NOT_KNOWN = 0x800000,
	HAS_NO_CACHE = 0x20000000,
};

#define HAS_OTHER_CACHE 0x80000000U
#define ON_CPU 0x800

enum state_bits {
	WAITING = 1,
	SUSPENDED = 2,
	RUNNABLE = 4,
	UNINTERRUPTIBLE = 8,
	ENDING = 0x30,
};

struct reader {
	struct kti_xnu_shot *shot;
	struct kti_arena *arena;
	struct kti_map old_tasks, old_threads, threads, caches, labels;
};

struct kti_cursor kti_xnu_libkt_item(const struct kti_kcdata *node, enum kt_kcdata_type type)
{
	const struct kti_kcdata *child = node ? node->first : NULL;

	while (child && (child->type->number != type || child->kind != KTI_KC_ITEM))
		child = child->next;
	return child ? child->payload : (struct kti_cursor){ .bad = true };
}

bool kti_xnu_is_libkts(const struct kti_kcdata *root)
{
	return root->first && root->first->type->number == KT_KCDATA_PLACE;
}

static uint64_t number_in(const struct kti_kcdata *node, const char *name)
{
	return kti_kcdata_number(kti_kcdata_get(node, name), "value", NONE);
}

static const char *state_of(uint64_t bits, bool on_cpu)
{
	enum kt_thread_state state =
		bits & ENDING                 ? KT_THREAD_EXITED
		: on_cpu && (bits & RUNNABLE) ? KT_THREAD_RUNNING
		: bits & SUSPENDED            ? KT_THREAD_STOPPED
		: bits & WAITING ? (bits & UNINTERRUPTIBLE ? KT_THREAD_BLOCKED : KT_THREAD_SLEEPING)
		: bits & RUNNABLE ? KT_THREAD_RUNNABLE
				  : KT_THREAD_UNKNOWN;

	return state ? kt_thread_state_name(state) : NULL;
}

/* With no `details`, the thread has not run since the baseline. NULL if it cannot be added. */
static struct kti_thread *add_thread(struct reader *reader, struct kti_xnu_task *task, uint64_t tid,
				     const struct kti_kcdata *details)
{
	const struct kti_xnu_thread *old =
		details ? NULL : kti_map_get(&reader->old_threads, NULL, tid);

	if (tid > INT64_MAX || kti_map_get(&reader->threads, NULL, tid)) {
		reader->shot->damage =
			"the stackshot has a thread id that is repeated or impossible";
		task->lacks_threads = true;
		return NULL;
	}
	details = old ? old->details : details;

	struct kti_xnu_thread *thread = KTI_NEW(reader->arena, struct kti_xnu_thread);
	const char *name =
		kti_kcdata_text(kti_kcdata_get(details, "pth_name"), "value", reader->arena);

	*thread = (struct kti_xnu_thread){
		.shown = { .id = kti_arena_format(reader->arena, "%" PRIu64, tid),
			   .tid = (int64_t)tid,
			   .pid = task->pid,
			   .name = name                             ? name
				   : details && !details->has_holes ? task->name
								    : NULL,
			   .task = task->name,
			   .state = old ? old->shown.state : NULL,
			   .cpu = KTI_UNKNOWN,
			   .address = kti_kcdata_number(kti_kcdata_get(details, "thread_snapshot"),
							"ths_thread_t", 0),
			   .own = thread },
		.task = task,
		.details = details,
	};
	*KTI_PUSH(reader->arena, &task->threads) = thread;
	kti_map_add(&reader->threads, NULL, tid, thread);
	reader->shot->needs_baseline |= !details;
	return &thread->shown;
}

static void add_whole_thread(struct reader *reader, struct kti_xnu_task *task,
			     const struct kti_kcdata *node)
{
	struct kti_kcdata_value about = kti_kcdata_get(node, "thread_snapshot");
	struct kti_cursor place = kti_xnu_libkt_item(node, KT_KCDATA_PLACE);
	struct kti_thread *thread = add_thread(reader, task, node->id, node);
	uint64_t cpu = kti_take(&place, 4);

	if (!thread)
		return;
	thread->on_cpu = kti_kcdata_number(about, "ths_ss_flags", 0) & ON_CPU;
	thread->state = state_of(kti_kcdata_number(about, "ths_state", 0), thread->on_cpu);
	if (!place.bad && cpu <= INT32_MAX)
		thread->cpu = (int)cpu;
}

static void add_threads(struct reader *reader, struct kti_xnu_task *task)
{
	KTI_KCDATA_EACH(node, task->node, "thread_snapshots")
		add_whole_thread(reader, task, node);
	KTI_KCDATA_EACH(list, task->node, "thread_delta_snapshot") {
		for (size_t i = 0; i < list->count; i++) {
			struct kti_kcdata_value brief = kti_kcdata_element(list, i);
			struct kti_thread *thread =
				add_thread(reader, task,
					   kti_kcdata_number(brief, "tds_thread_id", NONE), NULL);

			if (thread)
				thread->state =
					state_of(kti_kcdata_number(brief, "tds_state", 0), false);
		}
	}
	KTI_KCDATA_EACH(list, task->node, "nonrunnable_threads")
		for (size_t i = 0; i < list->count; i++)
			add_thread(reader, task,
				   kti_kcdata_number(kti_kcdata_element(list, i), "value", NONE),
				   NULL);
}

/* A delta lists a task's images only if they have changed. */
static void find_images(struct reader *reader, struct kti_xnu_task *task, uint64_t flags)
{
	const kti_xnu_images *shared =
		kti_map_get(&reader->caches, NULL, number_in(task->node, "sharedCacheID"));
	kti_xnu_images own = kti_xnu_images_in(task->node, reader->arena);
	kti_xnu_images cache = kti_xnu_cache_in(task->node, reader->arena);

	/* If some images are missing, use none: an address could be charged to the wrong one. */
	if (own.count || flags & IMAGES_MISSING)
		task->space.own = flags & IMAGES_MISSING ? (kti_xnu_images){ 0 } : own;
	if (cache.count || shared)
		task->space.cache = cache.count ? cache : *shared;
	else if (!task->space.cache.count && task->pid &&
		 !(flags & (CACHE_NOT_KNOWN | HAS_NO_CACHE | HAS_OTHER_CACHE)) &&
		 !kti_kcdata_find(task->node, "shared_cache_dyld_load_info"))
		task->space.cache = reader->shot->cache;
}

static struct kti_xnu_task *new_task(struct reader *reader, uint64_t id)
{
	const struct kti_xnu_task *old = kti_map_get(&reader->old_tasks, NULL, id);
	struct kti_xnu_task *task = KTI_NEW(reader->arena, struct kti_xnu_task);

	*task = old ? *old : (struct kti_xnu_task){ .id = id, .pid = KTI_UNKNOWN };
	task->threads = (__typeof__(task->threads)){ 0 };
	*KTI_PUSH(reader->arena, &reader->shot->tasks) = task;
	return task;
}

static void add_task(struct reader *reader, const struct kti_kcdata *node)
{
	struct kti_kcdata_value whole = kti_kcdata_get(node, "task_snapshot");
	struct kti_kcdata_value exiting = kti_kcdata_get(node, "transitioning_task_snapshot");
	struct kti_xnu_task *task = new_task(reader, node->id);

	task->node = node;
	task->lacks_threads = node->has_holes;
	if (whole.type || exiting.type) {
		task->pid = (int64_t)kti_kcdata_number(whole, "ts_pid",
						       kti_kcdata_number(exiting, "tts_pid", NONE));
		task->name = whole.type ? kti_kcdata_text(whole, "ts_p_comm", reader->arena)
					: kti_kcdata_text(exiting, "tts_p_comm", reader->arena);
	}
	find_images(reader, task, kti_kcdata_number(whole, "ts_ss_flags", 0));
	add_threads(reader, task);
	kti_xnu_read_labels(node, reader->arena, &reader->labels);
	reader->shot->has_waits |=
		kti_xnu_read_waits(node, &reader->threads, &reader->labels, reader->arena);
}

/* Of a task that has not run at all, a delta may have only the id. */
static void add_still_task(struct reader *reader, uint64_t id)
{
	const struct kti_xnu_task *old = kti_map_get(&reader->old_tasks, NULL, id);

	if (!old) {
		reader->shot->needs_baseline = reader->shot->lacks_tasks = true;
		return;
	}

	struct kti_xnu_task *task = new_task(reader, id);

	KTI_EACH(thread, &old->threads)
		if (!add_thread(reader, task, (uint64_t)(*thread)->shown.tid, NULL))
			break;
}

static void add_tasks(struct reader *reader)
{
	struct kti_xnu_shot *shot = reader->shot;

	KTI_KCDATA_EACH(node, shot->root, "task_snapshots")
		add_task(reader, node);
	KTI_KCDATA_EACH(node, shot->root, "transitioning_task_snapshots")
		add_task(reader, node);
	KTI_KCDATA_EACH(list, shot->root, "nonrunnable_tasks")
		for (size_t i = 0; i < list->count; i++)
			add_still_task(reader, kti_kcdata_number(kti_kcdata_element(list, i),
								 "value", NONE));
	KTI_EACH(task, &shot->tasks)
		if (!(*task)->pid && !shot->kernel)
			shot->kernel = *task;
}

static uint64_t flags_asked_for(const struct kti_kcdata *root)
{
	for (const struct kti_kcdata *node = root->first; node; node = node->next) {
		struct kti_kcdata_value value = kti_kcdata_element(node, 0);
		struct kti_cursor label = kti_kcdata_bytes(value, "label");

		if (!strcmp(kti_take_string(&label), "stackshot_in_flags"))
			return kti_kcdata_number(value, "value", 0);
	}
	return 0;
}

static void read_system(struct reader *reader)
{
	struct kti_xnu_shot *shot = reader->shot;
	struct kti_kcdata_value timebase = kti_kcdata_get(shot->root, "mach_timebase_info");
	const char *release =
		kti_kcdata_text(kti_kcdata_get(shot->root, "osversion"), "value", reader->arena);
	kti_xnu_images cache = kti_xnu_cache_in(shot->root, reader->arena);

	if (timebase.type)
		shot->timebase = (struct kti_timebase){ kti_kcdata_number(timebase, "numer", 0),
							kti_kcdata_number(timebase, "denom", 0) };
	shot->release = release ? release : shot->release;
	shot->cache = cache.count ? cache : shot->cache;
	shot->has_waits = shot->is_libkt || flags_asked_for(shot->root) & ASKED_FOR_WAITS;
	shot->lacks_kexts = !shot->is_libkt && flags_asked_for(shot->root) &&
			    !(flags_asked_for(shot->root) & ASKED_FOR_KEXTS);
	KTI_KCDATA_EACH(node, shot->root, "shared_caches") {
		kti_xnu_images *images = KTI_NEW(reader->arena, kti_xnu_images);

		*images = kti_xnu_cache_in(node, reader->arena);
		kti_map_add(&reader->caches, NULL, node->id, images);
	}
	kti_xnu_read_labels(shot->root, reader->arena, &reader->labels);
}

static void read_outcome(struct kti_xnu_shot *shot, struct kti_arena *arena)
{
	struct kti_cursor outcome = kti_xnu_libkt_item(shot->root, KT_KCDATA_OUTCOME);
	uint64_t flags = kti_take(&outcome, 4), left_out = kti_take(&outcome, 4);

	if (flags & KT_OUTCOME_THREADS_MISSING)
		shot->damage = "the kernel's list of threads was corrupt, so some may be missing";
	if (flags & KT_OUTCOME_CUT)
		shot->damage = kti_arena_format(
			arena,
			"the kernel's buffer was full, so the stackshot lacks %" PRIu64 " threads",
			left_out);
	if (flags)
		KTI_EACH(task, &shot->tasks)
			(*task)->lacks_threads = true;
}

/* Any stackshot between the delta's two times will do, since what the delta leaves out did not
 * change then. Another boot has such ticks too, but at another time of day. */
static struct kti_error *check_baseline(const struct kti_kcdata *delta,
					const struct kti_xnu_shot *before)
{
	uint64_t since = number_in(delta, "stackshot_delta_since_timestamp");
	uint64_t now = number_in(delta, "mach_absolute_time"),
		 then = number_in(before->root, "mach_absolute_time");
	uint64_t wall_us = number_in(delta, "usecs_since_epoch") -
			   number_in(before->root, "usecs_since_epoch");
	uint64_t ticked_us = (uint64_t)kti_ticks_to_ns(before->timebase, now - then) / 1000;

	if (before->joined > MAX_JOINED)
		return kti_error(KTI_EFAILED, "the chain of deltas is too long to join");
	if (since == NONE || then == NONE)
		return kti_error(KTI_EFAILED,
				 "the delta or its baseline does not say when it was taken");
	if (then == since ||
	    (since < then && then <= now && wall_us &&
	     KTI_MAX(wall_us, ticked_us) - KTI_MIN(wall_us, ticked_us) < MAX_DRIFT_US))
		return NULL;
	return kti_error(KTI_EFAILED,
			 "the delta has the changes since tick %" PRIu64
			 ", so a stackshot from tick %" PRIu64 " is not its baseline",
			 since, then);
}

static void remember(struct reader *reader, const struct kti_xnu_shot *before)
{
	reader->shot->timebase = before->timebase;
	reader->shot->release = before->release;
	reader->shot->cache = before->cache;
	KTI_EACH(task, &before->tasks) {
		kti_map_add(&reader->old_tasks, NULL, (*task)->id, *task);
		KTI_EACH(thread, &(*task)->threads)
			kti_map_add(&reader->old_threads, NULL, (uint64_t)(*thread)->shown.tid,
				    *thread);
	}
}

struct kti_error *kti_xnu_shot_read(const struct kti_kcdata *root,
				    const struct kti_xnu_shot *before, struct kti_arena *arena,
				    struct kti_xnu_shot *shot)
{
	struct reader reader = { .shot = shot, .arena = arena };

	*shot = (struct kti_xnu_shot){ .root = root, .is_libkt = kti_xnu_is_libkts(root) };
	if (before) {
		KTI_TRY(check_baseline(root, before));
		remember(&reader, before);
	}
	read_system(&reader);
	add_tasks(&reader);
	shot->joined = (before ? before->joined : 0) + reader.threads.count;
	read_outcome(shot, arena);
	kti_map_free(&reader.old_tasks);
	kti_map_free(&reader.old_threads);
	kti_map_free(&reader.threads);
	kti_map_free(&reader.caches);
	kti_map_free(&reader.labels);
	return NULL;
}
