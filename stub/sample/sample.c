#include <kt/account.h>

#include "stub/base/frames.h"
#include "stub/trace/tracer.h"

#define ALL_SAMPLERS ((KT_SAMPLE_ENERGY << 1) - 1)
#define STACKS (KT_SAMPLE_KERNEL_STACK | KT_SAMPLE_USER_STACK)
#define THREAD_WORDS (1 + KT_THREAD_NAME_SIZE / 8)
#define MAX_WORDS                                                    \
	(KT_EVENT_HEADER_WORDS + 1 + THREAD_WORDS + 2 * KT_METRICS + \
	 2 * (1 + KT_STACK_PCS + KT_SAMPLE_MAX_DEPTH) + 1)

/* An action, as a trigger's one word. */
union action {
	uint64_t word;
	struct {
		uint8_t samplers, kernel_depth, user_depth, one_process;
		uint32_t pid;
	};
};

/* Each of these adds its parts at `at`, and returns their end. */

static __attribute__((noinline)) uint64_t *add_thread(uint64_t *at, uintptr_t handle)
{
	struct kt_thread thread = { 0 };

	kt_port_thread_describe(handle, &thread);
	at[0] = KT_SAMPLE_PART(KT_PART_THREAD, (uint8_t)thread.state, THREAD_WORDS);
	at[1] = thread.waits_for;
	__builtin_memcpy(&at[2], thread.name, sizeof(thread.name));
	return at + 1 + THREAD_WORDS;
}

static uint64_t *add_counters(uint64_t *at, unsigned samplers)
{
	struct kt_usage totals = { 0 };

	if (samplers >> KT_INSTRUCTIONS)
		kt_port_counters(&totals);
	for (unsigned metric = KT_INSTRUCTIONS; metric < KT_METRICS; metric++) {
		if (samplers >> metric & 1 && totals.of[metric]) {
			*at++ = KT_SAMPLE_PART(KT_PART_COUNTER, metric, 1);
			*at++ = totals.of[metric];
		}
	}
	return at;
}

#if KT_ARCH_SAVES_STACKS
/* It takes the room that a list of that depth would. */
static uint64_t *add_stack(uint64_t *at, const struct kt_stack *stack, size_t depth,
			   bool interrupted)
{
	size_t count = kt_stack_save(stack, at + 1, 8 * (KT_STACK_PCS + depth)) / 8;

	(void)interrupted;
	*at = KT_SAMPLE_PART(KT_PART_SAVED_STACK, 0, count);
	return count ? at + 1 + count : at;
}
#else
static uint64_t *add_stack(uint64_t *at, const struct kt_stack *stack, size_t depth,
			   bool interrupted)
{
	uint64_t *words = at + 1;
	bool cut;

	if (!stack->exists)
		return at;
	words[KT_STACK_SP] = stack->sp;
	words[KT_STACK_FP] = stack->fp;

	size_t count = KT_STACK_PCS + kt_stack_walk(stack, &words[KT_STACK_PCS], depth, &cut);
	bool has_top = kt_stack_top(stack, &words[KT_STACK_TOP]);

	*at = KT_SAMPLE_PART(stack->is_user ? KT_PART_USER_STACK : KT_PART_KERNEL_STACK,
			     (cut ? KT_STACK_CUT : 0) | (interrupted ? KT_STACK_INTERRUPTED : 0) |
				     (has_top ? KT_STACK_HAS_TOP : 0),
			     count);
	return words + count;
}
#endif

static void sample(struct kt_tracer *tracer, const struct kt_pin *pin, union action action,
		   uint32_t trigger, const struct kt_regs *regs, uint64_t known_regs)
{
	uint64_t words[MAX_WORDS], *at = &words[KT_EVENT_HEADER_WORDS];
	uintptr_t thread = kt_port_thread_self();
	struct kt_stack kernel = { 0 }, user = { 0 };

	if ((action.one_process && action.pid != pin->pid) ||
	    !kt_trace_passes_pid(tracer, pin->pid))
		return;
	words[KT_EVENT_WHAT] = (uint64_t)trigger << 32 | KT_WHAT_SAMPLE;
	if (action.samplers & KT_SAMPLE_THREAD && thread)
		at = add_thread(at, thread);
	at = add_counters(at, action.samplers);
	if (action.samplers & STACKS)
		kt_stacks_of(thread, regs, known_regs, &kernel, &user);
	if (action.samplers & KT_SAMPLE_KERNEL_STACK)
		at = add_stack(at, &kernel, action.kernel_depth, known_regs == KT_REGS_ALL);
	if (action.samplers & KT_SAMPLE_USER_STACK)
		at = add_stack(at, &user, action.user_depth, true);
	*at++ = 0;
	kt_trace_write(tracer, pin, words, (size_t)(at - words));
}

