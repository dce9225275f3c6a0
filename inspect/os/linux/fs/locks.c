#include "inspect/os/linux/fs/locks.h"

#include "inspect/model/view.h"
#include "inspect/os/linux/fs/files.h"
#include "inspect/os/linux/fs/mounts.h"
#include "inspect/os/linux/fs/path.h"
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/sched/tasks.h"

#define FL_POSIX 0x1
#define FL_FLOCK 0x2
#define FL_DELEG 0x4
#define FL_LEASE 0x20
#define FL_DOWNGRADE_PENDING 0x100
#define FL_UNLOCK_PENDING 0x200
#define FL_OFDLCK 0x400
#define FL_LAYOUT 0x800

#define FLAGS "flc_flags|fl_flags"
#define FILE_OF "flc_file|fl_file"
#define PID "flc_pid|fl_pid"

/* ---- Iterators */

static const char *lock_tag(struct kti_query *q)
{
	return kti_has(kti_struct_at(q, "file_lock", 0), "c") ? "file_lock_core" : "file_lock";
}

static struct kti_iterator *locks_of_cpu(struct kti_query *q, struct kti_object list)
{
	return kti_named(
		kti_hlist(q, kti_member(q, list, "hlist"), lock_tag(q), "flc_link|fl_link"),
		"the list of file locks");
}

struct kti_iterator *kti_linux_file_locks(struct kti_query *q)
{
	return kti_nested(q,
			  kti_linux_copies(q, kti_global(q, "file_lock_list",
							 "struct file_lock_list_struct")),
			  locks_of_cpu);
}

/* Requests form a tree, which is walked level by level. Before that they were on one list. */
struct requests {
	struct kti_iterator iterator;
	kti_objects blockers;
	size_t next;
};

static bool next_request(struct kti_query *q, struct kti_iterator *self)
{
	struct requests *requests = (struct requests *)self;

	while (!kti_next(q, self->inner, &self->object)) {
		if (q->error || requests->next == requests->blockers.count)
			return false;

		struct kti_object blocker = requests->blockers.items[requests->next++];

		kti_iterator_free(&self->inner);
		self->inner = kti_named(
			kti_list(q,
				 kti_member(q, blocker,
					    "flc_blocked_requests|fl_blocked_requests|fl_block"),
				 lock_tag(q), "flc_blocked_member|fl_blocked_member|fl_block"),
			self->name);
	}
	if (!kti_has(self->object, "fl_block"))
		*KTI_PUSH(&self->arena, &requests->blockers) = self->object;
	return kti_visit_once(q, self, self->object.address);
}

struct kti_iterator *kti_linux_lock_requests(struct kti_query *q, struct kti_object lock)
{
	struct requests *self = kti_iterator_new(q, sizeof(*self), next_request, NULL);

	if (self)
		*KTI_PUSH(&self->iterator.arena, &self->blockers) = lock;
	return kti_named((struct kti_iterator *)self, "the requests for a lock");
}

/* ---- Who holds a lock */

typedef KTI_VECTOR(uint64_t) pids;

/* A lock outlives the process that took it, if another has inherited what owns the lock. */
struct census {
	struct kti_map owners;    /* the pids that have each owner, by its address */
	struct kti_map processes; /* each leader, by its pid */
	bool is_whole;
};

/* A POSIX lock belongs to a table of descriptors, and any other to an open file. */
static uint64_t owner_of(struct kti_query *q, struct kti_object lock)
{
	bool is_posix = (kti_read(q, lock, FLAGS) & (FL_POSIX | FL_OFDLCK)) == FL_POSIX;

	return kti_read(q, lock, is_posix ? "flc_owner|fl_owner" : FILE_OF);
}

static void count_holder(struct kti_query *q, struct census *census, uint64_t owner, uint64_t pid)
{
	pids *holders = kti_map_get(&census->owners, NULL, owner);

	if (holders && (!holders->count || *KTI_LAST(holders) != pid))
		*KTI_PUSH(q->arena, holders) = pid;
}

