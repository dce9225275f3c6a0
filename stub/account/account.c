/* Accounts form a tree: the root, tasks, threads. One that is closed is added to its parent's
 * tracks. So each set of tracks has one writer at a time, and a sequence lock is enough. */
#include "stub/account/account.h"

#include "stub/base/atomic.h"
#include "stub/base/clock.h"
#include "stub/base/layout.h"
#include "stub/base/lock.h"

#define TIMES (1U << KT_USER_NS | 1U << KT_SYSTEM_NS | 1U << KT_IDLE_NS)
#define CACHE_LINE 64

struct kt_cpu_account {
	_Alignas(CACHE_LINE) unsigned sequence; /* covers its thread's charge too */
	uint8_t kind;
	uint8_t mode;
	size_t track;
	struct kt_usage usage;
	struct kt_account *thread;
	_Alignas(8) uint64_t charged_at;
	struct kt_usage counters; /* as they were then */
};

static struct kt_accounts {
	struct kt_cpu_account cpus[KT_MAX_CPUS];
	struct kt_usage ended_tasks[KT_MAX_CPUS];
	struct kt_account root;
	size_t tracks;
	unsigned cpu_count, granularity, metrics;
	atomic_uint lock; /* for the tree's links */
} kt_accounts;

static const struct kt_layout rows[] = {
	KT_LAYOUT_STRUCTURE(kt_usage),
	KT_LAYOUT_ARRAY(kt_usage, of, "unsigned"),

	KT_LAYOUT_STRUCTURE(kt_account),
	KT_LAYOUT_MEMBER(kt_account, sequence, "unsigned"),
	KT_LAYOUT_MEMBER(kt_account, id, "unsigned"),
	KT_LAYOUT_MEMBER(kt_account, tracks, "*kt_usage"),
	KT_LAYOUT_MEMBER(kt_account, children, "*kt_account"),
	KT_LAYOUT_MEMBER(kt_account, next, "*kt_account"),
	KT_LAYOUT_ARRAY(kt_account, name, "char"),

	KT_LAYOUT_STRUCTURE(kt_cpu_account),
	KT_LAYOUT_MEMBER(kt_cpu_account, sequence, "unsigned"),
	KT_LAYOUT_MEMBER(kt_cpu_account, kind, "unsigned"),
	KT_LAYOUT_MEMBER(kt_cpu_account, mode, "unsigned"),
	KT_LAYOUT_MEMBER(kt_cpu_account, track, "unsigned"),
	KT_LAYOUT_MEMBER(kt_cpu_account, usage, "kt_usage"),
	KT_LAYOUT_MEMBER(kt_cpu_account, thread, "*kt_account"),
	KT_LAYOUT_MEMBER(kt_cpu_account, charged_at, "unsigned"),

	KT_LAYOUT_STRUCTURE(kt_accounts),
	KT_LAYOUT_ARRAY(kt_accounts, cpus, "kt_cpu_account"),
	KT_LAYOUT_MEMBER(kt_accounts, root, "kt_account"),
	KT_LAYOUT_MEMBER(kt_accounts, tracks, "unsigned"),
	KT_LAYOUT_MEMBER(kt_accounts, cpu_count, "unsigned"),
	KT_LAYOUT_MEMBER(kt_accounts, granularity, "unsigned"),
	KT_LAYOUT_MEMBER(kt_accounts, metrics, "unsigned"),
};

static struct kt_layouts layouts = KT_LAYOUTS(kt_accounts, rows);

static void forgive_stop(uint64_t ns)
{
	for (unsigned cpu = 0; cpu < kt_accounts.cpu_count; cpu++)
		KT_ADD64(kt_accounts.cpus[cpu].charged_at, ns);
}

int kt_account_init(const struct kt_account_config *config)
{
	struct kt_accounts *all = &kt_accounts;

	if (!config->cpus || config->cpus > KT_MAX_CPUS || config->granularity > KT_PER_CPU ||
	    config->counters >> KT_METRICS)
		return KT_EINVAL;
	for (unsigned i = 0; config->cpu_kinds && i < config->cpus; i++)
		if (config->cpu_kinds[i] >= KT_MAX_CPUS)
			return KT_EINVAL;
	if (kt_port_time_ns() == KT_NO_TIME)
		return KT_ENODEV;
	__builtin_memset(all, 0, sizeof(*all));
	for (unsigned i = 0; i < config->cpus; i++) {
		struct kt_cpu_account *cpu = &all->cpus[i];

		cpu->kind = config->cpu_kinds ? config->cpu_kinds[i] : 0;
		cpu->track = config->granularity == KT_PER_CPU        ? i
			     : config->granularity == KT_PER_CPU_KIND ? cpu->kind
								      : 0;
		all->tracks = cpu->track < all->tracks ? all->tracks : cpu->track + 1;
	}
	all->root.tracks = all->ended_tasks;
	all->cpu_count = config->cpus;
	all->granularity = config->granularity;
	all->metrics = TIMES | config->counters;
	kt_forgive_stop = forgive_stop;
	kt_layouts_publish(&layouts);
	return 0;
}

size_t kt_account_tracks(void)
{
	return kt_accounts.tracks;
}

/* Called before and after a change. The second release also orders the change before it. */
static void advance(unsigned *sequence)
{
	__atomic_store_n(sequence, *sequence + 1, __ATOMIC_RELEASE);
	__atomic_thread_fence(__ATOMIC_RELEASE);
}

