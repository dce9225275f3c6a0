/* kperf's samples. Each is a begin, a header and some frames for each stack, and an end. */
#include "inspect/base/text.h"
#include "inspect/os/xnu/trace.h"

#define MAX_FRAMES 4096

enum event {
	SAMPLE = 0x25000000,
	THREAD_INFO = 0x25010004,
	KERNEL_FRAMES = 0x2502000c,
	USER_FRAMES = 0x25020010,
	KERNEL_STACK = 0x25020014,
	USER_STACK = 0x25020018,
};

#define SAMPLES_USER_STACK 8 /* in a begin's first argument */
#define DEFERS_USER_STACK 1  /* in its last */
#define STACK_IS_CUT 16

static struct kti_xnu_sample *begin(struct kti_xnu_reader *reader, struct kti_xnu_speaker *speaker)
{
	struct kti_xnu_sample *sample = KTI_NEW(reader->arena, struct kti_xnu_sample);

	*sample = (struct kti_xnu_sample){ .name = KTI_XNU_TIMER, .who = speaker->who };
	speaker->sampling = (struct kti_xnu_sampling){ .sample = sample };
	return sample;
}

/* A user stack cannot be read in an interrupt, so it follows as a sample of its own when the thread
 * leaves the kernel. Until then it cannot change, and it serves every sample that waits for it. */
static void pair_with_user_stack(struct kti_xnu_reader *reader,
				 const struct kti_xnu_sampling *ended)
{
	struct kti_xnu_sample *sample = ended->sample;
	struct kti_xnu_speaker *sampled = kti_xnu_speaker(reader, (uint64_t)sample->who->tid);

	if (sample->user.count && !sample->kernel.count && sampled->awaiting.count) {
		KTI_EACH(earlier, &sampled->awaiting) {
			(*earlier)->user = sample->user;
			(*earlier)->is_cut |= sample->is_cut;
		}
		sample->user.count = 0;
		sampled->awaiting.count = 0;
		return;
	}
	if (!ended->defers_user)
		sampled->awaiting.count = 0;
	if (ended->wants_user && !sample->user.count)
		*KTI_PUSH(reader->arena, &sampled->awaiting) = sample;
}

static void end(struct kti_xnu_reader *reader, struct kti_xnu_speaker *speaker)
{
	struct kti_xnu_sampling ended = speaker->sampling;

	speaker->sampling = (struct kti_xnu_sampling){ 0 };
	if (!ended.sample || ended.frames_left)
		return;
	ended.sample->is_whole = true;
	pair_with_user_stack(reader, &ended);
}

static void open_stack(struct kti_xnu_sampling *sampling, const struct kti_kdebug_record *record)
{
	struct kti_xnu_sample *sample = sampling->sample;

	sampling->filling =
		KT_DEBUGID_EVENT(record->debugid) == KERNEL_STACK ? &sample->kernel : &sample->user;
	sampling->filling->count = 0;
	sampling->frames_left = KTI_MIN(record->args[1], MAX_FRAMES);
	sample->has_stack |= sampling->frames_left > 0;
	sample->is_cut |= record->args[0] & STACK_IS_CUT || record->args[1] > MAX_FRAMES;
}

static void add_frames(struct kti_xnu_reader *reader, struct kti_xnu_speaker *speaker,
		       const struct kti_kdebug_record *record)
{
	struct kti_xnu_sampling *sampling = &speaker->sampling;
	bool of_kernel = KT_DEBUGID_EVENT(record->debugid) == KERNEL_FRAMES;

	if (!sampling->sample ||
	    sampling->filling != (of_kernel ? &sampling->sample->kernel : &sampling->sample->user))
		return;
	for (size_t i = 0; i < KTI_KDEBUG_ARGS && sampling->frames_left;
	     i++, sampling->frames_left--)
		*KTI_PUSH(reader->arena, sampling->filling) = record->args[i];
	if (!sampling->has_begin && !sampling->frames_left)
		end(reader, speaker);
}

/* One thread may sample another. */
static void name_thread(struct kti_xnu_reader *reader, struct kti_xnu_sample *sample,
			const struct kti_kdebug_record *record)
{
	struct kti_xnu_speaker *sampled = kti_xnu_speaker(reader, record->args[1]);

	if (sampled->who->pid != (int64_t)record->args[0])
		kti_xnu_set_process(reader, sampled, (int64_t)record->args[0], NULL);
	sample->who = sampled->who;
}

struct kti_xnu_sample *kti_xnu_join_samples(struct kti_xnu_reader *reader,
					    struct kti_xnu_speaker *speaker,
					    const struct kti_kdebug_record *record,
					    const struct kti_xnu_strings *strings)
{
	struct kti_xnu_sampling *sampling = &speaker->sampling;
	struct kti_xnu_sample *begun = NULL;

	switch (record->debugid) {
	case SAMPLE | KT_DEBUGID_BEGIN:
		begun = begin(reader, speaker);
		sampling->has_begin = true;
		kti_map_add(&reader->actions, NULL, record->args[1], reader);
		sampling->wants_user = record->args[0] & SAMPLES_USER_STACK;
		sampling->defers_user = record->args[3] & DEFERS_USER_STACK;
		/* libkt's export puts the sample's trigger in this argument, unless that was the
		 * timer. */
		if (reader->xnu->is_libkt && strings->args[2] &&
		    kti_after(strings->args[2], "sample."))
			begun->name = strings->args[2];
		break;
	case SAMPLE | KT_DEBUGID_END:
		end(reader, speaker);
		break;
	case THREAD_INFO:
		if (sampling->sample && record->args[1] <= INT64_MAX)
			name_thread(reader, sampling->sample, record);
		break;
	case KERNEL_STACK:
	case USER_STACK:
		/* The kernel's filter may have kept the stacks, and not the records around them. */
		if (!sampling->has_begin || sampling->frames_left)
			begun = begin(reader, speaker);
		open_stack(sampling, record);
		break;
	case KERNEL_FRAMES:
	case USER_FRAMES:
		add_frames(reader, speaker, record);
		break;
	default:
		break;
	}
	return begun;
}