static void take_census(struct kti_query *q, struct census *census)
{
	size_t damage = q->damage;

	KTI_FOR(q, leader, kti_linux_processes(q)) {
		uint64_t pid = kti_read(q, leader, "tgid");
		struct kti_object *kept = KTI_NEW(q->arena, struct kti_object);

		*kept = leader;
		kti_map_add(&census->processes, NULL, pid, kept);
		KTI_FOR(q, task, kti_linux_file_holders(q, leader)) {
			count_holder(q, census, kti_read(q, task, "files"), pid);
			KTI_FOR(q, file, kti_linux_files(q, task))
				count_holder(q, census, file.address, pid);
		}
	}
	census->is_whole = q->damage == damage;
}

kti_objects kti_linux_lock_keepers(struct kti_query *q, kti_objects locks)
{
	struct census census = { 0 };
	kti_objects keepers = { 0 };

	KTI_EACH(lock, &locks)
		kti_map_add(&census.owners, NULL, owner_of(q, *lock), KTI_NEW(q->arena, pids));
	if (locks.count)
		take_census(q, &census);
	KTI_EACH(lock, &locks) {
		const pids *holders = kti_map_get(&census.owners, NULL, owner_of(q, *lock));
		const struct kti_object *process =
			census.is_whole && holders && holders->count == 1
				? kti_map_get(&census.processes, NULL, holders->items[0])
				: NULL;

		*KTI_PUSH(q->arena, &keepers) = process ? *process : (struct kti_object){ 0 };
	}
	kti_map_free(&census.owners);
	kti_map_free(&census.processes);
	return keepers;
}

/* ---- The view */

static const char *kind_name(struct kti_query *q, uint64_t flags)
{
	if (flags & FL_POSIX)
		return flags & FL_OFDLCK ? "ofd" : "posix";
	if (flags & FL_FLOCK)
		return "flock";
	if (!(flags & (FL_LEASE | FL_DELEG | FL_LAYOUT)))
		kti_raise(q, KTI_ECORRUPT, "its flags are 0x%" PRIx64, flags);
	return flags & FL_DELEG ? "delegation" : "lease";
}

static const char *access_name(struct kti_query *q, struct kti_object lock)
{
	uint64_t type = kti_read(q, lock, "flc_type|fl_type");

	return type == 0 ? "read" : type == 1 ? "write" : "none";
}

static int64_t pid_of(struct kti_query *q, struct kti_object lock)
{
	return (int32_t)kti_read(q, lock, PID);
}

static void put_range(struct kti_query *q, struct kti_rows *out, struct kti_object lock)
{
	struct kti_object whole = kti_struct_at(q, "file_lock", 0);

	whole.address =
		lock.address - (kti_has(whole, "c") ? kti_member(q, whole, "c").address : 0);
	KTI_CELL(out, "start", kti_read(q, whole, "fl_start"));
	if (kti_read(q, whole, "fl_end") != INT64_MAX)
		KTI_CELL(out, "end", kti_read(q, whole, "fl_end"));
}

/* A pid that no longer holds the lock may have passed to another process, which is not named. */
static void put_processes(struct kti_query *q, struct kti_rows *out, const struct census *census,
			  struct kti_object lock, bool is_granted)
{
	int64_t pid = pid_of(q, lock);
	const struct kti_object *process = kti_map_get(&census->processes, NULL, (uint64_t)pid);
	bool is_same_process = !is_granted;

	KTI_CELL(out, "pid", pid);
	if (is_granted) {
		const pids *holders = kti_map_get(&census->owners, NULL, owner_of(q, lock));
		struct kti_value *list = kti_value_list(&out->arena);

		for (size_t i = 0; holders && i < holders->count; i++) {
			kti_put(list, NULL, KTI_UNSIGNED, holders->items[i]);
			is_same_process |= holders->items[i] == (uint64_t)pid;
		}
		if (census->is_whole)
			KTI_CELL(out, "holders", list);
		else
			kti_cell_unknown(out, "holders", "a process's files are damaged");
	}
	if (process && is_same_process)
		KTI_CELL(out, "process", kti_linux_read_name(q, *process, "comm"));
}

