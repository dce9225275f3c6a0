/* A script's life: setting up, ktinspect's orders, and the lease. */
#include "stub/base/service.h"
#include "stub/base/probed.h"
#include "stub/probe/probe.h"
#include "stub/stop/debugger.h"
#include "stub/stop/stop.h"
#include "stub/trace/tracer.h"

KT_STUB_CODE;

#define NS_PER_MS 1000000

/* ---- Stops
 *
 * Probes stand in for the debugger, and pass each call on. So a kernel without them has no code
 * for them. */

static const struct kt_debugger *debugger;

static void arm_cpu(bool on)
{
	unsigned cpu = kt_port_cpu();

	debugger->arm_cpu(on);
	if (cpu < kt_probing.cpu_count)
		kt_probing.cpus[cpu].is_stopping = !on;
}

static void stop_clock(void)
{
	uint64_t now = kt_stop_time_ns();

	kt_probing.stopped_at = now == KT_NO_TIME ? 0 : now;
}

static void start_clock(void)
{
	uint64_t now = kt_stop_time_ns();

	if (kt_probing.stopped_at && now != KT_NO_TIME)
		kt_probing.stopped_ns += now - kt_probing.stopped_at;
	kt_probing.stopped_at = 0;
}

static void lift(void *unused)
{
	(void)unused;
	kt_returns_lift();
}

static void arm_memory(bool on)
{
	if (on) {
		kt_returns_plant();
		start_clock();
	}
	debugger->arm_memory(on);
	if (!on) {
		stop_clock();
		kt_stop_try(lift, NULL);
	}
}

/* The first time comes in the middle of a stop. */
static void watch_stops(void)
{
	static struct kt_debugger stand_in;

	if (debugger || !(debugger = kt_debugger))
		return;
	stand_in = *debugger;
	stand_in.arm_cpu = arm_cpu;
	stand_in.arm_memory = arm_memory;
	kt_debugger = &stand_in;
	for (unsigned cpu = 0; cpu < kt_probing.cpu_count; cpu++)
		kt_probing.cpus[cpu].is_stopping = kt_stop_cpu(cpu);
	stop_clock();
}

static bool is_any_cpu_busy(void)
{
	for (unsigned cpu = 0; cpu < kt_probing.cpu_count; cpu++)
		if (kt_probing.cpus[cpu].busy)
			return true;
	return false;
}

static bool is_any_cpu_running(void)
{
	for (unsigned cpu = 0; cpu < KT_MAX_CPUS; cpu++)
		if (kt_stop_is_online(cpu) && !kt_stop_cpu(cpu))
			return true;
	return false;
}

/* ---- The lease */

static void renew(void)
{
	if (kt_probing.is_armed)
		kt_probing.lease_end =
			kt_probe_now() + (uint64_t)kt_probing.script->lease_ms * NS_PER_MS;
}

/* No probe fires from now on. Their code is changed only if no CPU can be running it. */
static void halt_script(enum kt_probe_state state)
{
	if (kt_probing.state == KT_SCRIPT_RUNNING || kt_probing.state == KT_SCRIPT_EXITED)
		kt_probing.state = state;
	if (!is_any_cpu_running())
		kt_points_disarm();
}

static bool has_expired(void)
{
	return KT_LOAD(kt_probing.is_armed) && kt_probe_now() > KT_LOAD64(kt_probing.lease_end);
}

static void expire(void *unused)
{
	(void)unused;
	if (has_expired())
		halt_script(KT_SCRIPT_ABANDONED);
	renew();
}

/* The script's clock stands still in a stop, so there the debugger times the lease. */
static bool end_if_deserted(uint64_t silent_ns)
{
	if (!kt_probing.is_armed || silent_ns <= (uint64_t)kt_probing.script->lease_ms * NS_PER_MS)
		return false;
	halt_script(KT_SCRIPT_ABANDONED);
	return true;
}

void kt_probe_timer(const struct kt_regs *regs)
{
	if (!KT_LOAD(kt_probing.is_armed))
		return;

	uintptr_t interrupts = kt_arch_mask_interrupts();
	struct kt_probe_cpu *cpu = kt_probe_claim();
	/* While the CPU is claimed, a probe in the port's clock does not see this call. */
	bool is_over = has_expired();

	if (cpu) {
		kt_timers_fire(cpu, regs);
		kt_probe_release(cpu);
	}
	if (is_over) {
		struct kt_regs own = { 0 };

		kt_arch_capture(&own);
		if (kt_stop_enter(&own, KT_REGS_SWITCHED)) {
			kt_stop_world(expire, NULL);
			kt_stop_leave();
		}
	}
	kt_arch_restore_interrupts(interrupts);
}

/* ---- Orders */

static void put_name(struct kt_answer *answer, const char *text, const char *suffix)
{
	kt_answer_put_text(answer, text);
	kt_answer_put_text(answer, suffix);
	kt_answer_put_number(answer, 0, 1);
}