static void add(struct kt_usage *to, const struct kt_usage *from)
{
	for (size_t i = 0; i < KT_METRICS; i++)
		KT_STORE_GUARDED(to->of[i], to->of[i] + KT_LOAD_GUARDED(from->of[i]));
}

static void add_consistently(struct kt_usage *sum, const unsigned *sequence,
			     const struct kt_usage *tracks, size_t count)
{
	for (;; kt_port_yield()) {
		unsigned before = __atomic_load_n(sequence, __ATOMIC_ACQUIRE);
		struct kt_usage attempt = *sum;

		for (size_t i = 0; i < count; i++)
			add(&attempt, &tracks[i]);
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (before % 2 == 0 && before == __atomic_load_n(sequence, __ATOMIC_RELAXED)) {
			*sum = attempt;
			return;
		}
	}
}

void kt_account_open(struct kt_account *account, struct kt_account *task, uint32_t id,
		     const char *name, struct kt_usage *tracks)
{
	struct kt_account *parent = task ? task : &kt_accounts.root;

	*account = (struct kt_account){ .id = id,
					.active_ns = kt_port_time_ns(),
					.tracks = tracks,
					.parent = parent,
					.link = &parent->children };
	__builtin_memcpy(account->name, name, kt_text_len(name, sizeof(account->name)));
	__builtin_memset(tracks, 0, kt_accounts.tracks * sizeof(*tracks));
	kt_lock(&kt_accounts.lock);
	if ((account->next = parent->children))
		account->next->link = &account->next;
	__atomic_store_n(&parent->children, account, __ATOMIC_RELEASE); /* A core takes no lock. */
	kt_unlock(&kt_accounts.lock);
}

int kt_account_close(struct kt_account *account)
{
	struct kt_account *parent = account->parent;

	kt_lock(&kt_accounts.lock);

	int error = account->children ? KT_EBUSY : 0;

	if (!error) {
		advance(&parent->sequence);
		for (size_t i = 0; i < kt_accounts.tracks; i++)
			add(&parent->tracks[i], &account->tracks[i]);
		if ((*account->link = account->next))
			account->next->link = account->link;
		advance(&parent->sequence);
	}
	kt_unlock(&kt_accounts.lock);
	return error;
}

/* Move `charged_at` up to now, and return how far. The debugger may move it too, at any
 * instruction. */
static uint64_t catch_up(struct kt_cpu_account *cpu, uint64_t now)
{
	uint64_t was;

	do
		was = KT_LOAD64(cpu->charged_at);
	while (was < now && !kt_swap64(&cpu->charged_at, was, now));
	return was < now ? now - was : 0;
}

static void charge(struct kt_cpu_account *cpu)
{
	struct kt_account *thread = cpu->thread;
	struct kt_usage counters = { 0 }, used = { 0 };
	uint64_t now = kt_port_time_ns();

	if (kt_accounts.metrics != TIMES)
		kt_port_counters(&counters);
	for (size_t i = KT_INSTRUCTIONS; i < KT_METRICS; i++)
		used.of[i] =
			kt_accounts.metrics >> i & 1 ? counters.of[i] - cpu->counters.of[i] : 0;
	cpu->counters = counters;
	if (!thread) {
		catch_up(cpu, now);
		return;
	}
	advance(&cpu->sequence);
	advance(&thread->sequence);
	used.of[cpu->mode] = catch_up(cpu, now);
	thread->active_ns = now;
	add(&thread->tracks[cpu->track], &used);
	add(&cpu->usage, &used);
	advance(&thread->sequence);
	advance(&cpu->sequence);
}

enum kt_metric kt_account_cross(enum kt_metric mode)
{
	struct kt_cpu_account *cpu = &kt_accounts.cpus[kt_port_cpu()];
	enum kt_metric before = cpu->mode;

	charge(cpu);
	cpu->mode = (uint8_t)(mode <= KT_IDLE_NS ? mode : KT_SYSTEM_NS);
	return before;
}

void kt_account_switch(struct kt_account *thread, enum kt_metric mode)
{
	kt_account_cross(mode);
	if (kt_port_cpu() < kt_accounts.cpu_count)
		kt_accounts.cpus[kt_port_cpu()].thread = thread;
}

void kt_account_read(const struct kt_account *account, struct kt_usage *usage)
{
	*usage = (struct kt_usage){ 0 };
	kt_lock(&kt_accounts.lock);
	add_consistently(usage, &account->sequence, account->tracks, kt_accounts.tracks);
	for (const struct kt_account *thread = account->children; thread; thread = thread->next)
		add_consistently(usage, &thread->sequence, thread->tracks, kt_accounts.tracks);
	kt_unlock(&kt_accounts.lock);
}

void kt_account_read_cpu(unsigned cpu, struct kt_usage *usage)
{
	*usage = (struct kt_usage){ 0 };
	if (cpu < kt_accounts.cpu_count)
		add_consistently(usage, &kt_accounts.cpus[cpu].sequence,
				 &kt_accounts.cpus[cpu].usage, 1);
}

unsigned kt_account_peek(const struct kt_account *account, uint64_t now, struct kt_usage *usage)
{
	for (size_t i = 0; i < kt_accounts.tracks; i++)
		add(usage, &account->tracks[i]);
	for (const struct kt_cpu_account *cpu = kt_accounts.cpus;
	     cpu < kt_accounts.cpus + kt_accounts.cpu_count; cpu++)
		if (cpu->thread == account && now != KT_NO_TIME && now > cpu->charged_at)
			usage->of[cpu->mode] += now - cpu->charged_at;
	return kt_accounts.metrics;
}