/* One who breaks a lease has no file open yet, so the file is always that of the granted lock. */
static void put_lock(struct kti_query *q, struct kti_rows *out, struct kti_linux_viewer *viewer,
		     const struct census *census, struct kti_object lock, struct kti_object granted)
{
	struct kti_object file = kti_follow(q, granted, FILE_OF);
	uint64_t flags = kti_read(q, lock, FLAGS);
	const char *kind = kind_name(q, flags);
	bool is_granted = lock.address == granted.address;

	if (q->error)
		return;
	KTI_CELL(out, "address", lock.address);
	KTI_CELL(out, "kind", kind);
	KTI_CELL(out, "state",
		 !is_granted                                          ? "waiting"
		 : flags & (FL_DOWNGRADE_PENDING | FL_UNLOCK_PENDING) ? "breaking"
								      : "held");
	KTI_CELL(out, "access", access_name(q, lock));
	if (flags & FL_POSIX)
		put_range(q, out, lock);
	else
		KTI_CELL(out, "start", 0);
	put_processes(q, out, census, lock, is_granted);
	if (!is_granted)
		KTI_CELL(out, "waits_for", granted.address);
	KTI_CELL(out, "path", kti_linux_path(q, viewer, &out->arena, file));
	KTI_CELL(out, "inode", kti_read(q, file, "f_inode.i_ino"));
	KTI_CELL(out, "device",
		 kti_linux_device_of(q, &out->arena, kti_follow(q, file, "f_inode.i_sb")));
	kti_end_row(out);
}

struct contest {
	struct kti_object lock;
	kti_objects requests;
};

static void list_locks(struct kti_query *q, struct kti_rows *out)
{
	struct kti_linux_viewer viewer = kti_linux_init_viewer(q);
	KTI_VECTOR(struct contest) contests = { 0 };
	struct census census = { 0 };

	KTI_FOR(q, lock, kti_linux_file_locks(q)) {
		struct contest contest = { .lock = lock };

		kti_map_add(&census.owners, NULL, owner_of(q, lock), KTI_NEW(q->arena, pids));
		KTI_FOR(q, request, kti_linux_lock_requests(q, lock))
			*KTI_PUSH(q->arena, &contest.requests) = request;
		*KTI_PUSH(q->arena, &contests) = contest;
	}
	if (contests.count)
		take_census(q, &census);
	for (int with_requests = 1; with_requests >= 0; with_requests--)
		KTI_EACH(contest, &contests) {
			if ((contest->requests.count > 0) != with_requests)
				continue;
			put_lock(q, out, &viewer, &census, contest->lock, contest->lock);
			kti_survive(q, "the lock at 0x%" PRIx64, contest->lock.address);
			KTI_FOR(q, request, kti_vector(q, contest->requests))
				put_lock(q, out, &viewer, &census, request, contest->lock);
		}
	kti_map_free(&census.owners);
	kti_map_free(&census.processes);
	kti_linux_viewer_free(&viewer);
}

static const struct kti_view locks = {
	.name = "locks",
	.group = KTI_GROUP_IO,
	.summary = "locks on files, each followed by those who wait for it",
	.details =
		"Locks that have waiters come first. PID took the lock, and may have exited since.\n"
		"HOLDERS are the processes that keep it now. For the kernel's own locks, see `waits`.\n",
	.columns = KTI_COLUMNS(
		{ "kind", KTI_AS_TEXT, .help = "flock, posix, ofd, lease or delegation" },
		{ "state", KTI_AS_TEXT, .help = "held, waiting, or breaking for a lease" },
		{ "access", KTI_AS_TEXT, .help = "read or write" },
		{ "pid", KTI_AS_SIGNED, .help = "negative if it is on another host" },
		{ "process", KTI_AS_TEXT },
		{ "holders", KTI_AS_LIST,
		  .help = "the pids that have its file, or its table of files, open" },
		{ "start", KTI_AS_NUMBER },
		{ "end", KTI_AS_NUMBER, .help = "the last byte, or null for the end of the file" },
		{ "device", KTI_AS_TEXT, .help = "of the file system, as MAJOR:MINOR",
		  .json_only = true },
		{ "inode", KTI_AS_NUMBER, .json_only = true },
		{ "address", KTI_AS_ADDRESS, .json_only = true },
		{ "waits_for", KTI_AS_ADDRESS, .help = "the address of the granted lock",
		  .json_only = true },
		{ "path", KTI_AS_TEXT }),
	.if_empty = "no file is locked",
	.rows = list_locks,
};

const struct kti_subject kti_linux_file_locks_subject = {
	.views = KTI_VIEWS(&locks),
	.walkers = KTI_WALKERS({ .name = "file_lock",
				 .summary = "granted locks and leases on files",
				 .all = kti_linux_file_locks }),
};