static void put_target(struct kt_answer *answer, enum kt_probe_kind kind, size_t target)
{
	const char *module = "", *function = "", *name = "", *suffix = "";
	struct kt_sled sled;
	/* Each packet goes through all that came before it. */
	bool is_sound = (kind != KT_PROBE_FUNCTION || answer->skip < sizeof(uint64_t)) &&
			kt_target_is_sound(kind, target, &sled);

	if (kind == KT_PROBE_FUNCTION) {
		kt_answer_put_number(answer, is_sound ? sled.entry : 0, sizeof(uint64_t));
		return;
	}
	if (is_sound && kind == KT_PROBE_SYSCALL) {
		name = kt_probing.config.syscalls[target];
	} else if (is_sound && kind == KT_PROBE_STATIC) {
		function = kt_probing.jumps[target].site->function;
		name = kt_probing.jumps[target].site->name;
	} else if (is_sound) {
		const struct kt_trace_site *site = kt_probing.events[target];

		module = site->group->name;
		name = site->name;
		suffix = site->flags & KT_DEBUGID_BEGIN ? "-entry"
			 : site->flags & KT_DEBUGID_END ? "-return"
							: "";
	}
	put_name(answer, module, "");
	put_name(answer, function, "");
	put_name(answer, name, suffix);
}

/* The line has one client, so a script that is still there has lost its own. */
static const char *list(enum kt_probe_kind kind, struct kt_answer *answer)
{
	halt_script(KT_SCRIPT_ABANDONED);
	if (kind == KT_PROBE_BEGIN && kt_probing.config.thread_tag)
		put_name(answer, kt_probing.config.thread_tag, "");
	for (size_t i = 0; i < kt_probing.target_counts[kind] && !answer->more; i++)
		put_target(answer, kind, i);
	return NULL;
}

static const char *write(const uint8_t *args, size_t len)
{
	uint32_t offset = args[0] | args[1] << 8 | args[2] << 16 | (uint32_t)args[3] << 24;

	if (!offset) {
		halt_script(KT_SCRIPT_ABANDONED);
		if (is_any_cpu_running())
			return "a CPU does not stop, so code cannot be changed safely";
		if (is_any_cpu_busy())
			return KT_PROBE_BUSY;
		kt_probing.state = KT_SCRIPT_NONE;
		kt_probing.script_size = 0;
	}
	if (kt_probing.state != KT_SCRIPT_NONE || offset != kt_probing.script_size)
		return "the parts of the script are out of order";
	len -= sizeof(offset);
	if (len > (size_t)(kt_probing.space_end - kt_probing.space) - offset)
		return "the script is larger than the memory that kt_probe_init was given";
	__builtin_memcpy(kt_probing.space + offset, args + sizeof(offset), len);
	kt_probing.script_size += (uint32_t)len;
	return NULL;
}

static void fire_own(enum kt_probe_kind kind)
{
	unsigned number = kt_port_cpu();
	struct kt_probe_cpu *cpu = &kt_probing.cpus[number < kt_probing.cpu_count ? number : 0];

	cpu->hit = (struct kt_hit){ 0 };
	if (kt_probing.own[kind])
		kt_probe_run(cpu, kt_probing.own[kind]);
}

static const char *start(struct kt_answer *answer)
{
	const char *refusal = kt_probing.state != KT_SCRIPT_NONE ? "no script has been sent"
			      : is_any_cpu_running()
				      ? "a CPU does not stop, so code cannot be changed safely"
				      : kt_script_load();

	if (refusal)
		return refusal;
	if (!kt_points_arm()) {
		kt_points_disarm();
		return "the port cannot write the kernel's code";
	}
	for (size_t i = 0; i <= kt_probing.point_mask; i++)
		for (size_t end = 0; end < 2 && kt_probing.points[i].is_refused; end++)
			if (kt_probing.points[i].probes[end])
				kt_answer_put_number(answer,
						     (uint64_t)(kt_probing.points[i].probes[end] -
								kt_probing.probes),
						     4);
	renew();
	kt_timers_start();
	kt_probing.state = KT_SCRIPT_RUNNING;
	fire_own(KT_PROBE_BEGIN);
	return NULL;
}

static const char *finish(void)
{
	halt_script(KT_SCRIPT_EXITED);
	if (is_any_cpu_busy())
		return KT_PROBE_BUSY;
	if (kt_probing.state == KT_SCRIPT_EXITED) {
		kt_probing.state = KT_SCRIPT_ENDED;
		fire_own(KT_PROBE_END);
	}
	return NULL;
}