static union action action_of(const struct kt_trigger *trigger)
{
	return (union action){ KT_ACQUIRE64(trigger->action) };
}

/* A timer that has fallen behind starts afresh, half a period off so that jitter skips no tick. */
static bool is_due(uint64_t *due_ns, uint64_t period_ns, uint64_t now)
{
	if (now < *due_ns && *due_ns - now <= period_ns)
		return false;
	*due_ns = now - *due_ns < period_ns ? *due_ns + period_ns : now + period_ns / 2;
	return true;
}

void kt_sample_timer(const struct kt_regs *regs)
{
	struct kt_pin pin;

	kt_port_pin(&pin);
	for (struct kt_tracer *tracer = __atomic_load_n(&kt_tracing.tracers, __ATOMIC_ACQUIRE);
	     tracer; tracer = __atomic_load_n(&tracer->next, __ATOMIC_ACQUIRE)) {
		for (size_t i = 0; i < KT_SAMPLE_MAX_TRIGGERS && pin.cpu < tracer->cpu_count; i++) {
			union action action = action_of(&tracer->triggers[i]);
			uint64_t period_ns = KT_LOAD64(tracer->triggers[i].period_ns);

			if (action.word && period_ns && KT_LOAD(tracer->instance->recording) &&
			    is_due(&tracer->cpus[pin.cpu].timer_due_ns[i], period_ns,
				   kt_port_time_ns()))
				sample(tracer, &pin, action, 0, regs, KT_REGS_ALL);
		}
	}
	kt_port_unpin(&pin);
}

static void fire(const struct kt_recorded *event)
{
	const uintptr_t *frame_record = (const uintptr_t *)(event->frame + KT_ARCH_FRAME_RECORD);
	const size_t base = KT_ARCH_SAVES_STACKS ? KT_ARCH_SP : KT_ARCH_FP;
	struct kt_regs regs = { 0 };

	*kt_reg(&regs, base) = frame_record[0];
	*kt_reg(&regs, KT_ARCH_PC) = frame_record[1];
	for (size_t i = 0; i < KT_SAMPLE_MAX_TRIGGERS; i++) {
		const struct kt_trigger *trigger = &event->tracer->triggers[i];
		union action action = action_of(trigger);

		if (action.word && !KT_LOAD64(trigger->period_ns) &&
		    (KT_LOAD(trigger->debugid) ^ event->debugid) <= KT_DEBUGID_BEGIN)
			sample(event->tracer, event->pin, action, event->debugid, &regs,
			       (uint64_t)1 << base | (uint64_t)1 << KT_ARCH_PC);
	}
}

static uint8_t depth_of(unsigned wanted)
{
	return (uint8_t)(wanted ? wanted : KT_SAMPLE_MAX_DEPTH);
}

static int convert(const struct kt_trace *instance, const struct kt_sample_trigger *given,
		   struct kt_trigger *trigger)
{
	const struct kt_sample_action *action = &given->action;
	const struct kt_trace_site *site = given->event ? kt_site_named(given->event) : NULL;

	if (!!given->period_ns + !!given->event + !!given->debugid != 1 || !action->samplers ||
	    action->samplers > ALL_SAMPLERS || action->kernel_depth > KT_SAMPLE_MAX_DEPTH ||
	    action->user_depth > KT_SAMPLE_MAX_DEPTH ||
	    (given->period_ns && kt_port_time_ns() == KT_NO_TIME))
		return KT_EINVAL;
	if (given->event && (!site || site->group->instance != instance))
		return KT_ENOENT;
	trigger->period_ns = given->period_ns;
	trigger->debugid = site ? KT_DEBUGID_EVENT(site->debugid) : given->debugid;
	trigger->action = (union action){ .samplers = (uint8_t)action->samplers,
					  .kernel_depth = depth_of(action->kernel_depth),
					  .user_depth = depth_of(action->user_depth),
					  .one_process = action->one_process,
					  .pid = action->pid }
				  .word;
	return 0;
}

int kt_sample_set(struct kt_trace *instance, enum kt_caller caller, uint64_t owner,
		  const struct kt_sample_trigger *triggers, size_t count)
{
	struct kt_trigger converted[KT_SAMPLE_MAX_TRIGGERS] = { 0 };
	struct kt_owner *session;
	int error = count > KT_SAMPLE_MAX_TRIGGERS
			    ? KT_EINVAL
			    : kt_trace_lock_owned(instance, caller, owner, &session);

	if (error)
		return error;
	for (size_t i = 0; i < count && !error; i++)
		error = convert(instance, &triggers[i], &converted[i]);
	if (!error)
		__builtin_memcpy(session->triggers, converted, sizeof(converted));
	if (!kt_tracing.fire)
		kt_tracing.fire = fire;
	kt_trace_commit(instance->tracer);
	return error;
}