static const char *obey(char *args, size_t len, struct kt_answer *answer)
{
	watch_stops();
	renew();
	kt_end_if_deserted = end_if_deserted;
	if (*args == KT_PROBE_LIST && len == 2 && (uint8_t)args[1] < KT_PROBE_KINDS)
		return list((uint8_t)args[1], answer);
	if (*args == KT_PROBE_WRITE && len > sizeof(uint32_t))
		return write((const uint8_t *)args + 1, len - 1);
	if (*args == KT_PROBE_FINISH)
		return finish();
	if (is_any_cpu_busy())
		return KT_PROBE_BUSY;
	if (*args == KT_PROBE_START)
		return start(answer);
	if (*args == KT_PROBE_FORGET && kt_probing.state != KT_SCRIPT_NONE)
		for (unsigned cpu = 0; cpu < kt_probing.cpu_count; cpu++)
			kt_aggregations_forget(&kt_probing.cpus[cpu].aggregations);
	return *args == KT_PROBE_FORGET || *args == KT_PROBE_RENEW ? NULL
								   : "there is no such order";
}

/* ---- Setting up */

static const struct kt_layout rows[] = {
	KT_LAYOUT_STRUCTURE(kt_heap),
	KT_LAYOUT_MEMBER(kt_heap, words, "*void"),
	KT_LAYOUT_MEMBER(kt_heap, used, "unsigned"),
	KT_LAYOUT_MEMBER(kt_heap, size, "unsigned"),

	KT_LAYOUT_STRUCTURE(kt_probe_cpu),
	KT_LAYOUT_MEMBER(kt_probe_cpu, aggregations, "kt_heap"),

	KT_LAYOUT_STRUCTURE(kt_probing),
	KT_LAYOUT_MEMBER(kt_probing, state, "unsigned"),
	KT_LAYOUT_MEMBER(kt_probing, cpu_count, "unsigned"),
	KT_LAYOUT_MEMBER(kt_probing, cpus, "*kt_probe_cpu"),
	KT_LAYOUT_MEMBER(kt_probing, exit_status, "signed"),
	KT_LAYOUT_ARRAY(kt_probing, drops, "unsigned"),
	KT_LAYOUT_MEMBER(kt_probing, nested, "unsigned"),
	KT_LAYOUT_MEMBER(kt_probing, buffer_size, "unsigned"),
	KT_LAYOUT_MEMBER(kt_probing, variable_size, "unsigned"),
	KT_LAYOUT_MEMBER(kt_probing, speculation_size, "unsigned"),
	KT_LAYOUT_MEMBER(kt_probing, ring, "kt_ring"),
	KT_LAYOUT_MEMBER(kt_probing, script, "*void"),
	KT_LAYOUT_MEMBER(kt_probing, script_size, "unsigned"),
	KT_LAYOUT_ARRAY(kt_probing, generations, "unsigned"),
};

static size_t count_of(struct kt_probe_section section, size_t size)
{
	return ((uintptr_t)section.stop - (uintptr_t)section.start) / size;
}

int kt_probe_init_(const struct kt_probe_config *config, const struct kt_probe_section sections[3])
{
	static struct kt_layouts layouts = KT_LAYOUTS(kt_probing, rows);
	/* The tracer sets its sites' modes under a lock. */
	static struct kt_service service = { .name = "probe", .run = obey, .takes_locks = true };
	struct kt_probing *all = &kt_probing;

	if (all->cpus)
		return KT_EEXIST;
	if (!config->cpus || config->cpus > KT_MAX_CPUS || !config->buffer ||
	    (uintptr_t)config->buffer % 64 || config->size > UINT32_MAX ||
	    config->size < KT_PROBE_SIZE(config->cpus) / 4 ||
	    (config->syscall_count && !config->syscalls))
		return KT_EINVAL;
	if (kt_port_time_ns() == KT_NO_TIME)
		return KT_ENODEV;
	all->config = *config;
	all->cpus = __builtin_memset(config->buffer, 0, config->cpus * sizeof(*all->cpus));
	for (unsigned cpu = 0; cpu < config->cpus; cpu++) {
		all->cpus[cpu].vm.calls = kt_probe_calls;
		all->cpus[cpu].number = (uint16_t)cpu;
		all->cpus[cpu].next_return = KT_MAX_RETURNS / config->cpus * cpu;
	}
	all->cpu_count = config->cpus;
	all->space = kt_returns_init((uint8_t *)(all->cpus + config->cpus));
	all->space_end = (uint8_t *)config->buffer + config->size;
	all->sleds = (const void *)sections[0].start;
	all->jumps = (const void *)sections[1].start;
	all->events = (const void *)sections[2].start;
	all->target_counts[KT_PROBE_FUNCTION] = count_of(sections[0], sizeof(*all->sleds));
	all->target_counts[KT_PROBE_STATIC] = count_of(sections[1], sizeof(*all->jumps));
	all->target_counts[KT_PROBE_EVENT] = count_of(sections[2], sizeof(void *));
	all->target_counts[KT_PROBE_SYSCALL] = config->syscall_count;
	/* A ring's layout is published with the first, and ktinspect reads layouts only once. */
	kt_ring_init(&all->ring, all->space, sizeof(struct kt_slot));
	kt_buffer_publish(config->buffer, config->size);
	kt_layouts_publish(&layouts);
	kt_service_publish(&service);
	return 0;
}
